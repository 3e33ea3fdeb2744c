#include "resolve/site.h"

#include "base/units.h"
#include "fetch_syntax.h"

enum { SHORT_TEXT_BYTES = 64, COMM_BYTES = 15 };

void site_clear(void *site)
{
    g_array_unref(((struct site *)site)->captures);
}

const struct capture *site_capture_named(const struct site *site, const char *name)
{
    FOR_EACH (struct capture, capture, site->captures) {
        if (strcmp(capture->name, name) == 0)
            return capture;
    }
    return NULL;
}

const struct capture *site_extra(const struct site *site, unsigned index)
{
    g_autofree char *name = g_strdup_printf(EXTRA_NAME_FORMAT, index);
    return site_capture_named(site, name);
}

static struct shape string_at(const struct expr *address, enum address_space space, unsigned most)
{
    bool is_all = most && most <= MOST_TEXT_BYTES;
    struct shape text = shape_of_text(
        address, space,
        (struct text_extent){
            .most_bytes = is_all ? most : MOST_TEXT_BYTES, .ends_at_zero = true, .is_all = is_all});
    text.size = is_all && most <= SHORT_TEXT_BYTES ? most : 0;
    return text;
}

/* `start` is a load of the first element. */
static struct shape list_at(struct arena *trees, const struct expr *start, struct form form,
                            enum address_space space)
{
    struct form element = form;
    element.count = 0;
    struct shape list = {.kind = SHAPE_LIST,
                         .expr = start->a,
                         .space = start->space,
                         .size = form_is_number(element) ? form.size : WORD_BYTES};
    struct shape *parts = shape_new_parts(trees, &list, form.count);

    /*
     * As with the kernel's own fetch, each string can fail to be read, but the list as a whole
     * cannot.
     */
    if (!form_is_number(element))
        list.expr = NULL;
    for (unsigned i = 0; i < form.count; i++) {
        const struct expr *word = expr_load_in(
            trees, start->space, expr_offset(trees, start->a, (uint64_t)i * list.size), list.size);
        parts[i] =
            form_is_number(element) ? shape_of_number(element, word) : string_at(word, space, 0);
    }
    return list;
}

static bool has_shape(struct form form)
{
    bool is_plain_symbol = form.kind == FORM_SYMBOL && !form.count;
    form.count = 0;
    return form.kind == FORM_NONE || form_is_number(form) || form_is_string(form) ||
           is_plain_symbol;
}

/* The kernel reads a string or an array at the address of the last dereference. */
static const struct expr *expr_of_verbatim(const struct site *site, const struct capture *capture)
{
    struct arena *trees = site->target->image->trees;
    bool is_dereference = strchr("+-@", *capture->verbatim);
    const struct expr *expr =
        expr_of_fetch(site, capture->verbatim, capture->form.size ?: WORD_BYTES);

    if (!expr || is_dereference || !form_is_sequence(capture->form))
        return expr;
    return form_is_string(capture->form) && expr->op == EXPR_REGISTER ? expr_load(trees, expr, 1)
                                                                      : NULL;
}

static struct shape shape_of_simple(struct arena *trees, const struct capture *capture,
                                    const struct expr *expr)
{
    struct form form = capture->form;
    enum address_space space = form.kind == FORM_USER_STRING ? SPACE_USER : expr->space;

    if (form.count)
        return list_at(trees, expr, form, space);
    if (form_is_string(form))
        return string_at(expr->a, space, capture->most_length);
    struct shape number =
        shape_of_number(form_is_number(form) ? form : form_of_number(FORM_HEX, WORD_BYTES), expr);
    number.meaning = capture->meaning;
    if (form.kind == FORM_SYMBOL)
        number.meaning = (struct meaning){.kind = MEANING_SYMBOL, .is_outright = true};
    return number;
}

const struct shape *shape_of_fetched(struct arena *trees, const struct capture *capture,
                                     const struct expr *expr)
{
    if (!expr || !has_shape(capture->form))
        return NULL;
    struct shape shape = shape_of_simple(trees, capture, expr);
    shape.is_at_entry = capture->is_from_entry;
    return arena_share(trees, &shape, sizeof(shape));
}

const struct shape *capture_shape(const struct site *site, const struct capture *capture)
{
    struct arena *trees = site->target->image->trees;
    const struct expr *expr = capture->verbatim ? expr_of_verbatim(site, capture) : capture->expr;
    struct shape shape;

    if (capture->shape)
        return capture->shape;
    if (capture->verbatim && g_ascii_strcasecmp(capture->verbatim, "$comm") == 0 &&
        (capture->form.kind == FORM_NONE || form_is_string(capture->form)))
        shape = string_at(expr_context(trees, CONTEXT_COMM), SPACE_KERNEL, COMM_BYTES);
    else if (!capture->verbatim && !expr)
        shape = shape_of_number(form_of_number(FORM_HEX, WORD_BYTES), expr_unknown(trees));
    else
        return shape_of_fetched(trees, capture, expr);
    return arena_share(trees, &shape, sizeof(shape));
}

bool capture_is_integer(const struct capture *capture)
{
    const struct shape *shape = capture->shape;
    struct form form = shape ? shape->form : capture->form;

    if ((shape && shape->kind != SHAPE_NUMBER) || form.count)
        return false;
    return form.kind == FORM_NONE || form.kind == FORM_BITS || form.kind == FORM_SYMBOL ||
           (form_is_number(form) && form.kind != FORM_FLOAT);
}

bool capture_check_summable(const struct capture *capture, const char *text, GError **error)
{
    enum meaning_kind meaning = (capture->shape ? capture->shape->meaning : capture->meaning).kind;

    if (!capture_is_integer(capture))
        return FAIL(error, ERROR_FAILED,
                    "'%s' cannot be summed, as it is not an integer of at most 64 bits.", text);
    return (meaning != MEANING_NETWORK_ORDER && meaning != MEANING_IPV4) ||
           FAIL(error, ERROR_FAILED, "'%s' cannot be summed, as it is in network byte order.",
                text);
}

static bool is_context(const struct expr *expr, enum context context)
{
    return expr && expr->op == EXPR_CONTEXT && expr->value == context;
}

enum known_value capture_known_value(const struct capture *capture)
{
    const struct expr *expr =
        capture->expr ? expr_low_bits(capture->expr, capture->form.size * 8) : NULL;

    if (capture->shape && is_context(capture->shape->expr, CONTEXT_FUNCTION_NAME))
        return KNOWN_FUNCTION;
    if (capture->shape)
        return is_context(capture->shape->expr, CONTEXT_COMM) ? KNOWN_COMM : KNOWN_NOT;
    if (!form_is_number(capture->form) || capture->is_from_entry)
        return KNOWN_NOT;
    if (expr && expr->op == EXPR_SUBTRACT && is_context(expr->a, CONTEXT_TIME) &&
        expr->b->op == EXPR_SAVED)
        return KNOWN_DURATION;
    if (is_context(expr, CONTEXT_TIME))
        return KNOWN_TIME;
    if (is_context(expr, CONTEXT_CPU))
        return KNOWN_CPU;
    return is_context(expr, CONTEXT_PID)   ? KNOWN_PID
           : is_context(expr, CONTEXT_TID) ? KNOWN_TID
                                           : KNOWN_NOT;
}

void site_each_expr(const struct site *site, void (*visit)(const struct expr *expr, void *data),
                    void *data)
{
    FOR_EACH (struct capture, capture, site->captures) {
        if (capture->shape)
            shape_each_expr(capture->shape, visit, data);
        else if (capture->expr)
            visit(capture->expr, data);
    }
    if (site->test)
        visit(site->test, data);
}
