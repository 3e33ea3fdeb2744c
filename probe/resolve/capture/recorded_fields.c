#include "resolve/recorded_fields.h"

struct field recorded_number(struct arena *trees, const char *name, const struct type *type)
{
    return (struct field){
        .name = name,
        .operand = {.value = value_computed(trees, type, expr_field(trees, name), NULL)}};
}

struct field recorded_text(struct arena *trees, const char *name)
{
    struct shape text = shape_of_text(expr_field(trees, name), SPACE_RECORD,
                                      (struct text_extent){.most_bytes = MOST_TEXT_BYTES});
    return (struct field){.name = name,
                          .operand = {.shape = arena_copy(trees, &text, sizeof(text))}};
}

static bool is_text(const struct site *site, const struct capture *capture)
{
    const struct shape *shape = capture_shape(site, capture);
    enum form_kind kind = capture->form.kind;
    if (shape)
        return shape->kind == SHAPE_TEXT;
    return !capture->form.count && (form_is_string(capture->form) || kind == FORM_SYMBOL_TEXT ||
                                    kind == FORM_DENTRY_NAME || kind == FORM_FILE_NAME);
}

/* Gives a type to the few numbers that only the kernel's fetches understand, which have none
 * yet. */
static const struct type *type_of_form(struct form form)
{
    if (form.kind == FORM_CHARACTER)
        return type_of_character(TYPE_UNSIGNED);
    return type_of_integer(form.kind == FORM_SIGNED ? TYPE_SIGNED : TYPE_UNSIGNED,
                           form.size ?: sizeof(uint64_t));
}

/* A field that is neither a number nor a string is unchanged, and only a BPF program can test
 * it. */
static struct field recorded_field(const struct site *site, const struct capture *capture,
                                   struct field field)
{
    struct arena *trees = site->target->image->trees;
    const struct type *type = field.operand.value.type;

    if (is_text(site, capture))
        return recorded_text(trees, field.name);
    if (!type && !field.operand.shape && !capture->form.count)
        return recorded_number(trees, field.name, type_of_form(capture->form));
    if ((!type_is_integer(type) && !type_is_address(type)) || type_is_big_endian(type))
        return field;
    struct field number = recorded_number(trees, field.name, type);
    number.operand.value.bit_size = field.operand.value.bit_size;
    return number;
}

/* Returns "$retval" or "$duration" if the capture is one of those with no cast, and otherwise
 * NULL. */
static const char *dollar_name_of(const struct spec *spec, const struct capture *capture)
{
    const struct argument *argument =
        capture->argument == UNNAMED_IN_SPEC ? NULL : spec->arguments->pdata[capture->argument];
    const struct syntax *syntax =
        argument && argument->cast.kind == FORM_NONE ? argument->syntax : NULL;

    return syntax && (syntax_is(syntax, SYNTAX_NAME, "$retval") ||
                      syntax_is(syntax, SYNTAX_NAME, "$duration"))
               ? syntax->word
               : NULL;
}

GArray *recorded_fields_of(const struct site *site, const struct spec *spec, const GArray *fields)
{
    GArray *recorded = ARRAY_OF(struct field);
    FOR_EACH (struct field, field, fields) {
        struct field own = *field;
        const char *alias = NULL;

        FOR_EACH (struct capture, capture, site->captures) {
            if (strcmp(capture->name, field->name) != 0)
                continue;
            own = recorded_field(site, capture, *field);
            alias = dollar_name_of(spec, capture);
        }
        g_array_append_val(recorded, own);
        own.name = alias;
        if (alias)
            g_array_append_val(recorded, own);
    }
    return recorded;
}

static bool is_in_event(const struct expr *address)
{
    if (address->op == EXPR_CHOOSE)
        return is_in_event(address->b);
    return address->op == EXPR_ADD ? is_in_event(address->a) : address->op == EXPR_CONTEXT;
}

bool expr_reaches_past_event(const struct expr *expr)
{
    if (!expr)
        return false;
    switch (expr->op) {
    case EXPR_REGISTER:
    case EXPR_ADDRESS:
    case EXPR_SAVED:
    case EXPR_PASSED:
    case EXPR_PATH:
    case EXPR_LISTED:
    case EXPR_FOUND:
        return true;
    case EXPR_CONTEXT:
        return expr->value == CONTEXT_TASK || expr->value == CONTEXT_THREAD_POINTER;
    case EXPR_LOAD:
    case EXPR_MATCH:
        if (expr->space != SPACE_RECORD && !is_in_event(expr->a))
            return true;
        G_GNUC_FALLTHROUGH;
    default:
        return expr_reaches_past_event(expr->a) || expr_reaches_past_event(expr->b) ||
               expr_reaches_past_event(expr->c);
    }
}
