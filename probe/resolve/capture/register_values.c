#include "resolve/register_values.h"

#include "resolve/tree_captures.h"

static bool takes_anything(const struct capabilities *capabilities, const struct site *site,
                           const struct capture *capture, GError **error)
{
    return true;
}

static struct site site_at_entry(const struct target *target, const struct instance *function)
{
    return (struct site){
        .target = target,
        .address = function->entry,
        .entry = function->entry,
        .place = {.address = function->entry, .instance = function, .view = VIEW_LAST}};
}

struct register_values register_values_of(struct targets *targets, struct image *image,
                                          const struct instance *function)
{
    static const struct capabilities numbers_only = {.can_capture = takes_anything,
                                                     .is_recording = true};
    struct register_values values = {.parameters = ARRAY_OF(struct capture)};
    if (!function)
        return values;

    struct target target = {.set = targets, .image = image};
    struct site site = site_at_entry(&target, function);

    site.captures = values.parameters;
    site_add_parameters(&site, &numbers_only);
    site.is_return = true;
    values.has_result = capture_result(&site, &numbers_only, &values.result);
    return values;
}

/* All hooks share one program, whose link addresses are those of the kernel itself. */
static bool takes_numbers(const struct capabilities *capabilities, const struct site *site,
                          const struct capture *capture, GError **error)
{
    if (capture->shape || !form_is_number(capture->form))
        return FAIL(error, ERROR_FAILED, "is not a number");
    return binary_kind(site->target->image->binary) != BINARY_MODULE ||
           !expr_contains(capture->expr, EXPR_ADDRESS) ||
           FAIL(error, ERROR_FAILED,
                "has a global of a module, which graph can read only as MODULE::NAME");
}

GArray *register_condition_parts(struct targets *targets, struct image *image,
                                 const struct instance *function, struct call_condition *planned)
{
    static const struct capabilities numbers_only = {
        .can_capture = takes_numbers, .evaluates_conditions = true, .is_recording = true};
    if (!function)
        return ARRAY_OF(struct capture);

    struct target target = {.set = targets, .image = image};
    struct site site = site_at_entry(&target, function);
    return call_condition_parts(planned, &site, &numbers_only);
}
