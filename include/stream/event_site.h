/* What all the events from one place in the code have in common. */
#pragma once

#include "base/base.h"

enum site_role {
    SITE_PROBE,         /* a probe or tracepoint of `trace` */
    SITE_SPAN,          /* Each hit has closed a span, and has the fields of both ends. */
    SITE_OPEN_SPAN,     /* Each hit has opened a span that never closed. */
    SITE_WATCH,         /* Each hit is an access to the object that `text` names. */
    SITE_FOLLOW,        /* Each hit is a followed object in `function`. */
    SITE_FUNCTION,      /* It has calls and returns. */
    SITE_LINE,          /* It has lines. */
    SITE_LISTED_LINE,   /* a line of the function's source text, which has no events itself */
    SITE_ALLOCATION,    /* Its hits create objects. */
    SITE_FREE,          /* Its hits end objects. */
    SITE_GET,           /* Its hits take a reference to an object. */
    SITE_PUT,           /* Its hits drop one. */
    SITE_FAILURE,       /* Its hits are failed system calls: see stream/failure.h. */
    SITE_VERDICT,       /* Its one hit is the failure that `why --rerun` has checked. */
    SITE_DEEPEST_STACK, /* Its one hit is the result of `stack-usage`. */
};

/* The names of the sites of `span`, and of the field that has a span's length or its age. */
#define SPAN_EVENT_NAME "span"
#define OPEN_SPAN_EVENT_NAME "open"
#define SPAN_DURATION_FIELD "$duration"

/* A hit of `watch` begins with these fields. */
enum { WATCH_HIT_ADDRESS, WATCH_HIT_OLD, WATCH_HIT_NEW, WATCH_HIT_FIELDS };
/*
 * A hit of `follow` begins with these. The original is the object that this one was just copied
 * from, or 0.
 */
enum {
    FOLLOW_HIT_OBJECT,
    FOLLOW_HIT_ADDRESS,
    FOLLOW_HIT_ORIGINAL,
    FOLLOW_HIT_ENDED,
    FOLLOW_HIT_FIELDS
};

/* The expression that a field was recorded from, by which `report` can name it too. */
struct field_source {
    const char *field;
    const char *expression; /* as syntax_print() gives it */
};

struct event_site {
    unsigned number; /* from 1, in the order of the stream's table */
    enum site_role role;
    const char *name; /* of the event, as results show it */
    /* Within one stream, equal names of functions are the same pointer. Each may be NULL. */
    const char *function, *file;
    unsigned line;
    const char *text; /* of that line, or NULL without the source; or a watched expression */

    const struct field_source *sources;
    unsigned source_count;
    const char *labelled_field, *label; /* Text shows the label in place of that field's name. */
    unsigned extra_count;               /* The last fields are there only for --by and --hist. */

    const char *opened_by, *closed_by; /* the names of a span's ends; or NULL */

    /* These are for `leaks`. Only objects are counted if some site has no size. */
    const char *key_field, *size_field;
    bool is_allocator; /* It is malloc or its kin, with the further fields of analyze/leaks.h. */

    /* These are for `lines`. */
    unsigned inline_depth;           /* how deeply a line is inlined in the followed function */
    const struct event_site *listed; /* its own line, or a function's first; or NULL */
    bool is_inlined;                 /* The function has no result, and its end may go unseen. */
    bool is_resumed;                 /* Its start continues a coroutine, and is not a call. */
    bool begins_listing, has_code;
    bool is_whole_task; /* For `slow`: each call stands for a thread or a goroutine. */
    bool is_opening;    /* The line runs whenever the function is entered, and has no probes. */
    bool has_refusal;   /* Some of the line's code cannot be probed. */
};

/* Whether the site's hits name an object, in their `key_field`. */
static inline bool site_tracks_objects(const struct event_site *site)
{
    return site->role == SITE_ALLOCATION || site->role == SITE_FREE || site->role == SITE_GET ||
           site->role == SITE_PUT;
}
