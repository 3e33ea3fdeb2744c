/*
 * Checks whether a function ignores an argument in memory, and whether its callers still copy it.
 */
#include "caller_copies.h"

#include "binary/callers.h"
#include "binary/convention.h"
#include "binary/register_flow.h"
#include "copies.h"
#include "dwarf/statements.h"
#include "extraction.h"
#include "passing.h"
#include "prologue.h"

enum { MOST_CALLERS = 16, MOST_CHECKED_BYTES = 1024 };

/* Whether the function uses none of these bytes of its caller's frame. */
static bool is_slot_ignored(struct debug_info *info, const struct place *place,
                            const struct piece *slot, uint64_t size)
{
    int64_t offset = offset_in_callers_frame(info, place->address, slot);
    g_autoptr(Code) code = offset >= 0 ? code_around(info->binary, place->address, NULL) : NULL;

    for (unsigned i = 0; code && i < code->instructions->len; i++) {
        const struct instruction *at = &g_array_index(code->instructions, struct instruction, i);
        if ((uint64_t)(offset_used_in_callers_frame(info, at) - offset) < size ||
            (at->flow == FLOW_JUMP && !code_at(code, at->target)))
            return false;
    }
    return code;
}

static bool is_ignored(const struct place *place, const struct type *type, struct piece slot)
{
    struct debug_info *info = info_of(place->instance);

    if (slot.expr->op == EXPR_REGISTER &&
        (expr_registers(slot.expr) & info->arch->argument_registers))
        return register_is_ignored(info->binary, function_entry(place), slot.expr->value);
    if (slot.expr->op == EXPR_LOAD) {
        slot.expr = slot.expr->a;
        return is_slot_ignored(info, place, &slot, sizeof(uint64_t));
    }
    return !type_is_scalar(type) && instance_prototype(place->instance)->is_from_llvm &&
           is_slot_ignored(info, place, &slot, type_size(type));
}

/* `address` is the copy's address, in terms of the caller's registers at the call. */
static bool call_fills_copy(struct debug_info *info, uint64_t call, const struct expr *address,
                            const struct type *type)
{
    g_autoptr(Code) code = code_around(info->binary, call, NULL);
    const struct instruction *first = code ? code_at(code, call) : NULL;
    if (!first || first->flow != FLOW_CALL)
        return false;
    while (!first->is_target && code_index_of(code, first) && first[-1].flow == FLOW_NEXT)
        first--;

    g_autoptr(Copies) copies = copies_new(info, code, first->address);
    int64_t position;
    if (!copies_advance(copies, call) || !copies_find_position(copies, address, &position))
        return false;
    for (uint64_t offset = 0; offset < type_size(type); offset += sizeof(uint64_t)) {
        if (!copies_have_written(copies, position + (int64_t)offset) &&
            (!offset || byte_is_in_number(type, offset)))
            return false;
    }
    return true;
}

/*
 * Only direct calls are checked, because an indirect caller cannot know that the function ignores a
 * parameter.
 */
static bool callers_fill_copy(const struct place *place, const struct piece *slot,
                              const struct type *type)
{
    struct debug_info *info = info_of(place->instance);
    int64_t offset = offset_in_callers_frame(info, place->address, slot);
    const struct expr *address =
        offset < 0 ? slot->expr
                   : expr_offset(info->trees, expr_register(info->trees, info->arch->stack_pointer),
                                 offset);
    g_autoptr(GArray) calls = calls_of_function(info->binary, function_entry(place), MOST_CALLERS);

    if (!calls->len || calls->len == MOST_CALLERS || type_size(type) > MOST_CHECKED_BYTES)
        return false;
    FOR_EACH (struct instruction, call, calls) {
        if (!call_fills_copy(info, call->address, address, type))
            return false;
    }
    return true;
}

/*
 * gcc makes the copy that the ABI requires after its last interprocedural pass. A class that C++
 * itself passes by address is copied earlier, so that pass can remove the copy.
 */
static bool gcc_always_copies(const struct instance *function, const struct type *type)
{
    return g_str_has_prefix(unit_producer(info_of(function), instance_die(function)->cu), "GNU ") &&
           (passing_of_type(type) == PASSING_BY_VALUE ||
            function_optimizer(function) == OPTIMIZER_NONE);
}

bool may_lack_copy(const struct place *place, const struct type *type, struct location location)
{
    const struct instance *function = place->instance;

    if (location.count != 1 || location.pieces->kind != PIECE_MEMORY ||
        gcc_always_copies(function, type) ||
        (instance_prototype(function)->is_from_llvm && !llvm_may_have_optimized(function)))
        return false;
    return is_ignored(place, type, *location.pieces) &&
           !callers_fill_copy(place, location.pieces, type);
}
