/* From the specs on a command line to their plans. */
#include "options.h"

void requests_add(struct common_options *options, const char *text)
{
    struct request request = {options->target, g_strdup(text), g_strdup("")};
    g_array_append_val(options->requests, request);
}

bool requests_add_file(struct common_options *options, const char *path, GError **error)
{
    g_autoptr(GArray) lines = probe_file_read(path, error);
    if (!lines)
        return false;
    FOR_EACH (struct probe_line, line, lines) {
        struct request request = {options->target, g_strdup(line->text),
                                  g_strdup_printf("%s:%u: ", path, line->number)};
        g_array_append_val(options->requests, request);
    }
    return true;
}

bool requests_parse(struct common_options *options, GError **error)
{
    GArray *requests = options->requests;
    bool is_target_unused =
        requests->len && g_array_index(requests, struct request, requests->len - 1).target.name !=
                             options->target.name;

    FOR_EACH (struct request, request, requests) {
        if (is_target_unused && request->target.name)
            return FAIL(error, ERROR_USAGE,
                        "Error: no spec follows %s. A target applies to the specs after it.",
                        options->target.name);
        if (is_target_unused)
            request->target = options->target;
        if (!(request->spec = spec_parse(request->text, error))) {
            g_prefix_error(error, "%s", request->origin);
            return false;
        }
    }
    return true;
}

GPtrArray *requests_plan(struct common_options *options, struct targets *targets,
                         const struct tracefs *tracefs, GError **error)
{
    g_autoptr(GPtrArray) plans = g_ptr_array_new_with_free_func((GDestroyNotify)plan_free);
    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
    const struct target *last = NULL;
    bool is_tried = false;

    FOR_EACH (struct request, request, options->requests) {
        const struct target *target = targets_get(targets, request->target, NULL);
        if (target && target != last)
            say_verbosely("Using %s for symbols", image_path(target->image));
        last = target;

        g_autofree char *canonical = output_is_verbose() ? spec_print(request->spec) : NULL;
        if (canonical)
            say("Resolving %s", canonical);

        struct plan *plan = plan_for_request(targets, request->target, request->spec,
                                             &options->plan, warnings, error);
        /* Rarely needed, and slow to learn, so it is first assumed and then tried. */
        if (plan && tracefs && !is_tried && plan_uses_file_offsets(plan)) {
            is_tried = true;
            options->plan.features.file_offset_factor = tracefs_try_file_offsets(tracefs);
            plan_free(plan);
            g_ptr_array_set_size(warnings, 0);
            plan = plan_for_request(targets, request->target, request->spec, &options->plan,
                                    warnings, error);
        }
        say_warnings(warnings);
        if (!plan) {
            g_prefix_error(error, "%s", request->origin);
            return NULL;
        }
        g_ptr_array_add(plans, plan);
    }
    return g_steal_pointer(&plans);
}
