/* Turns the specs on a command line into plans. */
#include "options.h"

void requests_add(struct common_options *options, const char *text)
{
    struct request request = {
        .target = options->target, .text = g_strdup(text), .origin = g_strdup("")};
    g_array_append_val(options->requests, request);
}

bool requests_add_file(struct common_options *options, const char *path, GError **error)
{
    g_autoptr(GArray) lines = probe_file_read(path, error);
    if (!lines)
        return false;
    FOR_EACH (struct probe_line, line, lines) {
        struct request request = {.target = options->target,
                                  .text = g_strdup(line->text),
                                  .origin = g_strdup_printf("%s:%u: ", path, line->number)};
        g_array_append_val(options->requests, request);
    }
    return true;
}

bool requests_parse(struct common_options *options, GError **error)
{
    GArray *requests = options->requests;
    bool is_target_unused =
        options->target.name != options->inside_target && requests->len &&
        g_array_index(requests, struct request, requests->len - 1).target.name !=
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

/* A recording without a target searches both the kernel and the workload, so say that one did not.
 */
static void name_searched_target(struct targets *targets, const struct request *request,
                                 GError **error)
{
    if (!request->target.name || request->spec->point.kind != POINT_FUNCTION ||
        !error_is(*error, ERROR_NOT_FOUND) || !targets_get(targets, request->target, NULL))
        return;
    g_autofree char *sentence =
        g_strdup_printf("Only %s was searched, because of -%c.", request->target.name,
                        request->target.kind == BINARY_MODULE ? 'm' : 'x');
    error_extend_hint(error, sentence);
}

/* Appends to `said` the struct diagnostics of each request that it has processed. */
static GPtrArray *plan_quietly(const struct common_options *options, struct targets *targets,
                               struct engine *engine, GPtrArray *said, GError **error)
{
    g_autoptr(GPtrArray) sets = g_ptr_array_new_with_free_func((GDestroyNotify)event_set_free);
    const struct target *last = NULL;

    FOR_EACH (struct request, request, options->requests) {
        const struct target *target = targets_get(targets, request->target, NULL);
        if (target && target != last)
            say_verbosely("Using %s for symbols", binary_path(target->image->binary));
        last = target;

        g_autofree char *canonical = output_is_verbose() ? spec_print(request->spec) : NULL;
        if (canonical)
            say("Resolving %s", canonical);

        struct plan_request wanted = {.target = request->target,
                                      .spec = request->spec,
                                      .options = options->plan,
                                      .diagnostics = diagnostics_new()};
        wanted.options.lists_each_omission = output_is_verbose();
        struct event_set *set = engine_plan(engine, targets, wanted, error);
        g_ptr_array_add(said, wanted.diagnostics);
        if (!set) {
            g_prefix_error(error, "%s", request->origin);
            return NULL;
        }
        g_ptr_array_add(sets, set);
    }
    return g_steal_pointer(&sets);
}

GPtrArray *requests_plan(const struct common_options *options, struct targets *targets,
                         struct engine *engine, GError **error)
{
    g_autoptr(GPtrArray) said = g_ptr_array_new_with_free_func((GDestroyNotify)diagnostics_free);
    GPtrArray *sets = plan_quietly(options, targets, engine, said, error);

    FOR_EACH_POINTER (struct diagnostics, diagnostics, said)
        say_diagnostics(diagnostics);
    return sets;
}

GPtrArray *requests_plan_recording(const struct common_options *options,
                                   struct recording *recording, GError **error)
{
    g_autoptr(GPtrArray) said = g_ptr_array_new_with_free_func((GDestroyNotify)diagnostics_free);
    g_autoptr(GError) cause = NULL;
    g_autoptr(GPtrArray) sets =
        plan_quietly(options, recording->targets, recording->engine, said, &cause);

    if (recording_change_engine(recording, cause))
        return requests_plan_recording(options, recording, error);
    FOR_EACH_POINTER (struct diagnostics, diagnostics, said) {
        event_stream_keep_messages(recording->stream, diagnostics);
        say_diagnostics(diagnostics);
    }
    if (cause) {
        name_searched_target(recording->targets,
                             &g_array_index(options->requests, struct request, said->len - 1),
                             &cause);
        error_pass(error, &cause);
    }
    return g_steal_pointer(&sets);
}

struct event_set *request_plan_recording(const struct request *request, struct plan_options options,
                                         struct recording *recording, GError **error)
{
    g_autoptr(GArray) requests = g_array_append_vals(ARRAY_OF(struct request), request, 1);
    g_autoptr(GPtrArray) sets = requests_plan_recording(
        &(struct common_options){.requests = requests, .plan = options}, recording, error);

    return sets ? g_ptr_array_steal_index(sets, 0) : NULL;
}
