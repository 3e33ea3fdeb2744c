/*
 * What the programs and cprobe share.
 *
 * A record is put together in scratch memory, and copied to the ring. It has a header, the site's
 * inputs of fixed size, what was saved at the entry, and then its texts and stacks, packed.
 */
#pragma once

#include "engine/hit_counts.h"
#include "engine/loads.h"

/* The one value of MAP_CONTROL. The tables of globs follow it. */
struct control {
    uint32_t is_on;            /* so that all probes start and stop at one moment */
    uint32_t wants_wakeup;     /* cprobe is waiting, and should be woken if the ring fills up */
    uint32_t period;           /* of the tallies */
    uint32_t lost, lost_shown; /* records that found no room; and those of them that are events */
    uint64_t missed;           /* returns that lie too deep for the kernel to follow */
    uint64_t tally_rows;
    uint64_t untallied, unfollowed_tasks;
    struct recent_processes recent;
};

/* Reading the clock twice costs as much as a cheap handler, so only one hit in this many is timed.
 */
enum { HITS_PER_TIMING = 16 };

/* The ways in which a return after a tail call can be paired wrongly. See return_hazards.h. */
enum return_hazard {
    /* A forked child has no span for its parent's call, so its return is dropped. */
    HAZARD_FORK,
    /* An unwound call leaves its span open, and the same call instruction calls another function.
     */
    HAZARD_STALE_SPAN,
    HAZARD_COUNT
};

/* A value of MAP_LOADS, by a probe's number. */
struct hook_load {
    uint64_t hits, timed_nanoseconds; /* of all the probes at an address, in the first of them */
    struct hit_counts counts;
    uint64_t hazards[HAZARD_COUNT];
};

struct record_header {
    uint32_t probe, cpu;
    uint64_t time;
    uint32_t tid, pid;
    uint32_t lost, lost_shown; /* as the control had them just before */
};

enum input_state { INPUT_UNREAD, INPUT_WHOLE, INPUT_CUT };

/* Each input that can fail begins with one. `offset` counts from the start of its stage. */
struct input_head {
    uint16_t state, length;
    uint32_t offset;
};

/* The other kinds of span are numbered from 1, one for each probe that saves a call's entry. */
enum { SPAN_OF_GATE = 0 };

/* A key of MAP_SPANS. See emit_spans.h. */
struct span_key {
    uint64_t words[2];
    uint32_t owner, kind;
};

struct dispatch_key {
    uint64_t address; /* in the kernel, or the offset in a file */
    uint64_t program;
};

struct dispatch_value {
    uint32_t block, first_probe;
};

/* What a gate keeps for a task. */
struct gate_state {
    uint64_t frame; /* of the latest return that was delivered */
    uint64_t is_after_error;
    uint64_t open_roots;
};

#define NO_BUCKET INT32_MIN

/* The keys follow: for each a word that says whether it was read, and a number or a padded text. */
struct tally_key {
    uint32_t probe, period;
    int64_t bucket;
};

/* A tally's `sum` can overflow, so `sum_high` adds up each amount without this many low bits. */
enum { TALLY_LOW_BITS = 32 };

struct tally_value {
    uint64_t count, sum, sum_high, least, most;
};

enum {
    PAGE_BYTES = 4096,
    MOST_FIXED_BYTES = 30000, /* an instruction's offset has 16 bits */
    MOST_TALLY_KEY_BYTES = 512,
    MOST_TEMPORARIES = 200,
    MOST_CHAIN = 127,
    NAME_BYTES = 256,
};

/* The part of the scratch memory that comes before the record. */
struct workspace {
    char path[PAGE_BYTES + NAME_BYTES];
    char subject[PAGE_BYTES + sizeof(uint64_t)]; /* of a comparison; or a tally's key */
    uint64_t temporaries[MOST_TEMPORARIES];
    char comm[16];
    struct span_key span_key;
    struct tally_value first_tally;
    uint64_t function;      /* the run-time address of a user function that has returned */
    uint64_t first_probe;   /* at this address */
    uint64_t counted_probe; /* a key of MAP_LOADS */
    uint64_t cursor;        /* how much of the record is filled */
    uint64_t start_time;    /* of the handler, if this hit is timed; else 0 */
    uint64_t is_busy;
};
