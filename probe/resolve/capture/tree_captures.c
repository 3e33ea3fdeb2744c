#include "resolve/tree_captures.h"

#include "../expression/call_values.h"
#include "capture_forms.h"
#include "value/value_shapes.h"

enum { MOST_CAPTION_BYTES = 64, MOST_PARAMETERS = 24 };

static bool points_to_constant_text(const struct type *type)
{
    return type_kind(type) == TYPE_POINTER && type_makes_text(type_target(type)) &&
           type_is_constant(type_target(type));
}

/* The pointer remains the value, and the string that it points to becomes its label. */
static const struct shape *shape_with_caption(struct arena *trees, const struct capture *pointer)
{
    struct shape shape = shape_of_number(pointer->form, pointer->expr);
    *shape_new_parts(trees, &shape, 1) =
        shape_of_text(pointer->expr, SPACE_OWN,
                      (struct text_extent){.most_bytes = MOST_CAPTION_BYTES, .ends_at_zero = true});
    return arena_copy(trees, &shape, sizeof(shape));
}

static struct capture capture_number(const struct type_origin *origin, const char *name,
                                     struct value value)
{
    struct capture capture = {.name = name};
    const char *why;

    if (value.is_reference)
        return capture_of_address(name, value_address(origin->trees, &value, &why));
    if (!type_is_scalar(value.type) ||
        !capture_value(origin->trees, value, (struct reading){0}, &capture, NULL))
        return (struct capture){.name = name};
    capture.meaning = meaning_of_type(value.type, name, origin->home);
    return capture;
}

struct capture capture_for_tree(const struct site *site, const char *name, struct value value,
                                const struct capabilities *capabilities)
{
    struct type_origin origin = evaluation_at_site(site, NULL).origin;
    struct capture number = capture_number(&origin, name, value), whole = {.name = name};
    bool is_container = container_to_show(&origin, value).kind != CONTAINER_NONE;
    const char *why;

    if (!capabilities->reads_aggregates)
        return number;
    if (is_container ||
        (!value.is_reference && (!type_is_scalar(value.type) || value_is_wide_integer(&value))))
        whole.shape = shape_of_value(&origin, value, &why);
    else if (number.expr && !value.is_reference && points_to_constant_text(value.type))
        whole.shape = shape_with_caption(origin.trees, &number);
    return whole.shape && capabilities->can_capture(capabilities, site, &whole, NULL) ? whole
                                                                                      : number;
}

void site_add_parameters(struct site *site, const struct capabilities *capabilities)
{
    g_autoptr(GArray) variables = variables_at(&site->place, SCOPE_FUNCTION);
    FOR_EACH (struct variable, variable, variables) {
        if (variable->kind != VARIABLE_PARAMETER || site->captures->len == MOST_PARAMETERS)
            continue;
        struct capture capture = capture_for_tree(
            site, variable->name, value_of_variable(&site->place, variable), capabilities);
        if (capture.expr && !capabilities->can_capture(capabilities, site, &capture, NULL))
            capture.expr = NULL;
        g_array_append_val(site->captures, capture);
    }
}

/* The kernel returns its errors in an int, a long or a pointer. */
static bool may_be_error(const struct site *site, const struct capture *result)
{
    return !target_is_program(site->target) && result->meaning.kind == MEANING_NONE &&
           (result->form.size == sizeof(uint64_t) ||
            (result->form.kind == FORM_SIGNED && result->form.size == sizeof(int)));
}

bool capture_result(const struct site *site, const struct capabilities *capabilities,
                    struct capture *result)
{
    *result = (struct capture){.name = ""};
    if (!site->place.instance)
        return false;
    struct value value = value_of_result(site);
    *result = capture_for_tree(site, "", value, capabilities);
    /* A plain number would be taken from the general register. */
    if (expr_contains(result->expr, EXPR_VECTOR))
        *result = (struct capture){.name = "", .shape = capture_shape(site, result)};
    if (may_be_error(site, result))
        result->meaning.kind = MEANING_ERROR;
    return type_kind(value.type) != TYPE_VOID && type_kind(value.type) != TYPE_UNKNOWN;
}
