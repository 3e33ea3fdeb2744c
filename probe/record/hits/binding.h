/* What the hits of one site, or of one existing event, mean. It is their owner in the engine. */
#pragma once

#include "engine/loads.h"
#include "record/subscription.h"
#include "resolve/site.h"

enum role {
    ROLE_EVENT,
    ROLE_PARAMETERS,     /* saves a function's parameters for its return */
    ROLE_RETURN_ADDRESS, /* saves what a return probe is about to replace */
    ROLE_SHARED_MEMORY,  /* tells that a new process has its parent's memory, as after vfork */
};

struct binding {
    enum role role;
    const char *name;
    struct event_site place;       /* what is known here of its site; the name is added later */
    const struct event_site *site; /* that its events have */
    /* What the overhead limit calls it, or NULL to go by `name`; and the number for that. */
    const char *group_name;
    unsigned group;
    struct subscription subscription;
    const struct expr *test; /* for event_meets(), unless the engine has applied it; or NULL */
    bool is_uprobe, is_kprobe, is_return;
    bool is_exit;        /* it stands for a return, from inside the function */
    bool loops_to_entry; /* so a second hit in one frame need not be another call */
    bool is_needed;      /* of an entry: a return that does not find it has no event */
    bool has_goroutine;  /* as its very last field */
    bool has_symbols;    /* some field is, or has in it, a pointer to code */
    bool outlives_task;  /* fires once a task's own perf events are gone */

    struct load trap;  /* of each hit, if the recording wants its cost */
    unsigned moved_by; /* how far past its site the probe is */

    /* A site's captures (struct capture), if the last of them are so many counterparts. */
    const GArray *compared;
    unsigned counterpart_count;

    /* Of a return that has parameters. Its last field, like its entry's, is the frame's address. */
    const struct binding *entry;
    bool needs_entry; /* without one, the hit is another function's */
    const GArray
        *captures; /* struct capture, if some are from the entry or known here; else NULL */

    /* Of an existing event that the engine delivers as it is. It may be NULL. */
    const GPtrArray *shapes; /* const struct shape: more fields */
};
