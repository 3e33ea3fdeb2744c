/* Resolves a variable's name at a place, by the scope rules of the language. */
#pragma once

#include "instances_private.h"

/* A variable, with what decides between those of one name. */
struct declaration {
    const char *name;
    Dwarf_Die die;
    enum variable_kind kind;
    bool is_ambiguous; /* several namespaces have the name, and none of them encloses the place */
    bool is_imported;  /* a global that a `using` in the function names */
    bool is_abstract;  /* as in struct variable */
};

static inline struct variable variable_of(const struct declaration *declaration)
{
    return (struct variable){.name = declaration->name,
                             .kind = declaration->kind,
                             .entry = entry_of_die(declaration->die),
                             .is_abstract = declaration->is_abstract};
}

bool declaration_find(const struct place *place, const char *name, struct declaration *declaration);
