/* A recording whose events are allocations and frees. */
#pragma once

#include "analyze/leaks.h"
#include "record/recorder.h"

enum leak_role { LEAK_ALLOCATES, LEAK_FREES };

/* One --alloc or --free. */
struct leak_source {
    enum leak_role role;
    const char *text;
    struct target_request target;
    /* The caller sets one of these, once the sources are sorted. */
    GPtrArray *existing; /* const struct existing_event */
    const struct event_set *planned;
};

/* Puts the struct leak_sources in the order in which their probes must be set. */
void leak_sources_sort(GArray *sources);

struct leak_options {
    const char *key_field, *size_field;
    bool is_size_required; /* if not, and some allocation has none, only objects are counted */
    struct stack_request stack;
    struct plan_options plan;    /* for the workload's own allocators */
    const GPtrArray *more_files; /* const char *: where else those may be */
    uint64_t most_events;        /* 0 for no limit */
};

struct leak_report {
    const GPtrArray *groups;   /* struct leak_group, largest first */
    const GPtrArray *replaced; /* likewise, as from leaks_replaced() */
    bool has_sizes, has_kernel_objects;
    bool lacks_allocator;   /* one was loaded that has no probes */
    uint64_t ended_by_exec; /* objects that are left out, since an exec replaced their memory */
    uint64_t doubts;        /* events that were lost, missed or unreadable */
};

/* Records, and then calls `show` once. No sources means the workload's C and C++ allocators. */
bool leak_search(struct recording *recording, const GArray *sources,
                 const struct leak_options *options,
                 void (*show)(void *state, const struct leak_report *report), void *state,
                 GError **error);
