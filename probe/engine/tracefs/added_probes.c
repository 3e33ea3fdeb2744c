#include "engine/added_probes.h"

GPtrArray *deletable_events(const GPtrArray *probes, const struct filter *filter)
{
    GPtrArray *events = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GHashTable) by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    FOR_EACH_POINTER (struct listed_probe, probe, probes) {
        /* A recording removes its own probes. */
        if (is_run_name(probe->group) || !filter_matches_event(filter, probe->group, probe->name))
            continue;
        g_autofree char *name = g_strconcat(probe->group, ":", probe->name, NULL);
        GPtrArray *event = g_hash_table_lookup(by_name, name);
        if (!event) {
            event = g_ptr_array_new();
            g_ptr_array_add(events, event);
            g_hash_table_insert(by_name, g_steal_pointer(&name), event);
        }
        g_ptr_array_add(event, probe);
    }
    return events;
}

struct probe_origin listed_probe_origin(struct targets *targets, const struct listed_probe *probe)
{
    struct existing_probe existing = {.offset = probe->offset,
                                      .is_return = probe->is_return,
                                      .event = probe->name,
                                      .text = probe->address_text};
    if (probe->kind == PROBE_USER) {
        existing.target = (struct target_request){.kind = BINARY_PROGRAM, .name = probe->base};
    } else {
        existing.target = (struct target_request){
            .kind = probe->module ? BINARY_MODULE : BINARY_KERNEL, .name = probe->module};
        existing.symbol = probe->base;
    }
    return probe_origin_of(targets, &existing);
}
