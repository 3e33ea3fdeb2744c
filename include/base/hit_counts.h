/*
 * Counts of the hits and calls that gave no event, or an event without the values from its entry.
 */
#pragma once

#include <stdint.h>

/* The hits of the `span` command that did not become a closed span. */
struct span_counts {
    uint64_t open;     /* The span never closed. */
    uint64_t unopened; /* A closing hit found no open span. */
    uint64_t reopened; /* An opening hit replaced an open span with the same key. */
    uint64_t dropped;  /* The table was full. */
    uint64_t keyless;  /* The key could not be read. */
};

struct hit_counts {
    uint64_t rejected;  /* The condition was false. */
    uint64_t undecided; /* The condition could not be evaluated. */
    uint64_t unwound;   /* The call is known to have ended, and no return was seen. */
    uint64_t open;      /* The call had not returned when the recording ended. */
    /*
     * The table of open calls was full. An unsaved call's event lacks values, and a dropped call
     * has no event.
     */
    uint64_t unsaved, dropped;
    struct span_counts spans;
};

static inline void hit_counts_add(struct hit_counts *sum, const struct hit_counts *more)
{
    sum->rejected += more->rejected;
    sum->undecided += more->undecided;
    sum->unwound += more->unwound;
    sum->open += more->open;
    sum->unsaved += more->unsaved;
    sum->dropped += more->dropped;
    sum->spans.open += more->spans.open;
    sum->spans.unopened += more->spans.unopened;
    sum->spans.reopened += more->spans.reopened;
    sum->spans.dropped += more->spans.dropped;
    sum->spans.keyless += more->spans.keyless;
}
