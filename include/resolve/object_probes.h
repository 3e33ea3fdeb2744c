/* The probes of `follow` and `watch`, which both keep track of objects by their addresses. */
#pragma once

#include "resolve/plan.h"

enum object_step {
    /* For `follow`, an object is an open span whose key is its address. */
    OBJECT_CHOSEN, /* The hit opens the span if it meets the site's test. */
    OBJECT_PASSED,
    OBJECT_COPIED, /* The hit opens a span for a copy, if that of the original is open. */
    OBJECT_ENDS,   /* The hit closes the span if it meets the site's test. */
    OBJECT_REUSED, /* The address has been given out again, so the object's end went unseen. */

    /* For `watch`, an object is in a slot. Only a trap is delivered. */
    WATCH_BEGINS,
    WATCH_TRAPS,
    WATCH_ENDS,        /* for the object at this address, or in the struct at this address */
    WATCH_ENDS_FRAMES, /* for the thread's locals whose frames are not above this address */
    WATCH_ENDS_ALL,
};

/* Each site's captures begin with these. One that its step lacks is unread. */
enum object_field {
    OBJECT_FIELD_ADDRESS,
    /*
     * For a copy, the original. For a parameter, the one before it that has the same type. For a
     * watch, the struct or the frame that holds the object.
     */
    OBJECT_FIELD_OTHER,
    OBJECT_FIELD_BIAS,       /* a program's run-time addresses less its link addresses */
    OBJECT_FIELD_IS_MOVABLE, /* whether the object is on a goroutine's stack */
    OBJECT_FIELD_REASON,
    OBJECT_FIELD_COUNT
};

/* There are four debug registers, and each covers up to a word. */
enum { DEBUG_REGISTERS = 4, MOST_WATCHED_BYTES = DEBUG_REGISTERS * sizeof(uint64_t) };

/* Frames are aligned, so this bit marks a watch's OBJECT_FIELD_OTHER as a frame's address. */
enum { FRAME_HOLDER_BIT = 1 };

/* What a step has found out about its object. CONTEXT_OBJECT is the address of this. */
struct object_block {
    uint64_t address;
    /* These tell apart the objects that have had one address. */
    uint64_t identity, identity_of_original;
    uint64_t has_ended;
    uint64_t bias, has_old, has_new;
    uint8_t old[MOST_WATCHED_BYTES], new[MOST_WATCHED_BYTES];
};

/* What all the objects of one `watch` have in common. */
struct watched_object {
    const char *text; /* of the expression */
    unsigned size;
    bool includes_reads;
    /* For an object that exists already, its address in `target`. Otherwise NULL. */
    const struct expr *address;
    const struct expr *holder; /* the kernel's pointer through which that is reached; or NULL */
    bool is_in_module;
    const struct target *target;
    const struct expr *is_changed; /* Traps count only if this holds; or NULL. */
};

struct object_probe {
    struct site site; /* first, for site_clear() */
    enum object_step step;
    const struct watched_object *watched; /* NULL for `follow` */
};

static inline bool object_step_is_delivered(const struct object_probe *probe)
{
    return !probe->watched || probe->step == WATCH_TRAPS;
}

/* What the planners of both commands need. */
struct object_request {
    struct targets *targets;
    struct target_request target;
    const struct capabilities *capabilities;
    struct plan_options options; /* Its condition is --where. */
    const char *until;           /* a spec; or NULL */
    const GPtrArray *shown;      /* struct argument: the values that each event has */
    struct diagnostics *diagnostics;
    struct arena *arena; /* It owns the plan. */
};
