/* What is wanted of an event besides its fields. */
#pragma once

#include "kernel/sampler.h"
#include "stream/event_site.h"

enum { DEFAULT_STACK_DEPTH = 127, MOST_STACK_BYTES = 65528 };

/* As the user gave it. */
struct stack_request {
    enum stack_mode mode;
    unsigned depth, bytes; /* 0 if not given */
};

/* Zero is a subscription with no stack. */
struct subscription {
    enum stack_mode stack_mode;
    unsigned stack_depth, stack_bytes;
    /* For a uprobe: its frames only tell code apart, as looking up names would hold up the run. */
    bool defers_names;
    bool skips_mending; /* its stack does not matter while another return probe is pending */
    bool is_everywhere; /* a kernel event is taken in every task, whatever the workload */
    /* Its hits may come as tallies, by the plans' extras: all are keys, but the last may be an
     * amount. */
    bool is_tallied, has_amount;
    /*
     * Hits that go straight into the stream get a site like this one, with their own names. If it
     * is NULL, the hits are for probe/record itself, which finds `tag` through tag_of_hit().
     */
    const struct event_site *site;
    const void *tag;
};

/* An event's own request overrides the command's, and a depth alone implies a stack. */
struct subscription subscription_for(struct stack_request own, struct stack_request global);
