/* A plan's sites as named events. */
#pragma once

#include "resolve/plan.h"
#include "tracefs/tracefs.h"

/* Sites whose captures have the same names and types. */
struct probe_event {
    char *group, *name;
    const char *function;
    bool is_sibling;  /* it shares its wished-for name with an earlier event of the set */
    GPtrArray *sites; /* const struct site, which the plan owns; never empty */
};

typedef struct event_set {
    struct plan *plan;
    GPtrArray *events; /* struct probe_event, by name, and then those that capture most first */
} EventSet;

/* Text that is equal for sites that can share an event, for the caller to free. */
typedef char *site_layout(const struct site *site, const void *data);

/* It takes the plan. */
struct event_set *event_set_new(struct plan *plan, site_layout *layout_of, const void *data);
void event_set_free(struct event_set *set);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EventSet, event_set_free)

/* Those (struct capture) of its first site. */
const GArray *event_captures(const struct probe_event *event);
/* "GROUP:NAME", for the caller to free. */
char *event_full_name(const struct probe_event *event);

enum name_clash { CLASH_IS_ERROR, CLASH_ADDS_SUFFIX };

/* Makes the events' names unique among the sets, and in `tracefs` unless that is NULL. */
bool event_sets_settle_names(GPtrArray *sets, const struct tracefs *tracefs, enum name_clash clash,
                             GError **error);
