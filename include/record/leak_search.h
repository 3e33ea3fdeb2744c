/* A recording whose events are allocations and frees, or the gets and puts of references. */
#pragma once

#include "record/recorder.h"

/* One --alloc, --free, --get or --put. */
struct leak_source {
    enum site_role role;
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
    bool is_size_required;  /* If false, and an allocation has no size, only objects are counted. */
    bool counts_references; /* Some sources are gets and puts. */
    int64_t period;         /* the microseconds of --interval; or 0 */
    struct stack_request stack;
    struct plan_options plan;    /* for the workload's own allocators */
    const GPtrArray *more_files; /* const char *: more files that may have allocators */
};

/* With no sources, it records the workload's C and C++ allocators. The recording must be open. */
bool record_leaks(struct recording *recording, const GArray *sources,
                  const struct leak_options *options, GError **error);
