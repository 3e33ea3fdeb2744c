/*
 * Rust's own ABI is not specified. This has only what its compilers have agreed on: one scalar or a
 * pair of them takes a register each, anything else of one word is packed into one, and what is
 * larger than two words goes through memory.
 */
#include "conventions.h"

enum { WORD_BYTES = 8, MOST_SCALARS = 2, PAIR_BYTES = 16, WIDE_PAIR_BYTES = 32 };

/* A wide one has a scalar of two words, and may be a pair of those. */
enum makeup { MAKEUP_SCALARS, MAKEUP_BYTES, MAKEUP_WIDE, MAKEUP_UNKNOWN };

struct scalars {
    struct value each[MOST_SCALARS];
    unsigned count;
};

static enum makeup add_scalars(struct value value, struct scalars *scalars, unsigned depth);

static enum makeup add_scalar(struct value value, struct scalars *scalars)
{
    if (type_size(value.type) > WORD_BYTES)
        return MAKEUP_WIDE;
    if (scalars->count == MOST_SCALARS)
        return MAKEUP_BYTES;
    scalars->each[scalars->count++] = value;
    return MAKEUP_SCALARS;
}

/* Whether the one field of each variant is alike enough to share a register. */
static enum makeup compare_variants(const struct scalars *one, const struct scalars *other)
{
    struct value a = one->each[0], b = other->each[0];

    if (one->count > 1 || other->count > 1 || a.bit != b.bit ||
        type_size(a.type) != type_size(b.type))
        return MAKEUP_BYTES;
    return type_kind(a.type) == type_kind(b.type) ? MAKEUP_SCALARS : MAKEUP_UNKNOWN;
}

static enum makeup add_enum(struct value value, const struct member_list *list,
                            struct scalars *scalars, unsigned depth)
{
    struct scalars held = {0};
    bool has_niche = false;

    FOR_EACH (struct variant, variant, list->variants)
        has_niche |= !variant->has_tag;
    FOR_EACH (struct variant, variant, list->variants) {
        struct scalars own = {0};
        enum makeup makeup = add_scalars(value_of_member(value, &variant->member), &own, depth + 1);
        if (makeup == MAKEUP_SCALARS && own.count && held.count)
            makeup = has_niche ? MAKEUP_BYTES : compare_variants(&own, &held);
        if (makeup != MAKEUP_SCALARS)
            return makeup;
        held = own.count ? own : held;
    }
    /* With a niche in it, a bool is a whole byte; and a tag of two values is a bool. */
    for (unsigned i = 0; has_niche && i < held.count; i++) {
        if (type_is_boolean(held.each[i].type))
            held.each[i].type = type_of_integer(TYPE_UNSIGNED, 1);
    }
    if (!has_niche && list->tag) {
        struct value tag = value_of_member(value, list->tag);
        if (type_size(tag.type) == 1 && list->variants->len == 2)
            tag.type = type_of_boolean();
        if (add_scalar(tag, scalars) != MAKEUP_SCALARS)
            return MAKEUP_BYTES;
    }
    for (unsigned i = 0; i < held.count; i++) {
        if (add_scalar(held.each[i], scalars) != MAKEUP_SCALARS)
            return MAKEUP_BYTES;
    }
    return MAKEUP_SCALARS;
}

static enum makeup add_scalars(struct value value, struct scalars *scalars, unsigned depth)
{
    const struct type *definition = type_definition(value.type);

    if (!definition || depth > MOST_TYPE_DEPTH || type_is_union(definition))
        return MAKEUP_UNKNOWN;
    if (type_kind(definition) != TYPE_STRUCT && !type_size(definition))
        return MAKEUP_SCALARS;
    if (type_kind(definition) != TYPE_STRUCT)
        return type_is_scalar(definition) ? add_scalar(value, scalars) : MAKEUP_BYTES;

    const struct member_list *list = type_members(definition);
    if (list->variants)
        return add_enum(value, list, scalars, depth);
    FOR_EACH (struct member, member, list->members) {
        enum makeup makeup = add_scalars(value_of_member(value, member), scalars, depth + 1);
        if (makeup != MAKEUP_SCALARS)
            return makeup;
    }
    return MAKEUP_SCALARS;
}

/* Those of a packed or an overaligned struct are not. */
static bool lie_naturally(const struct scalars *scalars, uint64_t size)
{
    uint64_t widest = 0;
    for (unsigned i = 0; i < scalars->count; i++)
        widest = MAX(widest, type_size(scalars->each[i].type));
    return scalars->count && size == widest * scalars->count;
}

static struct location in_registers(const struct arch *arch, struct arena *trees,
                                    const struct scalars *scalars)
{
    unsigned registers[MOST_SCALARS] = {arch->return_value, arch->second_return_value}, taken = 0;
    bool is_reversed =
        scalars->count == MOST_SCALARS && scalars->each[1].bit < scalars->each[0].bit;
    struct assembled_location whole = {0};

    for (unsigned i = 0; i < scalars->count; i++) {
        struct value scalar = scalars->each[is_reversed ? 1 - i : i];
        assemble_scalar(&whole, trees, scalar,
                        type_kind(scalar.type) == TYPE_FLOAT ? -1 : (int)registers[taken++]);
    }
    return assembled_finish(&whole, trees);
}

bool rust_aggregate_result(const struct arch *arch, struct arena *trees, const struct type *type,
                           struct location *location)
{
    uint64_t size = type_size(type);
    struct scalars scalars = {0};
    enum makeup makeup = add_scalars(value_of_type(trees, type), &scalars, 0);

    if (makeup == MAKEUP_SCALARS && lie_naturally(&scalars, size))
        *location = in_registers(arch, trees, &scalars);
    else if (makeup == MAKEUP_BYTES && size <= WORD_BYTES)
        *location = location_of_piece(
            trees,
            (struct piece){.kind = PIECE_VALUE, .expr = expr_register(trees, arch->return_value)});
    else
        *location = location_missing(trees, RETURNED_UNTOLD);
    return size <= PAIR_BYTES || (makeup == MAKEUP_WIDE && size == WIDE_PAIR_BYTES);
}
