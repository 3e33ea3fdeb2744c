/* The state that the recorder's source files share. */
#pragma once

#include "../stacks/symbolizer.h"
#include "binding.h"
#include "record/recorder.h"

/* A site that has not been passed to the engine yet. It holds a reference to its captures. */
struct waiting_site {
    struct site site; /* first, for site_clear() */
    struct watch watch;
};

struct recorder {
    struct recording *recording;
    GArray *sites;                 /* struct waiting_site */
    struct symbolizer *symbolizer; /* owns the frames, which a sink may keep */
    struct arena *arena;           /* for bindings and their names */
    GPtrArray *group_names;        /* as in a struct metered_probes */
    GHashTable *groups;            /* their numbers, by those names */
    GArray *group_needs;           /* struct group_need */
    bool has_stacks, repairs_stacks;
    unsigned edge_group;          /* the group of the edges of --inside; or 0 */
    bool restricts_kernel_probes; /* to the calls of --inside */
    bool names_kernel_code;       /* in stacks, or in fields */
    bool names_other_tasks;       /* The hits and stacks of unrecorded tasks are shown too. */
    bool names_user_code;         /* in fields */

    const GPtrArray *extras;      /* as in the plans' options */
    struct extra_use *extra_uses; /* also from the plans' options */
    const struct condition *condition;
    const GError *condition_trouble; /* why the condition fits no event; or NULL */
    bool has_fitted_condition;
    const struct site *last_exit; /* the latest return with an entry, if that was an exit */
    const struct binding *last_entry;
};

/* Keeps a copy of the binding, and returns the watch that describes it to the engine. */
struct watch recorder_keep_binding(struct recorder *recorder, const struct binding *model);
/* Keeps a site for the engine. This also sets `has_goroutine` in the watch's binding. */
void recorder_keep_site(struct recorder *recorder, const struct site *site,
                        const struct watch *watch);
void recorder_warn_of_unfit_condition(struct recorder *recorder, const char *name);
/* Call it after all other sites have been added. It does nothing without --inside. */
bool recorder_add_call_edges(struct recorder *recorder, const struct run_options *options,
                             GError **error);
/* Gives the engine all the sites, each at its cheapest address. */
bool recorder_hand_over_sites(struct recorder *recorder, const struct run_options *options,
                              GError **error);
