/* Recognizes Rust's enums, and finds the variant that one holds. */
#include "containers.h"

/* A tuple's members are named __0, __1 and so on. */
bool is_rust_tuple(const struct member_list *list)
{
    FOR_EACH (struct member, member, list->members) {
        if (!member->name || !g_str_has_prefix(member->name, "__") ||
            !g_ascii_isdigit(member->name[2]))
            return false;
    }
    return list->members->len;
}

/* The payload of Some(3) is the number rather than a one-element tuple, and None has no payload. */
static void set_payload(struct alternative *alternative, struct value variant)
{
    const struct type *definition = type_definition(variant.type);
    const struct member_list *list = definition ? type_members(definition) : NULL;

    if (list && list->members->len == 1 && is_rust_tuple(list)) {
        const struct member *only = &g_array_index(list->members, struct member, 0);
        alternative->payload = value_of_member(variant, only);
        alternative->payload_name = only->name;
    } else if (!list || list->members->len) {
        alternative->payload = variant;
    }
}

/* Detects an uninhabited type: Infallible, `!`, or any type that would have to contain one. */
static bool is_uninhabited(struct value value, unsigned depth)
{
    const struct type *definition = type_definition(value.type);
    if (type_kind(definition) != TYPE_STRUCT || type_is_union(definition) ||
        depth > MOST_TYPE_DEPTH)
        return strcmp(type_plain_name(value.type), "!") == 0;

    const struct member_list *list = type_members(definition);
    if (list->variants) {
        FOR_EACH (struct variant, variant, list->variants) {
            if (!is_uninhabited(value_of_member(value, &variant->member), depth + 1))
                return false;
        }
        return true;
    }
    FOR_EACH (struct member, member, list->members) {
        if (is_uninhabited(value_of_member(value, member), depth + 1))
            return true;
    }
    return false;
}

static const struct expr *word_is(const struct type_origin *origin, struct value word,
                                  uint64_t number)
{
    struct arena *trees = origin->trees;
    uint64_t size = CLAMP(type_size(word.type), 1, sizeof(uint64_t));

    if (type_size(word.type) > size)
        word.type = type_of_integer(TYPE_UNSIGNED, size);
    return expr_binary(trees, EXPR_EQUAL, expr_bits(trees, number_in(origin, word), 0, size * 8),
                       expr_bits(trees, expr_constant(trees, number), 0, size * 8));
}

static const struct expr *has_tag_of(const struct type_origin *origin, struct value tag,
                                     const struct variant *variant)
{
    const struct expr *low = word_is(origin, tag, variant->tag);
    if (type_size(tag.type) <= sizeof(uint64_t))
        return low;
    tag.bit += 64;
    return expr_binary(origin->trees, EXPR_BOTH, low, word_is(origin, tag, variant->tag_high));
}

/* The variant without a tag is the one whose data holds the niche, so it is tested last. */
struct container rust_enum(const struct type_origin *origin, struct value value)
{
    const struct type *definition =
        type_kind(value.type) == TYPE_STRUCT ? type_definition(value.type) : NULL;
    const struct member_list *list = definition ? type_members(definition) : NULL;

    if (!list || !list->variants)
        return (struct container){0};
    g_autoptr(GArray) alternatives = ARRAY_OF(struct alternative);
    struct value tag = list->tag ? value_of_member(value, list->tag) : (struct value){0};
    unsigned tagged = 0;

    FOR_EACH (struct variant, variant, list->variants) {
        struct value own = value_of_member(value, &variant->member);
        struct alternative alternative = {.name = variant->member.name};
        if (!list->tag && is_uninhabited(own, 0))
            continue;
        set_payload(&alternative, own);
        if (variant->has_tag && list->tag)
            alternative.when = has_tag_of(origin, tag, variant);
        g_array_insert_val(alternatives, alternative.when ? tagged++ : alternatives->len,
                           alternative);
    }
    return alternatives->len && alternatives->len <= tagged + 1 ? choice_of(origin, alternatives)
                                                                : (struct container){0};
}
