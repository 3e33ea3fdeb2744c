/* Compilation units as libdw sees them, with the data that is cached for each. */
#pragma once

#include "../debug_info_private.h"
#include "binary/symbols.h"
#include "dwarf/instances.h"

#include <dwarf.h>

#define FOR_EACH_CHILD(child, parent)                                                              \
    for (Dwarf_Die child = die_first_child(parent); child.addr; child = die_next_sibling(child))

struct function_range {
    struct range range;
    Dwarf_Die die;
};

struct unit {
    Dwarf_Die die;      /* the parent of its DIEs; in a .dwo file if the unit is split */
    Dwarf_Die skeleton; /* has the line table and the address ranges */
    uint8_t type;       /* DW_UT_* */
    struct line_table *lines;
    GArray *functions;      /* struct function_range, sorted */
    GHashTable *enclosures; /* DIE address -> the namespace or class around it */
};

struct unit *unit_of(struct debug_info *info, Dwarf_CU *cu);
struct unit *unit_at(struct debug_info *info, uint64_t address);
/* Finds a unit by the offset of its header in .debug_info. Returns NULL if there is none. */
struct unit *unit_at_offset(struct debug_info *info, uint64_t offset);
/* Every unit that can hold code or variables. */
GPtrArray *units_all(struct debug_info *info);
/* The out-of-line function that holds the address, or NULL. */
Dwarf_Die *unit_function_at(struct debug_info *info, struct unit *unit, uint64_t address);
/* Returns each DIE (Dwarf_Die) of a function that begins at `entry`. Folded code has several. */
GArray *functions_described_at(struct debug_info *info, uint64_t entry);
/* Returns the compiler's name and, for gcc, its options. It is "" if the unit does not say. */
const char *unit_producer(struct debug_info *info, Dwarf_CU *cu);
const struct debug_sections *sections_of(struct debug_info *info, Dwarf_CU *cu);

/* These two return a DIE whose `addr` is NULL when there is none. */
Dwarf_Die die_first_child(Dwarf_Die *parent);
Dwarf_Die die_next_sibling(Dwarf_Die die);
/* These look through abstract origins and specifications. */
bool die_reference(Dwarf_Die *die, unsigned attribute, Dwarf_Die *target);
uint64_t die_number(Dwarf_Die *die, unsigned attribute, uint64_t otherwise);
/* Go describes a variable `v` that it has moved to the heap as a pointer with the name "&v". */
static inline bool die_is_on_go_heap(Dwarf_Die *variable)
{
    return *(dwarf_diename(variable) ?: "") == '&';
}
/* Go describes a result as a parameter that the function changes. */
bool die_is_go_result(Dwarf_Die *parameter);
const char *die_string(Dwarf_Die *die, unsigned attribute);
/* Returns the type of a variable, member or pointer. Its `addr` is NULL for void. */
Dwarf_Die die_type(Dwarf_Die *die);
/* Returns the entry address, or 0 if the DIE has no code. */
uint64_t die_entry(Dwarf_Die *die);
/* Returns the DIE's code (struct range), in the recorded order. */
GArray *die_ranges(Dwarf_Die *die);
bool language_is_c(uint64_t language);
/* Follows abstract origins and specifications to their end. */
Dwarf_Die die_origin(Dwarf_Die die);
const char *die_qualified_name(struct debug_info *info, Dwarf_Die *die);
/* The namespace or class that declares it; `addr` is NULL if there is none. */
Dwarf_Die die_enclosing(struct debug_info *info, Dwarf_Die *die);
bool die_is_container(Dwarf_Die *die);

enum definition_kind {
    DEFINITION_OF_TYPE,
    DEFINITION_OF_TYPEDEF,
    DEFINITION_OF_VARIABLE,
    DEFINITION_OF_FUNCTION
};

/*
 * Returns every definition (Dwarf_Die) of a type or function, or every mention of a global
 * variable, in any unit. The first search for a name is slow.
 */
GArray *definitions_named(struct debug_info *info, enum definition_kind kind, const char *name);
/* Finds the definition of the external variable with this symbol, or else a declaration of it. */
bool external_variable_find(struct debug_info *info, const struct symbol *symbol, Dwarf_Die *found);

static inline struct source_entry entry_of_die(Dwarf_Die die)
{
    return (struct source_entry){.id = die.addr, .unit = die.cu};
}

static inline Dwarf_Die die_of_entry(struct source_entry entry)
{
    return (Dwarf_Die){.addr = entry.id, .cu = entry.unit};
}
