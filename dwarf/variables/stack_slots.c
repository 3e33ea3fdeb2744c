/* Decides whether a stack slot that LLVM describes holds an object or its address. */
#include "stack_slots.h"

#include "binary/convention.h"
#include "binary/register_flow.h"
#include "dwarf/statements.h"
#include "passing.h"
#include "prologue.h"

enum slot_content { HOLDS_OBJECT, HOLDS_ADDRESS, HOLDS_EITHER };

/*
 * Returns the offset in the caller's frame that DWARF gives a parameter, or a negative number if it
 * is elsewhere.
 */
static int64_t described_offset(const struct instance *function, const struct parameter *parameter)
{
    struct place body = {.address = prologue_end(function), .instance = function};
    return offset_in_callers_frame(info_of(function), body.address,
                                   parameter_as_described(&body, parameter->name).pieces);
}

static bool has_parameter_behind_register(const struct instance *function)
{
    const struct prototype *prototype = instance_prototype(function);
    struct place entry = {.address = function->entry, .instance = function};

    for (unsigned i = 0; i < prototype->parameter_count; i++) {
        const struct piece *piece =
            parameter_as_described(&entry, prototype->parameters[i].name).pieces;
        if (piece->kind == PIECE_MEMORY && piece->expr->op == EXPR_REGISTER &&
            (expr_registers(piece->expr) & info_of(function)->arch->argument_registers))
            return true;
    }
    return false;
}

/* The offset of the next stack parameter gives the size of a slot. */
static enum slot_content content_by_neighbours(const struct instance *function, int64_t offset,
                                               int64_t size)
{
    const struct prototype *prototype = instance_prototype(function);
    int64_t previous = -1;

    for (unsigned i = 0; size > (int64_t)sizeof(uint64_t) && i < prototype->parameter_count; i++) {
        int64_t other = described_offset(function, &prototype->parameters[i]);
        if (other > offset && other < offset + size)
            return HOLDS_ADDRESS;
        /* A slot of one word may be followed by a word of padding. */
        if (previous == offset && other >= offset + size &&
            (other > offset + 2 * (int64_t)sizeof(uint64_t) || other % (2 * sizeof(uint64_t)) ||
             type_size(prototype->parameters[i].type) <= sizeof(uint64_t)))
            return HOLDS_OBJECT;
        previous = other;
    }
    return HOLDS_EITHER;
}

static bool may_begin_with_address(struct value value, unsigned depth)
{
    const struct type *definition = type_definition(value.type);
    if (value.bit >= 64)
        return false;
    if (!definition || depth > MOST_TYPE_DEPTH || type_is_address(definition))
        return true;
    if (type_kind(definition) == TYPE_ARRAY)
        return may_begin_with_address((struct value){.type = type_target(definition)}, depth + 1);
    if (type_kind(definition) != TYPE_STRUCT)
        return false;

    const struct member_list *list = type_members(definition);
    for (unsigned i = 0; list->variants && i < list->variants->len; i++) {
        const struct variant *variant = &g_array_index(list->variants, struct variant, i);
        if (may_begin_with_address(value_of_member(value, &variant->member), depth + 1))
            return true;
    }
    FOR_EACH (struct member, member, list->members) {
        if (may_begin_with_address(value_of_member(value, member), depth + 1))
            return true;
    }
    return false;
}

/* Whether the word that an instruction loads is then used as an address. */
static bool is_dereferenced(const struct code *code, const struct instruction *load)
{
    for (const struct instruction *at = code_next(code, load);
         at && at->flow == FLOW_NEXT && !at->is_target; at = code_next(code, at)) {
        if (at->uses_memory && at->slot_size && load->writes == REGISTER_BIT(at->slot_base))
            return true;
        if (at->writes & load->writes)
            break;
    }
    return false;
}

/* Microsoft's convention, which passes even a wide integer by its address, does not use the first
 * two of the usual registers. */
static bool rules_out_microsoft(const struct instance *function)
{
    struct debug_info *info = info_of(function);
    const uint8_t *order = info->arch->argument_order;
    return info->arch->machine != EM_X86_64 ||
           (registers_read_on_entry(info->binary, function->entry, OWN_CODE) &
            (REGISTER_BIT(order[0]) | REGISTER_BIT(order[1])));
}

/* The most registers that a parameter takes. A pair of 128-bit halves takes four, and may have one
 * half on the stack. */
static unsigned most_registers_taken(const struct type *type, int64_t described_at)
{
    uint64_t size = type_size(type);
    if (type_kind(type) == TYPE_FLOAT)
        return 0;
    if (size == 4 * sizeof(uint64_t))
        return described_at < 0 ? 4 : 2;
    if (described_at >= 0 && size > 2 * sizeof(uint64_t))
        return 0;
    return type_is_scalar(type) && size <= sizeof(uint64_t) ? 1 : 2;
}

/*
 * If the slot follows a small aggregate, its address may also be the end pointer of a loop over
 * that aggregate.
 */
static bool follows_small_aggregate(const struct instance *function, int64_t offset)
{
    const struct prototype *prototype = instance_prototype(function);

    for (unsigned i = 0; offset && i < prototype->parameter_count; i++) {
        const struct parameter *parameter = &prototype->parameters[i];
        if (!type_is_scalar(parameter->type) && type_size(parameter->type) == sizeof(uint64_t) &&
            described_offset(function, parameter) + (int64_t)sizeof(uint64_t) == offset)
            return true;
    }
    return false;
}

/*
 * A slot that holds an address is only ever loaded as one word. Any load past the first word of the
 * last slot is part of the object.
 */
static enum slot_content content_by_use(const struct instance *function, const struct type *type,
                                        int64_t offset)
{
    struct debug_info *info = info_of(function);
    const struct prototype *prototype = instance_prototype(function);
    g_autoptr(Code) code = code_around(info->binary, function->entry, NULL);
    bool owns_rest =
        described_offset(function, &prototype->parameters[prototype->parameter_count - 1]) ==
        offset;

    for (unsigned i = 0; code && i < code->instructions->len; i++) {
        const struct instruction *at = &g_array_index(code->instructions, struct instruction, i);
        int64_t used = offset_used_in_callers_frame(info, at) - offset;
        if (!used && instruction_takes_address(at) &&
            at->writes != REGISTER_BIT(info->arch->frame_pointer) &&
            !follows_small_aggregate(function, offset))
            return HOLDS_OBJECT;
        /* Where a prologue saves vector registers, the unwinding tables still lag behind. */
        if (!at->uses_memory || at->stores || used < 0 || (uint64_t)used >= type_size(type))
            continue;
        if (used ? owns_rest : at->slot_size != sizeof(uint64_t))
            return HOLDS_OBJECT;
        if (!used && is_dereferenced(code, at) &&
            !may_begin_with_address(value_of_type(info->trees, type), 0))
            return HOLDS_ADDRESS;
    }
    return HOLDS_EITHER;
}

/* An address goes on the stack only once the registers are taken. Microsoft's convention has fewer
 * of those, but leaves its first slots empty. */
static bool leaves_registers_free(const struct instance *function, int64_t offset)
{
    const struct prototype *prototype = instance_prototype(function);
    const struct arch *arch = info_of(function)->arch;
    unsigned words = type_size(prototype->result) > sizeof(uint64_t);
    int64_t first = offset;

    for (unsigned i = 0; i < prototype->parameter_count; i++) {
        const struct type *type = prototype->parameters[i].type;
        int64_t own = described_offset(function, &prototype->parameters[i]);
        if (own == offset)
            return words < arch->argument_register_count && first < MICROSOFT_EMPTY_BYTES;
        if (own >= 0)
            first = MIN(first, own);
        words += most_registers_taken(type, own);
    }
    return false;
}

static enum slot_content content_of_slot(const struct instance *function, const struct type *type,
                                         int64_t offset)
{
    struct debug_info *info = info_of(function);
    const struct prototype *prototype = instance_prototype(function);
    uint64_t size = type_size(type);

    if (instance_language(function) != LANGUAGE_RUST && prototype->convention != CONVENTION_OTHER)
        return convention_passes_address(info->arch, info->trees, prototype, type) ? HOLDS_ADDRESS
                                                                                   : HOLDS_OBJECT;
    if (instance_language(function) != LANGUAGE_RUST &&
        convention_passes_address(info->arch, info->trees, prototype, type))
        return HOLDS_ADDRESS;
    if (size <= sizeof(uint64_t) && !(size & (size - 1)))
        return HOLDS_OBJECT;
    enum slot_content content = content_by_neighbours(function, offset, (int64_t)size);
    if (content == HOLDS_EITHER && instance_language(function) == LANGUAGE_RUST) {
        /*
         * Rust passes either every large object by address or none, but passes a wide integer by
         * value.
         */
        if (size > sizeof(uint64_t) && !type_is_integer(type) &&
            has_parameter_behind_register(function))
            return HOLDS_ADDRESS;
        if (leaves_registers_free(function, offset) ||
            ((size <= sizeof(uint64_t) || type_is_integer(type)) && rules_out_microsoft(function)))
            return HOLDS_OBJECT;
    }
    return content == HOLDS_EITHER ? content_by_use(function, type, offset) : content;
}

bool slot_holds_address(const struct instance *function, const struct type *type, int64_t offset)
{
    return content_of_slot(function, type, offset) == HOLDS_ADDRESS;
}

struct location follow_passed_address(const struct place *place, const struct variable *variable,
                                      struct location described)
{
    struct debug_info *info = info_of(place->instance);
    const struct type *type = variable_type(place, variable);

    if (described.count != 1 || described.pieces->kind != PIECE_MEMORY ||
        described.pieces->bits != UINT64_MAX ||
        (type_is_scalar(type) && type_size(type) <= sizeof(uint64_t)) ||
        !instance_prototype(place->instance)->is_from_llvm ||
        !instance_prototype(place->instance)->parameter_count)
        return described;
    int64_t offset = offset_in_callers_frame(info, place->address, described.pieces);
    enum slot_content content =
        offset < 0 ? HOLDS_OBJECT : content_of_slot(place->instance, type, offset);

    if (content == HOLDS_EITHER)
        return location_missing(info->trees, "is on the stack, either itself or by its address");
    if (content == HOLDS_OBJECT)
        return described;
    const struct expr *address = expr_load(info->trees, described.pieces->expr, sizeof(uint64_t));
    return location_of_piece(info->trees, (struct piece){.kind = PIECE_MEMORY, .expr = address});
}
