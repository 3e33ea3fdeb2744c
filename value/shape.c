#include "value/shape.h"

struct shape shape_of_number(struct form form, const struct expr *expr)
{
    return (struct shape){.kind = SHAPE_NUMBER, .form = form, .expr = expr};
}

struct shape shape_of_text(const struct expr *address, enum address_space space,
                           struct text_extent extent)
{
    return (struct shape){.kind = SHAPE_TEXT, .expr = address, .space = space, .extent = extent};
}

const struct expr *shape_extended_number(struct arena *trees, const struct shape *number)
{
    unsigned width = number->form.size * 8;
    return number->form.kind == FORM_SIGNED ? expr_signed(trees, number->expr, width)
                                            : expr_bits(trees, number->expr, 0, width);
}

struct shape *shape_new_parts(struct arena *trees, struct shape *shape, unsigned count)
{
    struct shape *parts = count ? arena_allocate(trees, count * sizeof(*parts)) : NULL;
    shape->parts = parts;
    shape->part_count = count;
    return parts;
}

static struct shape mapped(struct arena *trees, const struct shape *shape, expr_change *change)
{
    struct shape result = *shape;
    struct shape *parts = shape_new_parts(trees, &result, shape->part_count);

    result.expr = change(trees, shape->expr);
    result.length = change(trees, shape->length);
    result.when = change(trees, shape->when);
    for (unsigned i = 0; i < shape->part_count; i++)
        parts[i] = mapped(trees, &shape->parts[i], change);
    return result;
}

const struct shape *shape_map(struct arena *trees, const struct shape *shape, expr_change *change)
{
    struct shape result = mapped(trees, shape, change);
    return arena_copy(trees, &result, sizeof(result));
}

void shape_each_expr(const struct shape *shape, void (*visit)(const struct expr *expr, void *data),
                     void *data)
{
    const struct expr *own[] = {shape->expr, shape->length, shape->when};
    for (size_t i = 0; i < G_N_ELEMENTS(own); i++) {
        if (own[i])
            visit(own[i], data);
    }
    for (unsigned i = 0; i < shape->part_count; i++)
        shape_each_expr(&shape->parts[i], visit, data);
}

bool shape_has_meaning(const struct shape *shape, enum meaning_kind kind)
{
    for (unsigned i = 0; i < shape->part_count; i++) {
        if (shape_has_meaning(&shape->parts[i], kind))
            return true;
    }
    return shape->meaning.kind == kind;
}

bool shape_equal(const struct shape *a, const struct shape *b)
{
    if (!a || !b)
        return a == b;
    if (a->kind != b->kind || a->part_count != b->part_count || !expr_equal(a->expr, b->expr) ||
        !expr_equal(a->length, b->length))
        return false;
    for (unsigned i = 0; i < a->part_count; i++) {
        if (!shape_equal(&a->parts[i], &b->parts[i]))
            return false;
    }
    return true;
}
