/* Converts DWARF's types to struct type. */
#pragma once

#include "enumerators.h"
#include "value/type_reader.h"

struct debug_type {
    struct type type;
    struct debug_info *info;
    Dwarf_Die die;
    Dwarf_CU *home;     /* a unit that uses the type, since dwz's own units name no language */
    unsigned dimension; /* of an array: how many of its indexes are applied */
};

static inline const struct debug_type *debug_type_of(const struct type *type)
{
    return (const struct debug_type *)type;
}

/* The type that a DIE describes. `addr` NULL is void. */
const struct type *type_from_die(struct debug_info *info, Dwarf_Die die, Dwarf_CU *home);
/* The type of a variable, or of a function's result. */
const struct type *type_of(struct debug_info *info, Dwarf_Die *owner);
struct value value_of_enumerator(struct debug_info *info, struct found_enumerator found);
