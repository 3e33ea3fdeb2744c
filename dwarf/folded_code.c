/*
 * gcc splits the unlikely tail off a function, keeps one of several identical tails, and may inline
 * that one back into each function. The debug information then shows one function inside another
 * that never calls it.
 */
#include "dwarf/folded_code.h"

#include "dwarf/symbols.h"
#include "units.h"

static bool is_same_position(struct position a, struct position b)
{
    return a.file == b.file && a.line == b.line && a.column == b.column;
}

bool instance_is_borrowed_tail(struct image *image, const struct instance *instance)
{
    Dwarf_Die die = instance->die;
    struct instance caller = {.die = instance->caller};
    uint64_t column = die_number(&die, DW_AT_call_column, 0);

    /* A tail is called from the name of the function that it was split from. */
    if (!instance_is_inlined(instance) || !column ||
        column != die_number(&die, DW_AT_decl_column, 0) ||
        die_number(&die, DW_AT_call_line, 0) != die_number(&die, DW_AT_decl_line, 0) ||
        instance_has_same_origin(instance, &caller))
        return false;
    /* So is a lambda, or a function that a macro both defines and calls. */
    struct position declared = instance_declaration(image, instance);
    return !dwarf_hasattr_integrate(&die, DW_AT_artificial) &&
           !g_str_has_prefix(instance_name(instance), "operator()") &&
           strstr(unit_producer(image, die.cu), "GNU ") &&
           is_same_position(declared, instance_call(image, instance)) &&
           !is_same_position(declared, instance_declaration(image, &caller));
}

const char *tail_shared_with(struct image *image, const struct instance *function)
{
    const struct symbol *own = symbol_at(image, instance_entry(function));
    if (!own || !symbol_is_fragment(own))
        return NULL;
    g_autoptr(GPtrArray) symbols = symbols_starting_at(image, own->address);
    Dwarf_Die die = function->die;
    const char *name = die_string(&die, DW_AT_linkage_name) ?: instance_name(function);

    FOR_EACH_POINTER (const struct symbol, symbol, symbols) {
        g_autofree char *stem = g_strndup(symbol->name, symbol_stem_length(symbol->name));
        if (symbols->len > 1 && strstr(symbol->name, ".part") && strcmp(stem, name) != 0)
            return symbol->name;
    }
    return NULL;
}
