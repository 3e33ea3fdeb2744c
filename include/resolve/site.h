/* One address to probe, and what to capture there. Nothing here says how. */
#pragma once

#include "binary/sdt.h"
#include "resolve/target.h"
#include "spec/condition.h"
#include "value/shape.h"

enum { UNNAMED_IN_SPEC = -1 };

struct capture {
    const char *name;
    int argument; /* its index in the spec; UNNAMED_IN_SPEC if it came with $vars or a marker */
    const char *label; /* what people see in place of a name that only counts arguments; or NULL */
    struct form form;
    /* The number; or for a string or array, a load of its start. With neither this nor `verbatim`,
     * the capture only keeps its place, and is never read. */
    const struct expr *expr;
    const char *verbatim; /* what the user wrote in the kernel's own syntax, or NULL */
    unsigned most_length; /* of a string in an array of that size, or 0 */
    struct meaning meaning;
    const struct shape
        *shape;             /* in place of `expr`, for what is more than a number or a sequence */
    bool is_behind_pointer; /* so the read can fail */
    bool is_from_entry;     /* a return's parameter, taken when the function was entered */
    bool is_withheld;       /* it is unknown at this exit, though the function's others have it */
};

static inline struct capture capture_of_address(const char *name, const struct expr *expr)
{
    return (struct capture){.name = name,
                            .argument = UNNAMED_IN_SPEC,
                            .form = {.kind = FORM_HEX, .size = sizeof(uint64_t)},
                            .expr = expr};
}

/* How a site finds what was saved when its call began. */
struct entry_link {
    uint64_t address; /* where that is saved; 0 if the site needs nothing of the kind */
    /* What tells the call from others of its thread, as seen there and at the site. */
    const struct expr *frame_there, *frame_here;
    const struct expr *owner; /* what stands for the thread at both, such as a goroutine; or NULL */
    bool is_required;         /* without what was saved, the hit is another function's */
    /* Some exit of the function may be missed, or is another's too, so all its exits have a link.
     */
    bool tracks_calls;
    bool counts_calls; /* and each hit at its entry is a call, so those without an exit are counted
                        */
    /*
     * At the entry, this is true if the calling instruction can call no other function. It is set
     * only if some exits are shared with other functions, and the run is to report the risk.
     */
    const struct expr *is_direct_call;
    /* The function's own file, if some of its exits are in a library; else NULL. */
    const struct target *home;
};

/* What a plan's condition means for one site. */
enum condition_use {
    CONDITION_NONE,
    CONDITION_AT_SITE,
    CONDITION_UNFIT, /* it is meant for other events, so every hit counts */
    CONDITION_UNMET, /* it needs a value that this site lacks, so no hit counts */
};

/* Where a return's site is, if it has no return probe. */
enum exit_kind { EXIT_NONE, EXIT_RETURN, EXIT_TAIL_CALL };

/* All that it points to belongs to its target or its plan. */
struct site {
    const struct target *target;
    uint64_t address;
    bool is_return; /* it fires when the function returns, which starts at `address` unless... */
    enum exit_kind exit;  /* ...that is one of the instructions by which it leaves */
    bool is_pinned;       /* no other address will do */
    struct place place;   /* where its values are described, which is not always `address` */
    const char *function; /* what its event is named after */
    uint64_t entry;       /* the address that is called, if the site stands for that call; or 0 */
    const struct source_file *matched_file; /* of its line, if a pattern has matched that */
    struct sdt_marker marker;               /* its `name` is NULL if the site is no marker */
    GArray *captures;                       /* struct capture */
    enum condition_use condition_use;
    /*
     * NULL unless the condition is used here. If the engine does not evaluate conditions, the tree
     * refers only to the recorded fields.
     */
    const struct expr *test;
    struct entry_link link;
};

/* Lets go of a struct site's captures, as an array that owns its sites must. */
void site_clear(void *site);

static inline bool site_has_return_probe(const struct site *site)
{
    return site->is_return && site->exit == EXIT_NONE;
}

/* The file of the site's point, which has its `place` and its link's address. */
static inline const struct target *site_home(const struct site *site)
{
    return site->link.home ?: site->target;
}

/* All of a capture as a shape. NULL for a fetch in the kernel's syntax that only it understands. */
const struct shape *capture_shape(const struct site *site, const struct capture *capture);
/* The same for one that has no shape of its own, and reads `expr`. */
const struct shape *shape_of_fetched(struct arena *trees, const struct capture *capture,
                                     const struct expr *expr);
/* Whether it is an integer of at most 64 bits, or an address. */
bool capture_is_integer(const struct capture *capture);
/* Fails unless a sum of its bits is a sum of the values that are shown. `text` names it. */
bool capture_check_summable(const struct capture *capture, const char *text, GError **error);
/* What a capture is, if that is just what a recorder knows of every hit. */
enum known_value { KNOWN_NOT, KNOWN_PID, KNOWN_TID, KNOWN_CPU, KNOWN_COMM, KNOWN_DURATION };
enum known_value capture_known_value(const struct capture *capture);
/* Calls `visit` with each tree that the site's captures and its test have. */
void site_each_expr(const struct site *site, void (*visit)(const struct expr *expr, void *data),
                    void *data);

/* What the planner may ask of the engine that will run a plan. Asking changes nothing. */
struct capabilities {
    /* The error is ERROR_UNAVAILABLE, or says what else it needs. */
    bool (*can_capture)(const struct capabilities *capabilities, const struct site *site,
                        const struct capture *capture, GError **error);
    /* Whether two sites at one address would give only one hit. NULL if none would. */
    bool (*merges)(const struct capabilities *capabilities, const struct site *a,
                   const struct site *b);
    /* How much of the room that one probe has the site would take, where 1 is all of it. It may be
     * 0 for a site that surely fits, and it is NULL if there is no such limit. */
    double (*room_taken)(const struct capabilities *capabilities, const struct site *site);
    unsigned most_captures;
    bool is_recording; /* cprobe reads the events itself */
    /* A capture can be a shape: a whole struct, array or container. */
    bool reads_aggregates;
    /* A read that fails is marked as failed, with no extra reads to detect that. */
    bool marks_failed_reads;
    /* The engine supplies each `enum known_value` itself. Otherwise the recorder fills them in. */
    bool supplies_known_values;
    /* The engine applies a site's `test`, which can then read anything that a capture can. */
    bool evaluates_conditions;
    /*
     * The engine saves values at a call's entry, and hands them to the later sites of that call.
     * Otherwise the entry is a separate probe, and the recorder pairs the hits afterwards.
     */
    bool pairs_calls;
    bool runs_programs;
    /* A sentence that says why a recording does not use the BPF engine; or NULL. */
    const char *why_no_programs;
};
