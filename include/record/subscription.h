/* The options for recording an event, other than its fields. */
#pragma once

#include "kernel/sampler.h"
#include "stream/event_site.h"

enum { DEFAULT_STACK_DEPTH = 127, MOST_STACK_BYTES = 65528 };

/* The stack options as the user gave them. */
struct stack_request {
    enum stack_mode mode;
    unsigned depth, bytes; /* 0 if not given */
};

struct call_edge;
struct object_probe;
struct span_end;
struct wait_probe;

/* A zeroed subscription has no stack. */
struct subscription {
    enum stack_mode stack_mode;
    unsigned stack_depth, stack_bytes;
    /* For a uprobe: frames get their names later, because the lookups would slow the run. */
    bool defers_names;
    bool skips_repair;        /* Its stack need not be repaired for other pending return probes. */
    bool is_everywhere;       /* A kernel event is recorded in every task, not just the workload. */
    bool rejects_other_tasks; /* The hits of those other tasks are marked `is_rejected`. */
    bool has_process_keys;    /* A kernel event gets its task's address space, as a uprobe does. */
    bool ignores_inside;      /* Its hits also count outside the calls of --inside. */
    bool
        rejects_outside; /* Its hits outside those calls are delivered, and marked `is_rejected`. */
    /*
     * The kernel may count its hits, keyed by the plans' extras. With `has_amount`, the last extra
     * is summed instead.
     */
    bool is_tallied, has_amount;
    /* A kernel event is recorded in interrupts and kernel threads too. This needs BPF. */
    bool includes_kernels_work;
    const struct span_end *span; /* the end of a span that its hits are; or NULL */
    bool only_serves;            /* Its hits only serve to make other events, so it needs none. */
    /* The site may belong to one of these. */
    const struct call_edge *edge;
    const struct wait_probe *wait;
    const struct object_probe *object;
    /*
     * Hits that go straight into the stream get a site like this one, with their own names. If it
     * is NULL, the hits are for probe/record itself, which finds `tag` through tag_of_hit().
     */
    const struct event_site *site;
    const void *tag;
};

/* An event's own request overrides the command's, and a depth alone implies a stack. */
struct subscription subscription_for(struct stack_request own, struct stack_request global);
