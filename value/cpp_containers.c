/*
 * Recognizes the C++ standard library's containers. Where several member paths are given,
 * libstdc++'s comes before libc++'s.
 */
#include "containers.h"

static struct value computed_length(const struct type_origin *origin, const struct expr *length)
{
    bool is_known = !expr_is_never_known(length);
    return value_computed(origin->trees, type_of_integer(TYPE_UNSIGNED, sizeof(uint64_t)),
                          is_known ? length : NULL, OPTIMIZED_OUT);
}

/*
 * A short string is stored in the object itself. Before libc++ 15, the lowest bit of the size is
 * the flag that marks a long string.
 */
static struct container libcxx_string(const struct type_origin *origin, struct value string)
{
    struct arena *trees = origin->trees;
    struct value both = part_at(origin, string, "__rep_ __r_.__value_");
    struct value size = part_at(origin, both, "__s.__size_"),
                 flag = part_at(origin, both, "__s.__is_long_");
    struct value inside = part_at(origin, both, "__s.__data_");
    struct container text = text_of_parts(origin, part_at(origin, both, "__l.__data_"),
                                          part_at(origin, both, "__l.__size_"));
    const char *why;

    if (!text.kind || !size.type || !inside.type || (!flag.type && size.bit != both.bit))
        return (struct container){0};
    const struct expr *short_length = number_in(origin, size), *is_long = number_in(origin, flag);
    if (!flag.type) {
        is_long = expr_bits(trees, short_length, 0, 1);
        short_length = expr_bits(trees, short_length, 1, 7);
    }
    text.start = expr_choose(trees, is_long, text.start,
                             value_address(trees, &inside, &why) ?: expr_unknown(trees));
    text.length = expr_choose(trees, is_long, text.length, short_length);
    return text;
}

static struct container string_of(const struct type_origin *origin, struct value string)
{
    struct container text = text_of_parts(origin, part_at(origin, string, "_M_dataplus._M_p"),
                                          part_at(origin, string, "_M_string_length"));
    return text.kind ? text : libcxx_string(origin, string);
}

static struct container string_view_of(const struct type_origin *origin, struct value view)
{
    return text_of_parts(origin, part_at(origin, view, "_M_str __data_ __data"),
                         part_at(origin, view, "_M_len __size_ __size"));
}

static const struct expr *field_of(const struct type_origin *origin, struct value object,
                                   const char *paths)
{
    return number_in(origin, part_at(origin, object, paths));
}

static const struct expr *distance_between(const struct type_origin *origin, struct value object,
                                           const char *from, const char *to)
{
    return expr_binary(origin->trees, EXPR_SUBTRACT, field_of(origin, object, to),
                       field_of(origin, object, from));
}

static const struct expr *with_constant(struct arena *trees, enum expr_op op, const struct expr *a,
                                        uint64_t constant)
{
    return expr_binary(trees, op, a, expr_constant(trees, constant));
}

static struct value bit_at(const struct type_origin *origin, struct value bits,
                           const struct expr *index)
{
    struct arena *trees = origin->trees;
    const struct expr *address =
        expr_binary(trees, EXPR_ADD, field_of(origin, bits, "_M_impl._M_start._M_p __begin_"),
                    with_constant(trees, EXPR_DIVIDE_UNSIGNED, index, CHAR_BIT));
    const struct expr *shifted =
        expr_binary(trees, EXPR_SHIFT_RIGHT, expr_load(trees, address, 1),
                    with_constant(trees, EXPR_MODULO_UNSIGNED, index, CHAR_BIT));

    return value_computed(trees, type_of_boolean(), expr_bits(trees, shifted, 0, 1), NULL);
}

static struct container bit_vector_of(const struct type_origin *origin, struct value bits)
{
    struct arena *trees = origin->trees;
    const struct expr *length = field_of(origin, bits, "__size_");
    const struct expr *whole_bytes =
        distance_between(origin, bits, "_M_impl._M_start._M_p", "_M_impl._M_finish._M_p");

    if (length->op == EXPR_UNKNOWN)
        length =
            expr_binary(trees, EXPR_ADD, with_constant(trees, EXPR_MULTIPLY, whole_bytes, CHAR_BIT),
                        field_of(origin, bits, "_M_impl._M_finish._M_offset"));
    if (expr_is_never_known(length))
        return (struct container){0};
    return (struct container){.kind = CONTAINER_COLLECTION,
                              .start = address_in(origin, bits),
                              .length = length,
                              .element = type_of_boolean(),
                              .element_at = bit_at,
                              .has_positions = true};
}

static bool is_libcxx_deque(const struct type_origin *origin, struct value deque)
{
    return part_at(origin, deque, "__map_").type;
}

/* No member has the number of elements in a block, but it is part of each library's ABI. */
static uint64_t deque_block_length(const struct type_origin *origin, struct value deque)
{
    enum { LIBSTDCXX_BLOCK_BYTES = 512, LIBCXX_BLOCK_BYTES = 4096, LIBCXX_LEAST_LENGTH = 16 };
    uint64_t size = type_size(template_type_of(deque.type, 0));

    return is_libcxx_deque(origin, deque) ? MAX(LIBCXX_BLOCK_BYTES / size, LIBCXX_LEAST_LENGTH)
                                          : MAX(LIBSTDCXX_BLOCK_BYTES / size, 1);
}

/* Returns how far into its block one of libstdc++'s iterators is, in elements. */
static const struct expr *place_in_block(const struct type_origin *origin, struct value deque,
                                         const char *iterator)
{
    return with_constant(
        origin->trees, EXPR_DIVIDE_UNSIGNED,
        distance_between(origin, part_at(origin, deque, iterator), "_M_first", "_M_cur"),
        type_size(template_type_of(deque.type, 0)));
}

static const struct expr *deque_length(const struct type_origin *origin, struct value deque)
{
    struct arena *trees = origin->trees;

    if (is_libcxx_deque(origin, deque))
        return field_of(origin, deque, "__size_.__value_ __size_");
    const struct expr *blocks = with_constant(
        trees, EXPR_DIVIDE_UNSIGNED,
        distance_between(origin, deque, "_M_impl._M_start._M_node", "_M_impl._M_finish._M_node"),
        sizeof(uint64_t));

    return expr_binary(
        trees, EXPR_ADD,
        with_constant(trees, EXPR_MULTIPLY, blocks, deque_block_length(origin, deque)),
        expr_binary(trees, EXPR_SUBTRACT, place_in_block(origin, deque, "_M_impl._M_finish"),
                    place_in_block(origin, deque, "_M_impl._M_start")));
}

static struct value deque_element(const struct type_origin *origin, struct value deque,
                                  const struct expr *index)
{
    struct arena *trees = origin->trees;
    uint64_t length = deque_block_length(origin, deque);
    const struct expr *place = expr_binary(trees, EXPR_ADD, index,
                                           is_libcxx_deque(origin, deque)
                                               ? field_of(origin, deque, "__start_")
                                               : place_in_block(origin, deque, "_M_impl._M_start"));
    struct value block =
        element_in(origin, part_at(origin, deque, "_M_impl._M_start._M_node __map_.__begin_"),
                   with_constant(trees, EXPR_DIVIDE_UNSIGNED, place, length));

    return element_in(origin, block, with_constant(trees, EXPR_MODULO_UNSIGNED, place, length));
}

static struct container deque_of(const struct type_origin *origin, struct value deque)
{
    struct indexing indexing = {.length_of = deque_length, .element_at = deque_element};

    return type_size(template_type_of(deque.type, 0)) ? indexed_container(origin, deque, indexing)
                                                      : (struct container){0};
}

static struct container vector_of(const struct type_origin *origin, struct value vector)
{
    struct arena *trees = origin->trees;
    struct value start = part_at(origin, vector, "_M_impl._M_start __begin_"),
                 end = part_at(origin, vector, "_M_impl._M_finish __end_");
    uint64_t stride = type_kind(end.type) == TYPE_POINTER ? type_size(type_target(end.type)) : 0;

    if (!stride)
        return (struct container){0};
    const struct expr *bytes =
        expr_binary(trees, EXPR_SUBTRACT, number_in(origin, end), number_in(origin, start));
    return sequence_of_parts(origin, start,
                             computed_length(origin, expr_binary(trees, EXPR_DIVIDE, bytes,
                                                                 expr_constant(trees, stride))));
}

static struct container array_of(const struct type_origin *origin, struct value array)
{
    struct value elements = part_at(origin, array, "_M_elems __elems_");
    return (struct container){.kind = type_kind(elements.type) == TYPE_ARRAY ? CONTAINER_WRAPPER
                                                                             : CONTAINER_NONE,
                              .inner = elements};
}

/* A span with a fixed extent has its length only as a template argument. */
static struct container span_of(const struct type_origin *origin, struct value span)
{
    struct value length = part_at(origin, span, "_M_extent._M_extent_value __size_ __size");
    const struct member_list *list = type_members(type_definition(span.type));

    if (!length.type && list->template_number != UINT64_MAX)
        length = computed_length(origin, expr_constant(origin->trees, list->template_number));
    return sequence_of_parts(origin, part_at(origin, span, "_M_ptr __data_ __data"), length);
}

static struct container optional_of(const struct type_origin *origin, struct value optional)
{
    struct value flag = part_at(origin, optional, "_M_payload._M_engaged __engaged_");
    struct alternative held = {
        .when = number_in(origin, flag),
        .payload = part_at(origin, optional, "_M_payload._M_payload._M_value __val_")};
    struct alternative none = {.name = "nullopt"};
    g_autoptr(GArray) alternatives = ARRAY_OF(struct alternative);

    if (!flag.type || !held.payload.type)
        return (struct container){0};
    g_array_append_val(alternatives, held);
    g_array_append_val(alternatives, none);
    struct container choice = choice_of(origin, alternatives);
    choice.inner = value_only_if(origin->trees, held.payload, held.when);
    return choice;
}

static struct container owner_of(struct value pointer)
{
    return (struct container){.kind = type_kind(pointer.type) == TYPE_POINTER ? CONTAINER_OWNER
                                                                              : CONTAINER_NONE,
                              .inner = pointer};
}

/*
 * A deleter may hold a pointer too, and libstdc++ puts it first. So the pointer's type is checked.
 */
static struct container unique_pointer_of(const struct type_origin *origin, struct value owner)
{
    struct value pointer = first_pointer_in(owner);
    const struct type *owned = template_type_of(owner.type, 0);
    const struct type *target = pointer.type ? type_target(pointer.type) : NULL;
    bool is_alone = type_size(owner.type) == sizeof(uint64_t);

    return is_alone || (target && target == owned) ? owner_of(pointer) : (struct container){0};
}

static struct container shared_pointer_of(const struct type_origin *origin, struct value owner)
{
    return owner_of(part_at(origin, owner, "_M_ptr __ptr_"));
}

struct container cpp_container(const struct type_origin *origin, struct value value)
{
    static const struct {
        const char *prefix;
        struct container (*open)(const struct type_origin *origin, struct value value);
    } templates[] = {
        {.prefix = "basic_string<", .open = string_of},
        {.prefix = "basic_string_view<", .open = string_view_of},
        {.prefix = "vector<bool,", .open = bit_vector_of},
        {.prefix = "vector<", .open = vector_of},
        {.prefix = "array<", .open = array_of},
        {.prefix = "span<", .open = span_of},
        {.prefix = "optional<", .open = optional_of},
        {.prefix = "unique_ptr<", .open = unique_pointer_of},
        {.prefix = "shared_ptr<", .open = shared_pointer_of},
        {.prefix = "deque<", .open = deque_of},
        {.prefix = "list<", .open = cpp_list},
        {.prefix = "map<", .open = cpp_tree},
        {.prefix = "multimap<", .open = cpp_tree},
        {.prefix = "set<", .open = cpp_tree},
        {.prefix = "multiset<", .open = cpp_tree},
        {.prefix = "unordered_map<", .open = cpp_hash_table},
        {.prefix = "unordered_multimap<", .open = cpp_hash_table},
        {.prefix = "unordered_set<", .open = cpp_hash_table},
        {.prefix = "unordered_multiset<", .open = cpp_hash_table},
        {.prefix = "tuple<", .open = cpp_tuple},
        {.prefix = "variant<", .open = cpp_variant},
        {.prefix = "atomic<", .open = cpp_atomic},
        {.prefix = "duration<", .open = cpp_duration},
    };
    const struct type *definition = type_definition(value.type);

    for (size_t i = 0; i < G_N_ELEMENTS(templates); i++) {
        if (g_str_has_prefix(type_plain_name(definition), templates[i].prefix) &&
            g_str_has_prefix(type_qualified_name(definition) ?: "", "std::"))
            return templates[i].open(origin, value);
    }
    return (struct container){0};
}
