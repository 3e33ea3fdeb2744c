#include "lookups.h"

#include "operators.h"
#include "spec/literal.h"
#include "texts.h"

enum { MOST_KEY_BYTES = 128 };

/* A walk's step cannot match strings, so this compares the key a word at a time. */
static const struct expr *text_equals(struct arena *trees, const struct shape *text,
                                      struct bytes literal)
{
    const struct expr *no = expr_constant(trees, 0), *equals = expr_constant(trees, 1);
    /* Without a length, the terminating zero is compared too. */
    size_t length = literal.size + !text->length;

    literal.size = length;
    for (size_t end = length, size; end; end -= size) {
        size = text->length ? (size_t)1 << (g_bit_storage(MIN(end, sizeof(uint64_t))) - 1) : 1;
        const struct expr *part =
            expr_load(trees, expr_offset(trees, text->expr, end - size), size);
        const struct expr *wanted = expr_constant(trees, bytes_number(literal, end - size, size));

        equals = expr_choose(trees, expr_binary(trees, EXPR_EQUAL, part, wanted), equals, no);
    }
    if (!text->length)
        return equals;
    return expr_choose(trees,
                       expr_binary(trees, EXPR_EQUAL, text->length, expr_constant(trees, length)),
                       equals, no);
}

static const struct expr *search_for_text(const struct evaluation *evaluation,
                                          const struct container *map, const struct shape *key,
                                          const char *literal, GError **error)
{
    g_autoptr(GString) bytes = literal_bytes(literal, error);

    if (!bytes)
        return NULL;
    if (bytes->len > MOST_KEY_BYTES)
        return FAIL_NULL(error, ERROR_FAILED, "A key can have at most %d bytes.", MOST_KEY_BYTES);
    return walk_search(map->walk, map->start,
                       text_equals(evaluation->origin.trees, key, bytes_at(bytes->str, bytes->len)),
                       NULL);
}

/* `subject` is the element's key or position. */
static const struct expr *search_for_number(struct arena *trees, const struct container *collection,
                                            const struct expr *subject, struct scalar number)
{
    const struct walk *walk = collection->walk;

    return walk_search(walk, collection->start,
                       expr_binary(trees, EXPR_EQUAL, subject, walk_get(walk, WALK_KEY)),
                       number.expr ?: expr_unknown(trees));
}

static const struct expr *search_map(const struct evaluation *evaluation,
                                     const struct container *map, const struct operand *index,
                                     GError **error)
{
    struct arena *trees = evaluation->origin.trees;
    struct operand key = {
        .value = value_in_memory(trees, map->key, walk_get(map->walk, WALK_ITEM), NULL)};
    const struct shape *text = text_of_operand(evaluation, &key);
    struct scalar subject, number;

    if (text && index->literal)
        return search_for_text(evaluation, map, text, index->literal, error);
    if (!scalar_of_operand(evaluation, &key, "", &subject, NULL) || !subject.expr) {
        g_autofree char *name = type_name(map->key);
        return text ? FAIL_NULL(error, ERROR_FAILED, "This map's key must be a string literal.")
                    : FAIL_NULL(error, ERROR_FAILED, "A key of the type %s cannot be looked up.",
                                name);
    }
    struct operand converted = *index;

    if (!scalar_of_operand(evaluation, index, "this map's key", &number, error))
        return NULL;
    /* As in C++, the number is first converted to the type of the map's keys. */
    if (type_is_integer(map->key) &&
        !(apply_cast(evaluation, map->key, POINTER_IS_KEPT, &converted, error) &&
          scalar_of_operand(evaluation, &converted, "this map's key", &number, error)))
        return NULL;
    return search_for_number(trees, map, subject.expr, number);
}

bool select_in_collection(const struct evaluation *evaluation, const struct container *collection,
                          const struct operand *index, struct operand *object, GError **error)
{
    struct arena *trees = evaluation->origin.trees;
    const struct expr *address;
    struct scalar position;

    if (collection->key) {
        address = search_map(evaluation, collection, index, error);
    } else if (!collection->has_positions) {
        return FAIL(error, ERROR_FAILED, "A set has neither keys nor positions.");
    } else if (!scalar_of_operand(evaluation, index, "an index", &position, error)) {
        return false;
    } else if (collection->element_at && position.expr) {
        object->value = value_only_if(
            trees, collection->element_at(&evaluation->origin, object->value, position.expr),
            expr_binary(trees, EXPR_LESS_UNSIGNED, position.expr, collection->length));
        return true;
    } else {
        address = position.expr
                      ? search_for_number(trees, collection, walk_get(collection->walk, WALK_COUNT),
                                          position)
                      : expr_unknown(trees);
    }
    if (address)
        object->value =
            value_in_memory(trees, collection->element,
                            collection->start->op == EXPR_UNKNOWN ? NULL : address, OPTIMIZED_OUT);
    return address;
}

const struct expr *address_found_in_map(struct arena *trees, struct value value)
{
    const struct piece *piece = value.location.pieces;

    if (!value.type || value.bit || piece->kind != PIECE_MEMORY || piece->expr->op != EXPR_FOUND ||
        !piece->expr->walk->has_values)
        return NULL;
    struct expr search = *piece->expr;

    search.width = FOUND_OR_ZERO;
    return expr_of(trees, search);
}

bool apply_exists(const struct evaluation *evaluation, struct operand *operand, GError **error)
{
    struct arena *trees = evaluation->origin.trees;
    const struct expr *address = address_found_in_map(trees, operand->value);

    if (!address)
        return FAIL(
            error, ERROR_FAILED,
            "exists() takes a lookup in a map that can be read here, as in exists(m[key]).");
    *operand = operand_of_truth(trees, expr_not(trees, expr_not(trees, address)), NULL);
    return true;
}
