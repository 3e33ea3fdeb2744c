#include "value/moments.h"

static const struct expr *wrap(struct arena *trees, enum expr_op op, const struct expr *expr)
{
    return expr_of(trees, (struct expr){.op = op, .a = expr});
}

static const struct expr *as_passed(struct arena *trees, const struct expr *expr)
{
    /* At the entry, no earlier value has been saved. */
    if (expr_contains(expr, EXPR_SAVED))
        return expr_unknown(trees);
    return expr ? wrap(trees, EXPR_PASSED, expr) : NULL;
}

struct passed_pointee {
    struct pointee pointee;
    const struct pointee *original;
    struct arena *trees;
};

static struct location locate_as_passed(const struct pointee *pointee)
{
    const struct passed_pointee *own = (const struct passed_pointee *)pointee;
    return location_as_passed_in(own->trees, own->original->locate(own->original));
}

struct location location_as_passed_in(struct arena *trees, struct location location)
{
    struct piece *pieces = arena_copy(trees, location.pieces, location.count * sizeof(*pieces));
    for (struct piece *piece = pieces; piece < pieces + location.count; piece++) {
        piece->expr = as_passed(trees, piece->expr);
        if (piece->kind != PIECE_POINTER)
            continue;
        struct passed_pointee own = {
            .pointee = {.locate = locate_as_passed, .offset = piece->pointee->offset},
            .original = piece->pointee,
            .trees = trees};
        piece->pointee = arena_copy(trees, &own, sizeof(own));
    }
    return (struct location){.pieces = pieces, .count = location.count};
}

static bool needs_return_state(const struct expr *expr)
{
    if (!expr || expr->op == EXPR_PASSED)
        return false;
    if (expr->op == EXPR_REGISTER || expr->op == EXPR_CONTEXT || expr->op == EXPR_SAVED)
        return true;
    /* Memory that is not reached through a parameter, such as a global, is read at the return. */
    bool reads = expr->op == EXPR_LOAD || expr->op == EXPR_MATCH || expr->op == EXPR_PATH ||
                 expr->op == EXPR_LISTED || expr->op == EXPR_FOUND;
    return (reads && !expr_contains(expr->a, EXPR_PASSED)) || needs_return_state(expr->a) ||
           needs_return_state(expr->b) || needs_return_state(expr->c);
}

bool exprs_are_of_entry(const struct expr *first, const struct expr *second)
{
    return expr_contains(first, EXPR_PASSED) && !needs_return_state(first) &&
           !needs_return_state(second);
}

/* The tree is rebuilt by the constructors, which can simplify what an EXPR_PASSED had hidden. */
const struct expr *expr_at_entry(struct arena *trees, const struct expr *expr)
{
    if (!expr || !expr_contains(expr, EXPR_PASSED))
        return expr;
    const struct expr *a = expr_at_entry(trees, expr->a), *b = expr_at_entry(trees, expr->b);
    switch (expr->op) {
    case EXPR_PASSED:
        return a;
    case EXPR_BITS:
        return expr_bits(trees, a, expr->value, expr->width);
    case EXPR_SIGNED:
        return expr_signed(trees, a, expr->width);
    case EXPR_ADD:
        return expr_binary(trees, EXPR_ADD, a, b);
    default:
        return expr_rebuild(trees, expr, a, b, expr_at_entry(trees, expr->c));
    }
}

const struct expr *expr_settle(struct arena *trees, const struct expr *expr)
{
    if (!expr || !expr_contains(expr, EXPR_PASSED))
        return expr;
    if (!needs_return_state(expr))
        return wrap(trees, EXPR_SAVED, expr_at_entry(trees, expr));
    return expr_rebuild(trees, expr, expr_settle(trees, expr->a), expr_settle(trees, expr->b),
                        expr_settle(trees, expr->c));
}

const struct shape *shape_settle(struct arena *trees, const struct shape *shape)
{
    bool is_in_memory = shape->kind != SHAPE_NUMBER && shape->expr;
    struct shape settled = *shape;

    if (is_in_memory && exprs_are_of_entry(shape->expr, shape->length) &&
        !needs_return_state(shape->when)) {
        settled = *shape_map(trees, shape, expr_at_entry);
        settled.is_at_entry = true;
        return arena_copy(trees, &settled, sizeof(settled));
    }
    /* The object is read at the return, and its members are in the same memory, so they are too. */
    if (is_in_memory)
        return shape_map(trees, shape, expr_with_present_memory);
    settled.expr = expr_settle(trees, shape->expr);
    settled.length = expr_settle(trees, shape->length);
    settled.when = expr_settle(trees, shape->when);
    struct shape *parts = shape_new_parts(trees, &settled, shape->part_count);
    for (unsigned i = 0; i < shape->part_count; i++)
        parts[i] = *shape_settle(trees, &shape->parts[i]);
    return arena_copy(trees, &settled, sizeof(settled));
}

const struct expr *expr_with_present_memory(struct arena *trees, const struct expr *expr)
{
    if (!expr_contains(expr, EXPR_PASSED))
        return expr;
    if (expr->op == EXPR_PASSED)
        return wrap(trees, EXPR_SAVED, expr->a);
    return expr_rebuild(trees, expr, expr_with_present_memory(trees, expr->a),
                        expr_with_present_memory(trees, expr->b),
                        expr_with_present_memory(trees, expr->c));
}
