/*
 * Recognizes Go's strings, slices and interfaces. Where several member paths are given, the one for
 * older Go versions comes first.
 */
#include "containers.h"
#include "value/dynamic_values.h"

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
    static const char *const names[] = {"*errors.errorString", "*fmt.wrapError", "*fmt.wrapErrors"};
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

bool is_go_interface(const struct type *type)
{
    return type_goes_by(type, "runtime.iface") || type_goes_by(type, "runtime.eface");
}

/* Such a value is itself in an interface's data word. For any other, that word has its address. */
static bool is_shaped_as_pointer(struct value value, unsigned depth)
{
    const struct type *definition =
        type_kind(value.type) == TYPE_STRUCT ? type_definition(value.type) : NULL;

    if (type_size(value.type) != sizeof(uint64_t) || depth > MOST_TYPE_DEPTH)
        return false;
    if (type_kind(value.type) == TYPE_ARRAY) {
        value.type = type_target(value.type);
        return is_shaped_as_pointer(value, depth + 1);
    }
    if (!definition)
        return type_is_address(value.type);
    FOR_EACH (const struct member, member, type_members(definition)->members) {
        if (is_shaped_as_pointer(value_of_member(value, member), depth + 1))
            return true;
    }
    return false;
}

static struct value value_inside(const struct type_origin *origin, struct value interface,
                                 const struct type *type)
{
    struct value data = part_at(origin, interface, "data");
    struct value in_memory = value_in_memory(origin->trees, type, number_in(origin, data), NULL);

    data.type = type;
    return is_shaped_as_pointer(in_memory, 0) ? data : in_memory;
}

static const struct expr *holds_type(const struct type_origin *origin, struct value interface,
                                     const struct dynamic_type *type)
{
    return has_dynamic_type(
        origin->trees, number_in(origin, part_at(origin, interface, "tab._type tab.Type _type")),
        type);
}

struct value go_assert_type(const struct type_origin *origin, struct value interface,
                            const struct dynamic_type *type)
{
    return value_only_if(origin->trees, value_inside(origin, interface, type->type),
                         holds_type(origin, interface, type));
}

/* The runtime, and so %T, names a package without its directories. */
static const char *without_directories(struct arena *trees, const char *name)
{
    g_autoptr(GRegex) directories = g_regex_new("[\\w.~%-]+/", G_REGEX_RAW, 0, NULL);

    return strchr(name, '/')
               ? arena_adopt(trees, g_regex_replace_literal(directories, name, -1, 0, "", 0, NULL),
                             g_free)
               : name;
}

const struct dynamic_type *go_type_named(const struct type_origin *origin, const char *name,
                                         GError **error)
{
    g_autoptr(GString) spelt = g_string_new(name);
    const struct dynamic_type *found = NULL, *rival = NULL;
    const char *last = strrchr(name, '.') ?: name;

    if (g_str_has_suffix(name, "]byte") || strcmp(name, "byte") == 0)
        g_string_append(g_string_truncate(spelt, spelt->len - strlen("byte")), "uint8");
    FOR_EACH (const struct dynamic_type, type, dynamic_types(origin->source, LANGUAGE_GO, NULL)) {
        if (strcmp(type->name, spelt->str) == 0)
            return type;
        if (!g_str_has_suffix(type->name, last) ||
            strcmp(without_directories(origin->trees, type->name), name) != 0)
            continue;
        rival = found;
        found = type;
    }
    if (rival)
        return FAIL_NULL(error, ERROR_FAILED, "'%s' may be %s or %s. Write one of those.", name,
                         found->name, rival->name);
    return found
               ?: FAIL_NULL(error, ERROR_FAILED,
                            "The debug information has no type '%s' that an interface can hold.",
                            name);
}

/* A pointer to a struct is shown as that struct, unless it is nil. */
static void add_likely_types(const struct type_origin *origin, struct value interface,
                             GArray *alternatives)
{
    struct arena *trees = origin->trees;

    FOR_EACH (const struct dynamic_type, type,
              dynamic_types(origin->source, LANGUAGE_GO, interface.type)) {
        struct alternative known = {.name = without_directories(trees, type->name),
                                    .when = holds_type(origin, interface, type),
                                    .payload = value_inside(origin, interface, type->type),
                                    .is_optional = true};

        if (*type->name == '*') {
            known.when =
                expr_binary(trees, EXPR_BOTH, known.when, number_in(origin, known.payload));
            if (type_kind(type_target(type->type)) != TYPE_STRUCT ||
                !value_first_element(trees, &known.payload, NULL))
                continue;
        }
        g_array_append_val(alternatives, known);
    }
}

static struct container interface_of(const struct type_origin *origin, struct value value)
{
    g_autoptr(GArray) alternatives = ARRAY_OF(struct alternative);
    struct value head = part_at(origin, value, "tab _type");
    struct alternative nil = {.is_nil = number_in(origin, head), .nil_meaning = MEANING_NIL},
                       any = {.payload = part_at(origin, value, "data")};

    if (!head.type || !any.payload.type ||
        !find_name(origin, part_at(origin, value, "tab._type tab.Type _type"), &any))
        return (struct container){0};
    nil.when = expr_not(origin->trees, nil.is_nil);
    g_array_append_val(alternatives, nil);
    if (type_goes_by(value.type, "error"))
        add_plain_errors(origin, &any, alternatives);
    if (origin->shows_dynamic_types)
        add_likely_types(origin, value, alternatives);
    any.is_opaque = origin->shows_dynamic_types;
    g_array_append_val(alternatives, any);

    struct container choice = choice_of(origin, alternatives);
    choice.is_dynamic = true;
    return choice;
}

static struct container slice_of(const struct type_origin *origin, struct value value)
{
    struct container slice =
        sequence_of_parts(origin, part_at(origin, value, "array"), part_at(origin, value, "len"));

    if (type_goes_by(slice.element, "uint8"))
        slice.meaning.kind =
            type_goes_by(value.type, "net.IP") ? MEANING_GO_ADDRESS : MEANING_BYTES;
    return slice;
}

struct container go_container(const struct type_origin *origin, struct value value)
{
    const char *name = type_plain_name(type_definition(value.type));

    if (strcmp(name, "runtime.iface") == 0 || strcmp(name, "runtime.eface") == 0)
        return interface_of(origin, value);
    if (type_members(type_definition(value.type))->go_kind == GO_KIND_STRING)
        return text_of_parts(origin, part_at(origin, value, "str"), part_at(origin, value, "len"));
    if (type_members(type_definition(value.type))->go_kind == GO_KIND_SLICE)
        return slice_of(origin, value);
    return (struct container){0};
}
