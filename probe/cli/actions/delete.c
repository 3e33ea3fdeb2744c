/* Implements --del, which deletes probes. */
#include "actions.h"
#include "engine/added_probes.h"

static void announce(const struct listed_probe *probe, const struct probe_options *options)
{
    g_autofree char *name = g_strconcat(probe->group, ":", probe->name, NULL);
    say("%s event: %s", options->dry_run ? "Would remove" : "Removed", name);
    if (options->common.json) {
        json_object *object = json_object_new_object();
        json_put(object, "event", json_text(name));
        json_put(object, "removed", json_object_new_boolean(!options->dry_run));
        print_json(object);
    }
}

bool delete_probes(struct probe_options *options, struct targets *targets, GError **error)
{
    g_autoptr(Filter) filter = subjects_filter(options, "", error);
    g_autoptr(Tracefs) tracefs = filter ? tracefs_open(error) : NULL;
    if (!tracefs)
        return false;
    AUTO_CLOSE int lock = probes_lock(tracefs);
    g_autoptr(GPtrArray) probes = listed_probes_read(tracefs, error);
    if (!probes)
        return false;
    g_autoptr(GPtrArray) events = deletable_events(probes, filter);
    bool is_done = true;

    if (!events->len)
        return FAIL(error, ERROR_NOT_FOUND, "\"%s\" does not hit any event.",
                    (char *)options->subjects->pdata[0]);
    FOR_EACH_POINTER (GPtrArray, event, events) {
        g_autoptr(GError) failure = NULL;
        if (options->dry_run || probe_delete(tracefs, event, &failure)) {
            announce(event->pdata[0], options);
        } else {
            report(failure);
            is_done = false;
        }
    }
    return is_done;
}
