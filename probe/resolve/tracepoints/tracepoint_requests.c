#include "tracepoint_requests.h"

#include "../capture/arguments.h"

/* Detects $vars, $params and $argN, which are not expressions. */
static bool has_fetch_of_variables(const GPtrArray *arguments)
{
    for (unsigned i = 0; arguments && i < arguments->len; i++) {
        if (!((const struct argument *)arguments->pdata[i])->syntax)
            return true;
    }
    return false;
}

static bool needs_variables(const struct plan_request *request)
{
    g_autoptr(GPtrArray) names = variables_named_by(request);

    FOR_EACH_POINTER (const char, name, names) {
        if (*name != '$')
            return true;
    }
    return takes_default_fields(request) || has_fetch_of_variables(request->spec->arguments) ||
           has_fetch_of_variables(request->options.extras);
}

static bool fail_without_tracepoints(const struct plan_request *request, GError **error)
{
    const struct capabilities *capabilities = request->capabilities;
    const char *point = request->spec->point_text;

    if (!capabilities->is_recording)
        return FAIL_WITH_HINT(error, ERROR_NEEDS_TRACE, "'cprobe trace' can record it.",
                              "%s names a tracepoint, so there is no probe to add.", point);
    g_autofree char *hint = g_strjoin(" ", "-e records a tracepoint's fields with any engine.",
                                      capabilities->why_no_programs, NULL);
    return FAIL_WITH_HINT(error, ERROR_NEEDS_BPF, hint, "%s needs the BPF engine.", point);
}

GArray *tracepoint_candidates(struct targets *targets, const struct plan_request *request,
                              GError **error)
{
    struct tracepoint_query query = {.targets = targets,
                                     .catalog = request->capabilities->tracepoints,
                                     .spec = request->spec,
                                     .needs_variables = needs_variables(request)};

    if (query.catalog)
        return tracepoint_sites(&query, error);
    fail_without_tracepoints(request, error);
    return NULL;
}

void suggest_tracepoint(const struct plan_request *request, GError **error)
{
    const struct tracepoint_catalog *catalog = request->capabilities->tracepoints;
    const struct point *point = &request->spec->point;

    if (!catalog || point->kind != POINT_FUNCTION || point->is_glob ||
        request->target.kind != BINARY_KERNEL)
        return;
    g_autofree char *glob = g_strconcat("*:", point->name, NULL);
    g_autoptr(GPtrArray) events = catalog->matching(catalog, glob);
    if (!events->len)
        return;
    g_autofree char *hint =
        g_strdup_printf("Did you mean the tracepoint %s?", (const char *)events->pdata[0]);
    error_set_hint(error, hint);
}
