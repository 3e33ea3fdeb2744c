/* What the hits of one site, or of one existing event, mean. It is their owner in the engine. */
#pragma once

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
    const char *function; /* or NULL */
    struct subscription subscription;
    const struct condition *condition; /* or NULL */
    bool is_uprobe, is_kprobe, is_return;
    bool outlives_task; /* fires once a task's own perf events are gone */

    /* Of a return that has parameters. Its last field, like its entry's, is the frame's address. */
    const struct binding *entry;
    const GArray *captures; /* struct capture, some of them from the entry */
};
