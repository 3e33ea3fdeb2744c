/* Adds the edges of --inside, or of the function of `slow`, to a recorder's sites. */
#include "recorder_private.h"

static bool check_can_be_inside(const struct recorder *recorder, GError **error)
{
    const struct inside_plan *plan = recorder->recording->inside;

    return !inside_is_only_in_kernel(plan) || recorder->restricts_kernel_probes ||
           FAIL_WITH_HINT(error, ERROR_FAILED,
                          "For a program's function of that name, put -x FILE before --inside.",
                          "--inside %s names a kernel function, and no code of a program runs "
                          "during its calls.",
                          plan->names);
}

/*
 * A call that is unwound leaves the calls below it open, and the hits that would show their end are
 * outside. So a landing reports it, or else the next entry does. Go lands on the system stack,
 * where a hit does not name the goroutine.
 */
static bool shows_that_calls_ended(const struct call_edge *edge)
{
    return edge->kind == EDGE_ENTRY ||
           (edge->kind == EDGE_LANDING && edge->owner == CALL_OF_THREAD);
}

bool recorder_add_call_edges(struct recorder *recorder, const struct run_options *options,
                             GError **error)
{
    const struct inside_plan *plan = recorder->recording->inside;
    if (!plan)
        return true;
    if (!check_can_be_inside(recorder, error))
        return false;
    if (recorder->recording->call_values) {
        FOR_EACH (const struct call_edge, edge, plan->edges)
            recorder_add_site(recorder, &edge->site,
                              &(struct subscription){.edge = edge, .tag = edge});
        return true;
    }
    g_autofree char *name = g_strconcat("--inside ", plan->names, NULL);

    FOR_EACH (const struct call_edge, edge, plan->edges) {
        struct binding binding = {.role = ROLE_CALL_EDGE,
                                  .subscription = {.edge = edge},
                                  .name = g_intern_string(name),
                                  .is_uprobe = edge->owner != CALL_IN_KERNEL};
        struct watch watch = recorder_keep_binding(recorder, &binding);

        /* A kernel call is never unwound, and one in an interrupt says nothing about the task's. */
        watch.reports_edge =
            options->calls_ended && binding.is_uprobe && shows_that_calls_ended(edge);
        recorder_keep_site(recorder, &edge->site, &watch);
        recorder->edge_group = watch.group;
    }
    /* Without the edges, no other probe would deliver anything. */
    for (unsigned group = 1; group < recorder->edge_group; group++)
        recorder_note_need(recorder, recorder->group_names->pdata[group], name);
    return true;
}
