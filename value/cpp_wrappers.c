/*
 * Recognizes the C++ types that hold a fixed number of values. Where several member paths are
 * given, libstdc++'s comes before libc++'s.
 */
#include "base/units.h"
#include "containers.h"

static const struct member_list *members_of(struct value object)
{
    const struct type *definition = type_definition(object.type);
    return type_kind(definition) == TYPE_STRUCT ? type_members(definition) : NULL;
}

/* Each element is a base class with its position as a template argument. An empty one has no
 * member. */
static void find_tuple_elements(const struct type_origin *origin, struct value object,
                                GArray *elements, unsigned depth)
{
    const struct member_list *list = depth < MOST_TYPE_DEPTH ? members_of(object) : NULL;
    const char *name = type_plain_name(type_definition(object.type));

    if (!list)
        return;
    if (!g_str_has_prefix(name, "_Head_base<") && !g_str_has_prefix(name, "__tuple_leaf<")) {
        FOR_EACH (struct member, member, list->members) {
            if (member->kind != MEMBER_STATIC)
                find_tuple_elements(origin, value_of_member(object, member), elements, depth + 1);
        }
    } else if (list->template_number < MOST_TYPE_DEPTH) {
        struct value element = part_at(origin, object, "_M_head_impl __value_");

        if (!element.type) {
            element = object;
            element.type = template_type_of(object.type, 0);
        }
        g_array_set_size(elements, MAX(elements->len, list->template_number + 1));
        g_array_index(elements, struct value, list->template_number) = element;
    }
}

struct container cpp_tuple(const struct type_origin *origin, struct value tuple)
{
    GArray *elements = arena_array(origin->trees, sizeof(struct value));

    find_tuple_elements(origin, tuple, elements, 0);
    FOR_EACH (struct value, element, elements) {
        if (!element->type)
            return (struct container){0};
    }
    return elements->len ? (struct container){.kind = CONTAINER_TUPLE, .members = elements}
                         : (struct container){0};
}

/* libstdc++ may keep an alternative in raw storage, so its type comes from the template. */
static struct value alternative_in(const struct type_origin *origin, struct value alternatives)
{
    struct value holder = part_at(origin, alternatives, "_M_first __head");
    struct value payload = part_at(origin, holder, "_M_storage __value");

    if (payload.type && !payload.is_reference)
        payload.type = template_type_of(holder.type, 0);
    return payload;
}

struct container cpp_variant(const struct type_origin *origin, struct value variant)
{
    struct arena *trees = origin->trees;
    g_autoptr(GArray) alternatives = ARRAY_OF(struct alternative);
    struct value index = part_at(origin, variant, "_M_index __impl.__index");
    struct value rest = part_at(origin, variant, "_M_u __impl.__data");

    for (; alternatives->len < MOST_TYPE_DEPTH; rest = part_at(origin, rest, "_M_rest __tail")) {
        struct alternative held = {.payload = alternative_in(origin, rest),
                                   .when = expr_binary(trees, EXPR_EQUAL, number_in(origin, index),
                                                       expr_constant(trees, alternatives->len))};
        if (!held.payload.type)
            break;
        g_array_append_val(alternatives, held);
    }
    if (!type_is_integer(index.type) || !alternatives->len)
        return (struct container){0};
    /* The index of a variant without a value has all its bits set. */
    unsigned width = type_size(index.type) * CHAR_BIT;
    struct alternative none = {
        .name = "valueless",
        .when = expr_binary(trees, EXPR_EQUAL, expr_signed(trees, number_in(origin, index), width),
                            expr_constant(trees, UINT64_MAX))};

    g_array_append_val(alternatives, none);
    return choice_of(origin, alternatives);
}

struct container cpp_atomic(const struct type_origin *origin, struct value atomic)
{
    return wrapper_of(part_at(origin, atomic, "_M_i _M_fp _M_base._M_i _M_b._M_p __a_.__a_value"));
}

/* The name is such as "ratio<1, 1000>" or "ratio<1L, 1000L>". Returns 0 unless the unit is a whole
 * number of nanoseconds. */
static uint64_t nanoseconds_of_ratio(const char *name)
{
    const char *comma = name ? strchr(name, ',') : NULL;
    uint64_t numerator = comma ? g_ascii_strtoull(name + strlen("ratio<"), NULL, 10) : 0;
    uint64_t denominator = comma ? g_ascii_strtoull(comma + 1, NULL, 10) : 0;

    return denominator && NANOSECONDS_PER_SECOND % denominator == 0 && numerator <= UINT32_MAX
               ? numerator * (NANOSECONDS_PER_SECOND / denominator)
               : 0;
}

/* The value is in nanoseconds, so that it can be compared with a time or with another duration. */
struct container cpp_duration(const struct type_origin *origin, struct value duration)
{
    struct arena *trees = origin->trees;
    uint64_t unit =
        nanoseconds_of_ratio(strstr(type_plain_name(type_definition(duration.type)), "ratio<"));
    struct value ticks = part_at(origin, duration, "__r __rep_");

    if (!unit || type_kind(ticks.type) != TYPE_SIGNED)
        return (struct container){0};
    const struct expr *count = number_in(origin, ticks);
    uint64_t most = INT64_MAX / unit;
    struct value nanoseconds = value_computed(
        trees, type_of_integer(TYPE_SIGNED, sizeof(int64_t)),
        expr_binary(trees, EXPR_MULTIPLY, count, expr_constant(trees, unit)), OPTIMIZED_OUT);
    const struct expr *fits =
        expr_binary(trees, EXPR_LESS_UNSIGNED, expr_offset(trees, count, (int64_t)most),
                    expr_constant(trees, 2 * most + 1));
    struct container wrapper = wrapper_of(value_only_if(trees, nanoseconds, fits));

    wrapper.meaning.kind = MEANING_DURATION;
    return wrapper;
}
