#include "engine/event_set.h"

static char *group_name(const struct spec *spec, const struct site *site)
{
    if (spec->group)
        return g_strdup(spec->group);
    if (site->tracepoint)
        return g_strdup(site->tracepoint->system);
    if (!target_is_program(site->target))
        return g_strdup("probe");
    /* As in perf, "libc.so.6" gives probe_libc. */
    g_autofree char *file = g_path_get_basename(site_home(site)->path);
    file[strspn(file, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_")] = '\0';
    g_autofree char *wish = site->marker.name ? g_strconcat("sdt_", site->marker.provider, NULL)
                                              : g_strconcat("probe_", file, NULL);
    return identifier_from(wish, MOST_EVENT_NAME);
}

static char *event_name(const struct spec *spec, const struct site *site)
{
    const struct point *point = &spec->point;
    if (spec->event)
        return g_strdup(spec->event);
    bool has_line = point->kind == POINT_FUNCTION && point->detail == ON_LINE && point->number;
    g_autofree char *suffix = has_line ? g_strdup_printf("_L%" PRIu64, point->number)
                                       : g_strdup(site->is_return ? "__return" : "");
    g_autofree char *stem = site->tracepoint
                                ? g_strdup(site->function)
                                : identifier_from(site->function, MOST_EVENT_NAME - strlen(suffix));
    return g_strconcat(stem, suffix, NULL);
}

static struct probe_event *new_event(const struct spec *spec, const struct site *site)
{
    struct probe_event *event = g_new(struct probe_event, 1);
    *event = (struct probe_event){.group = group_name(spec, site),
                                  .name = event_name(spec, site),
                                  .function = site->function,
                                  .sites = g_ptr_array_new()};
    return event;
}

static void free_event(void *data)
{
    struct probe_event *event = data;
    g_free(event->group);
    g_free(event->name);
    g_ptr_array_unref(event->sites);
    g_free(event);
}

const GArray *event_captures(const struct probe_event *event)
{
    return ((const struct site *)event->sites->pdata[0])->captures;
}

char *event_full_name(const struct probe_event *event)
{
    return g_strconcat(event->group, ":", event->name, NULL);
}

static int compare_names(const struct probe_event *first, const struct probe_event *second)
{
    return strcmp(first->group, second->group) ?: strcmp(first->name, second->name);
}

/* If several events want one name, the one with the most captures keeps it. */
static int compare_events(const void *a, const void *b)
{
    const struct probe_event *first = *(struct probe_event *const *)a,
                             *second = *(struct probe_event *const *)b;
    return compare_names(first, second)
               ?: COMPARE(event_captures(second)->len, event_captures(first)->len);
}

struct event_set *event_set_new(struct plan *plan, site_layout *layout_of, const void *data)
{
    g_autoptr(GHashTable) by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    GPtrArray *events = g_ptr_array_new_with_free_func(free_event);

    FOR_EACH (struct site, site, plan->sites) {
        g_autofree char *layout = layout_of(site, data);
        g_autofree char *key =
            g_strjoin(" ", plan->spec->event ?: site->function, site->marker.provider ?: "",
                      site_home(site)->path ?: "", layout, NULL);
        struct probe_event *event = g_hash_table_lookup(by_key, key);
        if (!event) {
            event = new_event(plan->spec, site);
            g_hash_table_insert(by_key, g_steal_pointer(&key), event);
            g_ptr_array_add(events, event);
        }
        g_ptr_array_add(event->sites, site);
    }
    g_ptr_array_sort(events, compare_events);
    for (unsigned i = 1; i < events->len; i++) {
        struct probe_event *event = events->pdata[i];
        event->is_sibling = compare_names(events->pdata[i - 1], event) == 0;
    }
    struct event_set *set = g_new(struct event_set, 1);
    *set = (struct event_set){.plan = plan, .events = events};
    return set;
}

void event_set_free(struct event_set *set)
{
    g_ptr_array_unref(set->events);
    plan_free(set->plan);
    g_free(set);
}
