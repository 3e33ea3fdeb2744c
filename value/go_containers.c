/*
 * Recognizes Go's strings, slices and interfaces. Where several member paths are given, the one for
 * older Go versions comes first.
 */
#include "containers.h"

enum { NAME_HAS_EXTRA_STAR = 2, VARINT_BITS = 7, MOST_NAME_BYTES = 64 };

static const struct expr *byte_at(struct arena *trees, const struct expr *address, unsigned offset)
{
    return expr_load(trees, expr_offset(trees, address, offset), 1);
}

/*
 * A type descriptor gives its name as an offset from runtime.types. The name is a byte of flags,
 * the length as a varint, and the text. For most types the text begins with an extra '*'.
 */
static bool find_name(const struct type_origin *origin, struct value descriptor,
                      struct alternative *alternative)
{
    struct arena *trees = origin->trees;
    struct value offset = part_at(origin, descriptor, "str Str"),
                 flags = part_at(origin, descriptor, "tflag TFlag");

    if (!offset.type || !flags.type || !origin->go_types)
        return false;
    const struct expr *distance = number_in(origin, offset);
    /*
     * A type that is created at run time has a negative offset, which only the runtime can resolve.
     */
    distance = expr_choose(trees, expr_binary(trees, EXPR_LESS, expr_constant(trees, 0), distance),
                           distance, expr_unknown(trees));
    const struct expr *name =
        expr_binary(trees, EXPR_ADD, expr_address(trees, origin->go_types), distance);
    const struct expr *first = byte_at(trees, name, 1),
                      *has_second_byte = expr_bits(trees, first, VARINT_BITS, 1);
    const struct expr *star =
        expr_bits(trees, number_in(origin, flags), g_bit_nth_lsf(NAME_HAS_EXTRA_STAR, -1), 1);
    const struct expr *two_bytes =
        expr_binary(trees, EXPR_OR, expr_bits(trees, first, 0, VARINT_BITS),
                    expr_binary(trees, EXPR_SHIFT_LEFT, byte_at(trees, name, 2),
                                expr_constant(trees, VARINT_BITS)));

    alternative->name_start = expr_binary(trees, EXPR_ADD, expr_offset(trees, name, 2),
                                          expr_binary(trees, EXPR_ADD, has_second_byte, star));
    alternative->name_length = expr_binary(
        trees, EXPR_SUBTRACT, expr_choose(trees, has_second_byte, two_bytes, first), star);
    return true;
}

/* An error of one of these types is shown as its message. */
static void add_plain_errors(const struct type_origin *origin, const struct alternative *any,
                             GArray *alternatives)
{
    static const char *const names[] = {"*errors.errorString", "*fmt.wrapError"};
    struct arena *trees = origin->trees;

    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autoptr(GPtrArray) types = types_named(
            origin->source, &(struct type_query){.keyword = "struct", .name = names[i] + 1}, NULL);
        if (!types || types->len != 1)
            continue;
        struct text_test test = {.extent = {.most_bytes = MOST_NAME_BYTES}, .pattern = names[i]};
        struct value error =
            value_in_memory(trees, types->pdata[0], number_in(origin, any->payload), NULL);
        struct alternative plain = {
            .when = expr_of(trees, (struct expr){.op = EXPR_MATCH,
                                                 .test = arena_copy(trees, &test, sizeof(test)),
                                                 .a = any->name_start,
                                                 .b = any->name_length}),
            .payload = part_at(origin, error, "s msg")};
        if (plain.payload.type)
            g_array_append_val(alternatives, plain);
    }
}

static struct container interface_of(const struct type_origin *origin, struct value value)
{
    g_autoptr(GArray) alternatives = ARRAY_OF(struct alternative);
    struct value head = part_at(origin, value, "tab _type");
    struct alternative nil = {.is_nil = number_in(origin, head)},
                       any = {.payload = part_at(origin, value, "data")};

    if (!head.type || !any.payload.type ||
        !find_name(origin, part_at(origin, value, "tab._type tab.Type _type"), &any))
        return (struct container){0};
    nil.when = expr_not(origin->trees, nil.is_nil);
    g_array_append_val(alternatives, nil);
    if (type_goes_by(value.type, "error"))
        add_plain_errors(origin, &any, alternatives);
    g_array_append_val(alternatives, any);
    return choice_of(origin, alternatives);
}

struct container go_container(const struct type_origin *origin, struct value value)
{
    const char *name = type_plain_name(type_definition(value.type));

    if (strcmp(name, "runtime.iface") == 0 || strcmp(name, "runtime.eface") == 0)
        return interface_of(origin, value);
    if (type_members(type_definition(value.type))->go_kind == GO_KIND_STRING)
        return text_of_parts(origin, part_at(origin, value, "str"), part_at(origin, value, "len"));
    if (type_members(type_definition(value.type))->go_kind == GO_KIND_SLICE)
        return sequence_of_parts(origin, part_at(origin, value, "array"),
                                 part_at(origin, value, "len"));
    return (struct container){0};
}
