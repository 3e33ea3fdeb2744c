/* Rust's strings, slices, owners, tuples and enums. */
#include "containers.h"

/* The type that a reference, a raw pointer or a Box of this name leads to; or "". */
static const char *past_pointer(const char *name)
{
    static const char *const pointers[] = {"&mut ", "&", "*const ", "*mut ", "alloc::boxed::Box<"};
    for (size_t i = 0; i < G_N_ELEMENTS(pointers); i++) {
        if (g_str_has_prefix(name, pointers[i]))
            return name + strlen(pointers[i]);
    }
    return "";
}

static struct container wide_pointer_of(const struct type_origin *origin, struct value pointer,
                                        const char *target)
{
    struct value start = part_at(origin, pointer, "data_ptr"),
                 length = part_at(origin, pointer, "length");
    if (*target == '[')
        return sequence_of_parts(origin, start, length);
    if (strcmp(target, "str") == 0 || g_str_has_prefix(target, "str,"))
        return text_of_parts(origin, start, length);
    return (struct container){0};
}

/* Its buffer's pointer is to bytes, whatever the elements are. */
static struct container vector_of(const struct type_origin *origin, struct value vector)
{
    const struct type *definition = type_definition(vector.type);
    struct container sequence = sequence_of_parts(
        origin, first_pointer_in(part_at(origin, vector, "buf")), part_at(origin, vector, "len"));

    sequence.element = sequence.kind ? type_members(definition)->template_type : NULL;
    return sequence.element ? sequence : (struct container){0};
}

static struct container string_of(const struct type_origin *origin, struct value string)
{
    struct container bytes = vector_of(origin, part_at(origin, string, "vec"));
    bytes.kind = type_size(bytes.element) == 1 ? CONTAINER_TEXT : CONTAINER_NONE;
    return bytes;
}

/* Its members are named __0, __1, ... */
static bool is_tuple(const struct member_list *list)
{
    FOR_EACH (struct member, member, list->members) {
        if (!member->name || !g_str_has_prefix(member->name, "__") ||
            !g_ascii_isdigit(member->name[2]))
            return false;
    }
    return list->members->len;
}

/* Some(3) holds a number rather than a tuple of one, and None holds nothing. */
static struct value payload_of(struct value variant)
{
    const struct type *definition = type_definition(variant.type);
    const struct member_list *list = definition ? type_members(definition) : NULL;

    if (list && list->members->len == 1 && is_tuple(list))
        return value_of_member(variant, &g_array_index(list->members, struct member, 0));
    return list && !list->members->len ? (struct value){0} : variant;
}

/* The variant with no tag is the one whose own data fills the niche, so it is tried last. */
static struct container enum_of(const struct type_origin *origin, struct value value,
                                const struct member_list *list)
{
    struct arena *trees = origin->trees;
    g_autoptr(GArray) alternatives = ARRAY_OF(struct alternative);
    struct value tag = list->tag ? value_of_member(value, list->tag) : (struct value){0};
    unsigned width = CLAMP(type_size(tag.type), 1, sizeof(uint64_t)) * 8, tagged = 0;

    FOR_EACH (struct variant, variant, list->variants) {
        struct alternative alternative = {.name = variant->member.name,
                                          .payload =
                                              payload_of(value_of_member(value, &variant->member))};
        if (variant->has_tag)
            alternative.when =
                expr_binary(trees, EXPR_EQUAL, expr_bits(trees, number_in(origin, tag), 0, width),
                            expr_bits(trees, expr_constant(trees, variant->tag), 0, width));
        g_array_insert_val(alternatives, variant->has_tag ? tagged++ : alternatives->len,
                           alternative);
    }
    return alternatives->len && alternatives->len <= tagged + 1 ? choice_of(origin, alternatives)
                                                                : (struct container){0};
}

struct container rust_container(const struct type_origin *origin, struct value value)
{
    if (type_kind(value.type) == TYPE_POINTER)
        return g_str_has_prefix(type_plain_name(value.type), "alloc::boxed::Box<")
                   ? wrapper_of_target(origin, value, NULL)
                   : (struct container){0};

    const struct type *definition = type_definition(value.type);
    const struct member_list *list = type_members(definition);
    const char *name = type_qualified_name(definition) ?: "";

    if (list->variants)
        return enum_of(origin, value, list);
    if (is_tuple(list))
        return (struct container){.kind = CONTAINER_TUPLE};
    if (strcmp(name, "alloc::string::String") == 0)
        return string_of(origin, value);
    if (g_str_has_prefix(name, "alloc::vec::Vec<"))
        return vector_of(origin, value);
    if (g_str_has_prefix(name, "alloc::rc::Rc<") || g_str_has_prefix(name, "alloc::sync::Arc<"))
        return wrapper_of_target(origin, part_at(origin, value, "ptr.pointer"), "value data");
    return wide_pointer_of(origin, value, past_pointer(name));
}
