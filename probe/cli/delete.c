/* --del */
#include "actions.h"

/* The sites of each matching event, in the kernel's order. */
static GPtrArray *matching_events(GPtrArray *sites, const struct filter *filter)
{
    GPtrArray *events = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GHashTable) by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    FOR_EACH_POINTER (struct probe_site, site, sites) {
        /* A recording removes its own probes. */
        if (is_run_name(site->group) || !filter_matches_event(filter, site->group, site->name))
            continue;
        g_autofree char *name = g_strconcat(site->group, ":", site->name, NULL);
        GPtrArray *event = g_hash_table_lookup(by_name, name);
        if (!event) {
            g_ptr_array_add(events, event = g_ptr_array_new());
            g_hash_table_insert(by_name, g_steal_pointer(&name), event);
        }
        g_ptr_array_add(event, site);
    }
    return events;
}

static void announce(const struct probe_site *site, const struct probe_options *options)
{
    g_autofree char *name = g_strconcat(site->group, ":", site->name, NULL);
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
    g_autoptr(GPtrArray) sites = probe_sites_read(tracefs, error);
    if (!sites)
        return false;
    g_autoptr(GPtrArray) events = matching_events(sites, filter);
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
