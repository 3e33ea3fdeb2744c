/* Gives events names that tracefs accepts and that no other event has. */
#include "engine/event_set.h"

#include "tracefs/probes.h"

struct namer {
    const struct tracefs *tracefs;
    GHashTable *taken;       /* "GROUP/NAME" */
    GHashTable *last_suffix; /* Maps "GROUP/NAME" to the last suffix that was tried. */
};

static bool claim(struct namer *namer, const char *group, const char *name)
{
    return g_hash_table_add(namer->taken, g_strconcat(group, "/", name, NULL)) &&
           !(namer->tracefs && event_exists(namer->tracefs, group, name));
}

static void add_suffix(struct namer *namer, struct probe_event *event)
{
    g_autofree char *stem = g_steal_pointer(&event->name);
    char *key = g_strconcat(event->group, "/", stem, NULL);
    size_t number = GPOINTER_TO_SIZE(g_hash_table_lookup(namer->last_suffix, key));
    do {
        g_autofree char *suffix = g_strdup_printf("_%zu", ++number);
        g_free(event->name);
        event->name =
            g_strdup_printf("%.*s%s", (int)(MOST_EVENT_NAME - strlen(suffix)), stem, suffix);
    } while (!claim(namer, event->group, event->name));
    g_hash_table_insert(namer->last_suffix, key, KEY(number));
}

bool event_sets_settle_names(GPtrArray *sets, const struct tracefs *tracefs, enum name_clash clash,
                             GError **error)
{
    g_autoptr(GHashTable) taken = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) last_suffix =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) displaced = g_ptr_array_new();
    struct namer namer = {.tracefs = tracefs, .taken = taken, .last_suffix = last_suffix};

    /* Suffixes are added last, so that one never takes the name of a function called f_1. */
    FOR_EACH_POINTER (struct event_set, set, sets) {
        FOR_EACH_POINTER (struct probe_event, event, set->events) {
            if (!event->is_sibling && claim(&namer, event->group, event->name))
                continue;
            if (!event->is_sibling && clash == CLASH_IS_ERROR)
                return FAIL(error, ERROR_FAILED,
                            "Error: event \"%s\" already exists. Remove it with -d, name the new "
                            "one (NAME=...), or force a suffix with -f.",
                            event->name);
            g_ptr_array_add(displaced, event);
        }
    }
    FOR_EACH_POINTER (struct probe_event, event, displaced)
        add_suffix(&namer, event);
    return true;
}
