/* One address to probe, and what to capture there. Nothing here says how. */
#pragma once

#include "binary/sdt.h"
#include "resolve/target.h"
#include "spec/condition.h"
#include "value/form.h"

enum { UNNAMED_IN_SPEC = -1 };

struct capture {
    const char *name;
    int argument; /* its index in the spec; UNNAMED_IN_SPEC if it came with $vars or a marker */
    struct form form;
    /* The number; or for a string or array, a load of its start. With neither this nor `verbatim`,
     * the capture only keeps its place, and is never read. */
    const struct expr *expr;
    const char *verbatim;           /* what the user wrote in the kernel's own syntax, or NULL */
    unsigned most_length;           /* of a string in an array of that size, or 0 */
    const struct type *enumeration; /* or NULL */
    bool is_behind_pointer;         /* so the read can fail */
    bool is_from_entry;             /* a return's parameter, taken when the function was entered */
};

static inline struct capture capture_of_address(const char *name, const struct expr *expr)
{
    return (struct capture){.name = name,
                            .argument = UNNAMED_IN_SPEC,
                            .form = {.kind = FORM_HEX, .size = sizeof(uint64_t)},
                            .expr = expr};
}

/* What a plan's condition means for one site. */
enum condition_use {
    CONDITION_NONE,
    CONDITION_AT_SITE,
    CONDITION_AT_ENTRY, /* it is on the parameters of a return */
    CONDITION_UNFIT,    /* it is meant for other events, so every hit counts */
    CONDITION_UNMET,    /* it needs a value that this site lacks, so no hit counts */
};

/* All that it points to belongs to its target or its plan. */
struct site {
    const struct target *target;
    uint64_t address;
    bool is_return;       /* it fires when the function that starts at `address` returns */
    bool is_pinned;       /* no other address will do */
    struct place place;   /* where its values are described, which is not always `address` */
    const char *function; /* what its event is named after */
    uint64_t entry;       /* the address that is called, if the site stands for that call; or 0 */
    struct sdt_marker marker; /* its `name` is NULL if the site is no marker */
    GArray *captures;         /* struct capture */
    enum condition_use condition_use;
    const struct condition *condition; /* NULL unless it is used at the site or at the entry */
};

/* What the planner may ask of the engine that will run a plan. Asking changes nothing. */
struct capabilities {
    /* The error is ERROR_UNAVAILABLE or ERROR_NEEDS_TRACE. */
    bool (*can_capture)(const struct capabilities *capabilities, const struct site *site,
                        const struct capture *capture, GError **error);
    /* Whether two sites at one address would give only one hit. NULL if none would. */
    bool (*merges)(const struct capabilities *capabilities, const struct site *a,
                   const struct site *b);
    unsigned most_captures;
    bool is_recording; /* cprobe reads the events itself */
};
