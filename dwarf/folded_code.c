/*
 * gcc splits the unlikely tail off a function, keeps one of several identical tails, and may inline
 * that one back into each function. The debug information then shows one function inside another
 * that never calls it.
 */
#include "dwarf/folded_code.h"

#include "binary/symbols.h"
#include "instances_private.h"
#include "operations.h"
#include "units.h"

static bool is_same_position(struct position a, struct position b)
{
    return a.file == b.file && a.line == b.line && a.column == b.column;
}

bool instance_is_borrowed_tail(const struct instance *instance)
{
    struct debug_info *info = info_of(instance);
    Dwarf_Die die = *instance_die(instance);
    Dwarf_Die caller = debug_instance_of(instance)->caller;
    uint64_t column = die_number(&die, DW_AT_call_column, 0);

    /* A tail is called from the name of the function that it was split from. */
    if (!instance_is_inlined(instance) || !column ||
        column != die_number(&die, DW_AT_decl_column, 0) ||
        die_number(&die, DW_AT_call_line, 0) != die_number(&die, DW_AT_decl_line, 0) ||
        die_origin(die).addr == die_origin(caller).addr)
        return false;
    /* So is a lambda, or a function that a macro both defines and calls. */
    struct position declared = instance_declaration(instance);
    return !dwarf_hasattr_integrate(&die, DW_AT_artificial) &&
           !g_str_has_prefix(instance->name, "operator()") &&
           strstr(unit_producer(info, die.cu), "GNU ") &&
           is_same_position(declared, instance_call(instance)) &&
           !is_same_position(declared, die_declaration(info, caller));
}

/* For an out-of-line tail: the symbol of another function's tail that it stands for too, or NULL.
 */
static const char *tail_shared_with(const struct instance *function)
{
    struct debug_info *info = info_of(function);
    const struct symbol *own = symbol_at(info->binary, function->entry);
    if (!own || !symbol_is_fragment(own))
        return NULL;
    g_autoptr(GPtrArray) symbols = symbols_starting_at(info->binary, own->address);
    Dwarf_Die die = *instance_die(function);
    const char *name = die_string(&die, DW_AT_linkage_name) ?: function->name;

    FOR_EACH_POINTER (const struct symbol, symbol, symbols) {
        g_autofree char *stem = g_strndup(symbol->name, symbol_stem_length(symbol->name));
        if (symbols->len > 1 && strstr(symbol->name, ".part") && strcmp(stem, name) != 0)
            return symbol->name;
    }
    return NULL;
}

const char *debug_code_shared_with(const struct instance *function)
{
    return instance_merged_with(function) ?: tail_shared_with(function);
}

bool instance_is_wrapper(const struct instance *instance)
{
    return instance_language(instance) == LANGUAGE_GO && !instance_is_inlined(instance) &&
           dwarf_hasattr(instance_die(instance), DW_AT_trampoline);
}
