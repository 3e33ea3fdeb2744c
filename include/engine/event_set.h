/* Groups the sites of a plan into named events. */
#pragma once

#include "resolve/plan.h"
#include "tracefs/tracefs.h"

/* Sites whose captures have the same names and types. */
struct probe_event {
    char *group, *name;
    const char *function;
    bool is_sibling;  /* An earlier event of the set asked for the same name. */
    GPtrArray *sites; /* const struct site, owned by the plan. It is never empty. */
};

typedef struct event_set {
    struct plan *plan;
    GPtrArray *events; /* struct probe_event, sorted by name and then by most captures. */
} EventSet;

/* Returns a string that is equal for sites that can share an event. The caller frees it. */
typedef char *site_layout(const struct site *site, const void *data);

/* The set takes ownership of the plan. */
struct event_set *event_set_new(struct plan *plan, site_layout *layout_of, const void *data);
void event_set_free(struct event_set *set);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EventSet, event_set_free)

/* Returns the struct captures of the event's first site. */
const GArray *event_captures(const struct probe_event *event);
/* Returns "GROUP:NAME", for the caller to free. */
char *event_full_name(const struct probe_event *event);

enum name_clash { CLASH_IS_ERROR, CLASH_ADDS_SUFFIX };

/* Makes the events' names unique among the sets, and in `tracefs` unless that is NULL. */
bool event_sets_settle_names(GPtrArray *sets, const struct tracefs *tracefs, enum name_clash clash,
                             GError **error);
