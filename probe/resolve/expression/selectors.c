#include "selectors.h"

#include "../names/member_names.h"
#include "lookups.h"
#include "operators.h"

static bool check_has_type(const struct operand *operand, GError **error)
{
    return (!operand->shape && !operand->literal) ||
           FAIL(error, ERROR_FAILED,
                "A literal, or the result of str(), array() or path(), has no members, "
                "elements or address.");
}

/*
 * Replaces a smart pointer by its raw pointer, or a wrapper by its contents. Returns false if the
 * value is neither.
 */
static bool unwrap_container(const struct evaluation *evaluation, struct value *value)
{
    struct container container = container_of_value(&evaluation->origin, *value);
    if (!container.inner.type)
        return false;
    *value = container.inner;
    return true;
}

/*
 * A Rust tuple's members are named __0, __1 and so on. An enum's payload is selected by the name of
 * its variant.
 */
static bool find_own_member(const struct evaluation *evaluation, struct value *value,
                            const char *name, GPtrArray *names, GError **error)
{
    struct arena *trees = evaluation->origin.trees;
    g_autofree char *spelt = g_strconcat(g_ascii_isdigit(*name) ? "__" : "", name, NULL);
    struct container container = container_of_value(&evaluation->origin, *value);
    guint64 position;

    if (container.members &&
        g_ascii_string_to_unsigned(name, 10, 0, container.members->len - 1, &position, NULL)) {
        *value = g_array_index(container.members, struct value, position);
        return true;
    }
    for (unsigned i = 0; i < container.alternative_count; i++) {
        const struct alternative *alternative = &container.alternatives[i];
        if (g_strcmp0(alternative->name, name) == 0) {
            *value =
                value_only_if(trees, alternative->payload, alternative_test(trees, &container, i));
            return true;
        }
        if (alternative->name)
            g_ptr_array_add(names, (void *)alternative->name);
    }
    return value_member(trees, value, spelt, names, error);
}

/* The value's own members come first, so that a smart pointer's members can still be named. */
static bool find_member(const struct evaluation *evaluation, struct value *value, const char *name,
                        GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    g_autoptr(GError) cause = NULL;
    struct value original = *value, object = *value;

    if (find_own_member(evaluation, value, name, names, &cause))
        return true;
    if (!error_is(cause, ERROR_AMBIGUOUS) && unwrap_container(evaluation, &object) &&
        (!type_is_address(object.type) ||
         value_first_element(evaluation->origin.trees, &object, NULL))) {
        *value = object;
        return find_member(evaluation, value, name, error);
    }
    g_autofree char *hint = suggest_members(original, name, names);
    return FAIL_WITH_HINT(error, ERROR_FAILED, hint, "%s", cause->message);
}

bool select_member(const struct evaluation *evaluation, const struct syntax *syntax,
                   struct operand *object, GError **error)
{
    struct value *value = &object->value;
    bool is_arrow = syntax->kind == SYNTAX_ARROW;

    if (!check_has_type(object, error))
        return false;
    /* C++ uses a dot with a reference, but an arrow is accepted there too. */
    if (is_arrow && type_is_record(value->type) && !unwrap_container(evaluation, value) &&
        !value->is_reference) {
        g_autofree char *type = type_name(value->type);
        return FAIL(error, ERROR_FAILED, "Semantic error: %s is not a pointer, so write '.%s'.",
                    type, syntax->word);
    }
    bool is_followed =
        type_is_address(value->type) || (is_arrow && type_kind(value->type) == TYPE_ARRAY);
    if (is_followed && !value_first_element(evaluation->origin.trees, value, error))
        return false;
    value_see_through_borrow(evaluation->origin.trees, value);
    return find_member(evaluation, value, syntax->word, error);
}

/* Elements that are contiguous in memory. `count` is NULL if their number is not known. */
struct elements {
    const struct type *type;
    const struct expr *start, *count;
    uint64_t stride;
    const char *why;
};

static bool elements_of(const struct evaluation *evaluation, struct value value,
                        struct elements *elements, GError **error)
{
    struct arena *trees = evaluation->origin.trees;
    struct container container = container_of_value(&evaluation->origin, value);
    struct array_layout layout = type_array_layout(value.type);
    struct value first = value;

    if (container.kind == CONTAINER_TEXT || container.kind == CONTAINER_SEQUENCE) {
        *elements =
            (struct elements){.type = container.element,
                              .start = container.start->op == EXPR_UNKNOWN ? NULL : container.start,
                              .count = container.length,
                              .stride = type_size(container.element),
                              .why = OPTIMIZED_OUT};
        return true;
    }
    if (!value_first_element(trees, &first, error))
        return false;
    bool is_array = type_kind(value.type) == TYPE_ARRAY;
    *elements = (struct elements){
        .type = first.type,
        .count = layout.count > 1 ? expr_constant(trees, layout.count) : NULL,
        .stride = is_array ? type_array_stride(value.type) : type_size(first.type)};
    elements->start = value_address(trees, &first, &elements->why);
    g_autofree char *name = elements->stride ? NULL : type_name(value.type);
    return elements->stride ||
           FAIL(error, ERROR_FAILED, "The size of an element of %s is not fixed or not known.",
                name);
}

/* If the length is known, an index outside it gives a value that is shown as unread. */
static struct value element_at(struct arena *trees, const struct elements *elements,
                               const struct expr *index)
{
    const struct expr *distance =
        expr_binary(trees, EXPR_MULTIPLY, index, expr_constant(trees, elements->stride));
    const struct expr *address =
        elements->start ? expr_binary(trees, EXPR_ADD, elements->start, distance) : NULL;
    struct value element = value_in_memory(trees, elements->type, address, elements->why);

    if (!elements->count)
        return element;
    return value_only_if(trees, element,
                         expr_binary(trees, EXPR_LESS_UNSIGNED, index, elements->count));
}

/* Go's maps and channels are pointers to the runtime's own structures. */
static bool is_go_map_or_channel(const struct type *type)
{
    const char *name = type_is_address(type) ? type_plain_name(type_target(type)) : "";
    return g_str_has_prefix(name, "hash<") || g_str_has_prefix(name, "map<") ||
           g_str_has_prefix(name, "hchan<");
}

/* In Go, indexing a pointer to an array dereferences the pointer first. */
static bool prepare_go_indexing(struct arena *trees, struct value *value, GError **error)
{
    if (is_go_map_or_channel(value->type))
        return FAIL(error, ERROR_FAILED,
                    "cprobe cannot look into a Go channel, or a map of this layout.");
    return !type_is_address(value->type) || type_kind(type_target(value->type)) != TYPE_ARRAY ||
           value_first_element(trees, value, error);
}

/* If the value is a collection, or refers to or wraps one, it becomes that collection. */
static struct container collection_in(const struct evaluation *evaluation, struct value *value)
{
    struct value inner = *value;

    for (unsigned depth = 0; depth < MOST_TYPE_DEPTH; depth++) {
        value_see_through_borrow(evaluation->origin.trees, &inner);
        struct container container = container_of_value(&evaluation->origin, inner);

        if (container.kind == CONTAINER_COLLECTION) {
            *value = inner;
            return container;
        }
        if (container.kind != CONTAINER_WRAPPER)
            break;
        inner = container.inner;
    }
    return (struct container){0};
}

bool select_element(const struct evaluation *evaluation, struct operand *object,
                    const struct operand *index, GError **error)
{
    struct arena *trees = evaluation->origin.trees;
    struct value *value = &object->value;
    struct elements elements;
    struct scalar number;

    if (!check_has_type(object, error))
        return false;
    struct container collection = collection_in(evaluation, value);

    if (collection.kind)
        return select_in_collection(evaluation, &collection, index, object, error);
    if ((evaluation->origin.language == LANGUAGE_GO && !prepare_go_indexing(trees, value, error)) ||
        !scalar_of_operand(evaluation, index, "an index", &number, error))
        return false;
    if (type_is_address(number.type))
        return FAIL(error, ERROR_FAILED, "A pointer cannot be an index.");
    value_see_through_borrow(trees, value);
    unwrap_container(evaluation, value);
    if (number.expr && number.expr->op == EXPR_CONSTANT && !type_is_record(value->type))
        return value_index(trees, value, (int64_t)number.expr->value, error);

    int64_t first_index = type_array_layout(value->type).first_index;
    if (!elements_of(evaluation, *value, &elements, error))
        return false;
    *value = number.expr
                 ? element_at(trees, &elements, expr_offset(trees, number.expr, -first_index))
                 : value_computed(trees, elements.type, NULL, number.why);
    return true;
}

bool select_target(const struct evaluation *evaluation, struct operand *pointer, GError **error)
{
    struct container container = container_of_value(&evaluation->origin, pointer->value);
    /* Rust's &str and slices are already treated as what they point to. */
    if (container.kind == CONTAINER_TEXT || container.kind == CONTAINER_SEQUENCE)
        return true;
    if (container.inner.type && container.kind != CONTAINER_OWNER)
        return unwrap_container(evaluation, &pointer->value);
    unwrap_container(evaluation, &pointer->value);
    return check_has_type(pointer, error) &&
           value_first_element(evaluation->origin.trees, &pointer->value, error);
}

bool take_address(const struct evaluation *evaluation, struct operand *object, GError **error)
{
    struct arena *trees = evaluation->origin.trees;
    struct scalar address = {.type = type_pointer_to(trees, object->value.type)};

    if (!check_has_type(object, error))
        return false;
    if (object->value.bit_size)
        return FAIL(error, ERROR_FAILED, "A bitfield has no address.");
    address.expr = value_address(trees, &object->value, &address.why);
    *object = operand_of_scalar(trees, address);
    return true;
}
