#include "argument_values.h"

#include "call_values.h"
#include "resolve/nearest.h"

static bool check_operator(const struct value *value, const struct step *step, GError **error)
{
    /* Rust and C++ reach through a reference with a dot. */
    bool needs_arrow = type_kind(value->type) == TYPE_POINTER && !type_is_borrow(value->type);
    bool needs_dot = type_is_record(value->type) && !value->is_reference;
    if (step->kind == STEP_MEMBER ? !needs_arrow : !needs_dot)
        return true;

    g_autofree char *type = type_name(value->type);
    if (needs_arrow)
        return FAIL(error, ERROR_FAILED, "Semantic error: %s is a pointer, so write '->%s'.", type,
                    step->member);
    return FAIL(error, ERROR_FAILED, "Semantic error: %s is not a pointer, so write '.%s'.", type,
                step->member);
}

static bool take_member(struct arena *trees, struct value *value, const struct step *step,
                        GError **error)
{
    bool is_followed = type_is_address(value->type) ||
                       (step->kind == STEP_ARROW && type_kind(value->type) == TYPE_ARRAY);
    g_autoptr(GPtrArray) members = g_ptr_array_new();
    g_autoptr(GError) cause = NULL;

    if (!check_operator(value, step, error) ||
        (is_followed && !value_first_element(trees, value, error)))
        return false;
    if (value_member(trees, value, step->member, members, &cause))
        return true;
    g_autofree char *hint = nearest_among(step->member, members);
    return FAIL_WITH_HINT(error, ERROR_FAILED, hint, "%s", cause->message);
}

static bool take_steps(struct arena *trees, const struct argument *argument, struct value *value,
                       GError **error)
{
    FOR_EACH (struct step, step, argument->steps) {
        bool is_taken = step->kind == STEP_INDEX ? value_index(trees, value, step->index, error)
                                                 : take_member(trees, value, step, error);
        if (!is_taken)
            return false;
    }
    for (unsigned i = 0; i < argument->stars; i++) {
        if (!value_first_element(trees, value, error))
            return false;
    }
    return true;
}

static bool is_static(const struct value *value)
{
    const struct expr *where = value->location.pieces->expr;
    return where && where->op == EXPR_ADDRESS;
}

static bool look_up(const struct site *site, const char *name, struct named_value *found,
                    GError **error)
{
    struct image *image = site->target->image;

    if (!site->place.instance)
        return image_load_source(image, error) && FAIL(error, ERROR_NO_VARIABLE, "%s",
                                                       why_undescribed(image->source, site->address)
                                                           ?: "It has no debug information.");
    if (strcmp(name, "$retval") == 0) {
        *found = (struct named_value){.value = value_of_result(site), .kind = VARIABLE_LOCAL};
        return true;
    }
    if (!place_look_up(&site->place, name, found, error))
        return false;
    if (site->is_return && found->kind == VARIABLE_LOCAL && !is_static(&found->value))
        found->value.location = location_missing(
            image->trees, "is a local variable, which is gone when the function has returned");
    return true;
}

bool argument_value(const struct site *site, const struct argument *argument,
                    struct named_value *found, GError **error)
{
    return look_up(site, argument->base, found, error) &&
           take_steps(site->target->image->trees, argument, &found->value, error);
}
