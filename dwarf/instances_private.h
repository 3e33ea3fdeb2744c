/* The DWARF data behind a struct instance. */
#pragma once

#include "files/compile_units.h"

struct debug_instance {
    struct instance instance;
    Dwarf_Die die;
    Dwarf_Die caller;                  /* the copy that this one is inlined in; itself if none */
    const struct prototype *prototype; /* cached on first use */
    GArray *traced_parameters;         /* cached on first use, by traced_parameters.c */
    /*
     * These are cached, because a line search needs them again for each function that is inlined in
     * the same one.
     */
    GPtrArray *within;
    struct position declaration, call;
    bool knows_declaration, knows_call;
};

static inline struct debug_instance *debug_instance_of(const struct instance *instance)
{
    return (struct debug_instance *)instance;
}

static inline Dwarf_Die *instance_die(const struct instance *instance)
{
    return &debug_instance_of(instance)->die;
}

/* A copy of a function, the copy that it is inlined in, and the outermost one. */
struct nested_dies {
    Dwarf_Die die, caller, function;
};

const struct instance *instance_of_dies(struct debug_info *info, struct nested_dies dies);
const struct instance *instance_of_function(struct debug_info *info, Dwarf_Die function);
/* Appends the instances in a unit that pass the query, outer ones first. */
void collect_instances(struct debug_info *info, struct unit *unit,
                       const struct function_query *query, GPtrArray *instances);
struct position die_declaration(struct debug_info *info, Dwarf_Die die);
