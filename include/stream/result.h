/* What a recording has to say besides its events: what it lost, and what it cost. */
#pragma once

#include "base/hit_counts.h"
#include "kernel/exit_watch.h"

/* What became of the hits of one event, or of one function of `calls`. */
struct event_account {
    const char *name; /* NULL for probes that only serve the others */
    uint64_t events;
    struct hit_counts counts;
    bool is_in_kernel, has_tail_calls;
    bool is_filtered_unseen; /* The kernel drops the hits that fail the condition, uncounted. */
    bool was_hit;            /* The overhead meter has seen its probes fire, in whatever task. */
};

struct recording_result {
    int status; /* the command's exit status */
    uint64_t lost, missed;
    uint64_t lost_notes;    /* records of tasks that started, were renamed or mapped code */
    uint64_t resumed_calls; /* They were shown as unwound, and returned later. */
    uint64_t early_births;  /* as in a struct sampler_options */
    uint64_t skipped;       /* the older events that --last has discarded */
    /* Nanoseconds of CPU time: the probes' as estimated, and that of the tasks that they hit. */
    uint64_t probe_time, task_time;
    GArray *accounts;        /* struct event_account, by group; or NULL */
    GArray *killed;          /* struct killed_process; or NULL */
    bool shows_events_apart; /* The user looks for each event by its name. */
    bool is_narrowed;        /* Only some of the machine's tasks were recorded. */
    bool is_cut_short;       /* The consumer wanted no more, so the last hits were not read. */
    bool is_truncated;       /* A saved recording ends before its run did. */

    bool lacks_allocator; /* `leaks` saw an allocator being loaded that has no probes. */

    /* These are for `lines`. */
    uint64_t rejected_calls;
    uint64_t unheld_lines; /* Their calls were too long to hold until --where could decide. */
    bool has_condition, has_optimized_code;
};

static inline struct hit_counts result_total_counts(const struct recording_result *result)
{
    struct hit_counts total = {0};

    for (unsigned i = 0; result->accounts && i < result->accounts->len; i++)
        hit_counts_add(&total, &g_array_index(result->accounts, struct event_account, i).counts);
    return total;
}

/* The calls and spans that were lost because the table that pairs hits was full. */
static inline uint64_t result_dropped_events(const struct recording_result *result)
{
    struct hit_counts total = result_total_counts(result);
    return total.dropped + total.spans.dropped;
}

/* Probes have been removed, because they took too much of their tasks' CPU time. */
struct throttling {
    GPtrArray *names;    /* const char *, which last: the costliest first */
    double share, limit; /* from 0 to 1 */
    bool leaves_none;
    /* When the kernel removed other probes along with them, and when those were back; or 0. */
    uint64_t pause_start, pause_end;
};
