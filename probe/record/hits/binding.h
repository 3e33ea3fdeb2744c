/*
 * A binding describes how to handle the hits of one site, or of one existing event. The engine
 * returns it as the `owner` of each hit.
 */
#pragma once

#include "engine/loads.h"
#include "record/subscription.h"
#include "resolve/site.h"

enum role {
    ROLE_EVENT,
    ROLE_PARAMETERS,     /* saves a function's parameters for its return */
    ROLE_RETURN_ADDRESS, /* saves what a return probe is about to replace */
    ROLE_SHARED_MEMORY,  /* reports that a new process shares its parent's memory, as after vfork */
    ROLE_CALL_EDGE,      /* begins or ends a call for --inside */
};

struct binding {
    enum role role;
    const char *name;
    struct event_site place;       /* the known parts of its site; the name is added later */
    const struct event_site *site; /* the site of its events */
    /* Its group for the overhead limit: the name (NULL to use `name`) and the number. */
    const char *group_name;
    unsigned group;
    struct subscription subscription;
    const struct expr *test; /* for event_meets(), unless the engine has applied it; or NULL */
    bool is_uprobe, is_kprobe, is_return;
    bool is_sample;      /* Its hits interrupt any instruction. */
    bool follows_access; /* Its hits come just after the instruction that they are about. */
    bool is_system_call; /* Its hits are always in the task that made the call. */
    bool is_exit;        /* The probe is on an exit instruction, and reports a return. */
    bool loops_to_entry; /* A second hit in one frame may be a loop, not a new call. */
    bool is_needed;      /* for an entry: a return that cannot find it is dropped */
    bool has_goroutine;  /* The last field identifies the goroutine. */
    bool has_symbols;    /* Some field is or contains a pointer to code. */
    bool outlives_task;  /* It fires after the task's own perf events are closed. */

    struct load trap;  /* the load of one hit, if the recording needs its cost */
    unsigned moved_by; /* the probe's distance in bytes past its site */

    const struct site *named_site; /* the site, if one of its captures is $function; or NULL */

    /* The site's captures (struct capture), if the last `counterpart_count` are counterparts. */
    const GArray *compared;
    unsigned counterpart_count;

    /* Set for a return with parameters. Its last field, like the entry's, is the frame address. */
    const struct binding *entry;
    bool needs_entry; /* A hit with no saved entry belongs to another function. */
    const GArray
        *captures; /* struct capture, if some are from the entry or known here; else NULL */

    /* This is for an existing event that the engine delivers unchanged. It may be NULL. */
    const GPtrArray *shapes; /* const struct shape: the fields to compute */
};
