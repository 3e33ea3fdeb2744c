#include "resolve/register_values.h"

#include "resolve/tree_captures.h"

static bool takes_anything(const struct capabilities *capabilities, const struct site *site,
                           const struct capture *capture, GError **error)
{
    return true;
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
    struct site site = {
        .target = &target,
        .address = function->entry,
        .entry = function->entry,
        .place = {.address = function->entry, .instance = function, .view = VIEW_LAST},
        .captures = values.parameters};
    site_add_parameters(&site, &numbers_only);
    site.is_return = true;
    values.has_result = capture_result(&site, &numbers_only, &values.result);
    return values;
}
