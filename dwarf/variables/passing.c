/* Finds parameters at a function's entry from the calling convention. */
#include "passing.h"

#include "../instances_private.h"
#include "argument_layouts.h"
#include "binary/arch.h"
#include "binary/register_flow.h"
#include "dwarf/frames.h"
#include "translate.h"

static bool follows_c(const struct instance *function)
{
    return !instance_is_inlined(function) && function->entry &&
           (instance_language(function) == LANGUAGE_C ||
            instance_language(function) == LANGUAGE_CPP);
}

enum convention convention_by_parameters(const struct instance *function,
                                         const struct prototype *prototype)
{
    return follows_c(function) ? convention_of_layouts(function, prototype) : prototype->convention;
}

/* LLVM's callers put nothing in a register that they know the function to ignore. */
static struct location without_unread(struct arena *trees, struct location location, uint64_t read)
{
    struct piece *pieces = arena_copy(trees, location.pieces, location.count * sizeof(*pieces));
    for (unsigned i = 0; i < location.count; i++) {
        if (expr_registers(pieces[i].expr) & ~read)
            pieces[i] = (struct piece){.bits = pieces[i].bits};
    }
    return (struct location){.pieces = pieces, .count = location.count};
}

static GArray *places_of(const struct instance *function, const struct variable *variable)
{
    const struct prototype *prototype = follows_c(function) ? instance_prototype(function) : NULL;

    for (unsigned i = 0; prototype && i < prototype->parameter_count; i++) {
        if (g_strcmp0(prototype->parameters[i].name, variable->name) == 0)
            return possible_places(function, i);
    }
    return NULL;
}

bool find_passed_parameter(const struct instance *function, const struct variable *variable,
                           struct location *location)
{
    struct debug_info *info = info_of(function);
    g_autoptr(GArray) places = places_of(function, variable);

    if (!places || places->len != 1 || !g_array_index(places, struct location, 0).count)
        return false;
    struct location passed = g_array_index(places, struct location, 0);
    if (instance_prototype(function)->is_from_llvm) {
        if (expr_registers(passed.pieces->expr) & REGISTER_BIT(info->arch->stack_pointer))
            return false;
        passed = without_unread(info->trees, passed,
                                registers_read_on_entry(info->binary, function->entry, OWN_CODE));
    }
    *location = passed;
    return true;
}

/* Whether each piece of `described` uses only what `passed` has for those bits. */
static bool has_same_registers(struct location described, struct location passed)
{
    int64_t start = 0;
    for (unsigned i = 0; i < described.count; start += (int64_t)described.pieces[i++].bits) {
        int64_t bit = start;
        const struct piece *piece = location_piece_at(passed, &bit);
        if (expr_registers(described.pieces[i].expr) & ~(piece ? expr_registers(piece->expr) : 0))
            return false;
    }
    return true;
}

bool may_be_passed_in(const struct instance *function, const struct variable *variable,
                      struct location described)
{
    g_autoptr(GArray) places = places_of(function, variable);

    if (!places)
        return true;
    FOR_EACH (struct location, place, places) {
        if (!place->count || has_same_registers(described, *place))
            return true;
    }
    return false;
}

bool llvm_may_have_optimized(const struct instance *function)
{
    return instance_language(function) == LANGUAGE_RUST ||
           dwarf_hasattr(instance_die(function), DW_AT_call_all_calls) ||
           dwarf_hasattr(instance_die(function), DW_AT_GNU_all_call_sites);
}
