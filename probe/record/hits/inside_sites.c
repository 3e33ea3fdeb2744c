/* Adds the edges of --inside to a recorder's sites. */
#include "recorder_private.h"

static bool check_can_be_inside(const struct recorder *recorder, GError **error)
{
    const struct inside_plan *plan = recorder->recording->inside;

    return plan->has_owner[CALL_OF_THREAD] || plan->has_owner[CALL_OF_GOROUTINE] ||
           recorder->restricts_kernel_probes ||
           FAIL_WITH_HINT(error, ERROR_FAILED,
                          "For a program's function of that name, put -x FILE before --inside.",
                          "--inside %s names a kernel function, and no code of a program runs "
                          "during its calls.",
                          plan->names);
}

bool recorder_add_call_edges(struct recorder *recorder, GError **error)
{
    const struct inside_plan *plan = recorder->recording->inside;
    if (!plan)
        return true;
    if (!check_can_be_inside(recorder, error))
        return false;
    g_autofree char *name = g_strconcat("--inside ", plan->names, NULL);
    struct binding binding = {.role = ROLE_CALL_EDGE, .name = g_intern_string(name)};
    struct watch watch = recorder_keep_binding(recorder, &binding);

    /* Without the edges, no other probe would deliver anything. */
    for (unsigned group = 1; group < watch.group; group++)
        recorder_note_need(recorder, recorder->group_names->pdata[group], binding.name);
    watch.inside = plan;
    FOR_EACH (const struct call_edge, edge, plan->edges) {
        struct waiting_site waiting = {.site = edge->site, .watch = watch};
        waiting.watch.edge = edge;
        g_array_ref(edge->site.captures);
        image_pin(edge->site.target->image);
        g_array_append_val(recorder->sites, waiting);
    }
    return true;
}
