/* A site is one address to probe, and the values to capture there. How is up to the engine. */
#pragma once

#include "binary/sdt.h"
#include "resolve/tracepoints.h"
#include "spec/condition.h"
#include "value/shape.h"

enum { UNNAMED_IN_SPEC = -1 };

struct capture {
    const char *name;
    int argument; /* its index in the spec; UNNAMED_IN_SPEC if it came from $vars or a marker */
    const char *label; /* shown instead of a generated name such as arg1; or NULL */
    struct form form;
    /*
     * The number, or for a string or an array, a load of its first element. If neither this nor
     * `verbatim` is set, the capture is a placeholder that is never read.
     */
    const struct expr *expr;
    const char *verbatim; /* what the user wrote in the kernel's own syntax, or NULL */
    unsigned most_length; /* for a string in an array, the array's size; or 0 */
    struct meaning meaning;
    const struct shape
        /* This replaces `expr` for a value that is more than a number, a string or an array. */
        *shape;
    bool is_behind_pointer; /* if so, the read can fail */
    bool reads_code;        /* its last load is from code, which a file has too */
    bool is_from_entry;     /* a parameter in a %return, saved at the function's entry */
    /* That parameter is an address, and the field is the word there in the return's stack copy. */
    bool points_into_stack;
    bool is_withheld; /* unavailable at this exit, although other exits have it */
};

static inline struct capture capture_of_address(const char *name, const struct expr *expr)
{
    return (struct capture){.name = name,
                            .argument = UNNAMED_IN_SPEC,
                            .form = {.kind = FORM_HEX, .size = sizeof(uint64_t)},
                            .expr = expr};
}

/* How a site finds the values that were saved when its call began. */
struct entry_link {
    uint64_t address; /* the address of the probe that saves them; 0 if nothing is saved */
    /*
     * A value that identifies the call within its thread, as computed at that probe and at this
     * site.
     */
    const struct expr *frame_there, *frame_here;
    const struct expr *owner; /* identifies the thread at both, such as a goroutine; or NULL */
    bool is_required;         /* a hit without saved values belongs to another function */
    /*
     * An exit of the function may be missed, or is shared with another function. So every exit has
     * a link.
     */
    bool tracks_calls;
    /* In addition, each hit at the entry is a call, so calls that reach no exit can be counted. */
    bool counts_calls;
    /*
     * At the entry, this is true if the calling instruction can call no other function. It is set
     * only if some exits are shared with other functions, and the run is to report the risk.
     */
    const struct expr *is_direct_call;
    /* The target that has the function, if some of its exits are in a library. Otherwise NULL. */
    const struct target *home;
};

/* How a plan's condition applies to one site. */
enum condition_use {
    CONDITION_NONE,
    CONDITION_AT_SITE,
    CONDITION_UNFIT, /* it is meant for other events, so every hit counts */
    CONDITION_UNMET, /* it needs a value that this site lacks, so no hit counts */
};

/* The kind of instruction that a return site is on. It is EXIT_NONE for a return probe. */
enum exit_kind { EXIT_NONE, EXIT_RETURN, EXIT_TAIL_CALL };

/* Everything that a site points to belongs to its target or its plan. */
struct site {
    const struct target *target;
    uint64_t address;
    bool is_return; /* it fires when the function returns */
    /*
     * For a return site, this says what `address` is. With EXIT_NONE it is the function's entry,
     * where a return probe goes. Otherwise it is an instruction that leaves the function.
     */
    enum exit_kind exit;
    bool is_pinned;       /* it must not be moved to another address */
    struct place place;   /* where its values are described, which is not always `address` */
    const char *function; /* the name that its event is named after */
    uint64_t entry;       /* the function's entry, if the site stands for a call of it; or 0 */
    const struct source_file *matched_file; /* its line's file, if a pattern matched that */
    /* its `name` is NULL unless the site is an SDT marker */
    struct sdt_marker marker;
    const struct tracepoint *tracepoint; /* NULL unless the site is a tracepoint or a system call */
    GArray *captures;                    /* struct capture */
    enum condition_use condition_use;
    /*
     * NULL unless the condition is used here. If the engine does not evaluate conditions, the tree
     * refers only to the recorded fields.
     */
    const struct expr *test;
    struct entry_link link;
};

/* Releases a struct site's captures. It is the clear function for an array that owns its sites. */
void site_clear(void *site);

static inline bool site_has_return_probe(const struct site *site)
{
    return site->is_return && site->exit == EXIT_NONE;
}

/* Returns the target that has the site's function. `place` and `link.address` refer to it. */
static inline const struct target *site_home(const struct site *site)
{
    return site->link.home ?: site->target;
}

/* Returns NULL if the site has no such capture. */
const struct capture *site_capture_named(const struct site *site, const char *name);
/* The captures of a plan's extras have these names, with their indexes. */
#define EXTRA_NAME_FORMAT "cprobe_extra%u"
const struct capture *site_extra(const struct site *site, unsigned index);

/* Returns a capture as a shape, or NULL for a verbatim fetch that only the kernel can interpret. */
const struct shape *capture_shape(const struct site *site, const struct capture *capture);
/* Does the same for a capture that has no shape of its own, and whose value is read by `expr`. */
const struct shape *shape_of_fetched(struct arena *trees, const struct capture *capture,
                                     const struct expr *expr);
/* Returns whether the capture is an integer of at most 64 bits, or an address. */
bool capture_is_integer(const struct capture *capture);
/* Fails unless adding the raw values gives the sum of the values shown. `text` is for the error. */
bool capture_check_summable(const struct capture *capture, const char *text, GError **error);
/* Identifies a capture whose value the recorder already knows for every hit. */
enum known_value {
    KNOWN_NOT,
    KNOWN_PID,
    KNOWN_TID,
    KNOWN_CPU,
    KNOWN_COMM,
    KNOWN_FUNCTION,
    KNOWN_TIME,
    KNOWN_DURATION
};
enum known_value capture_known_value(const struct capture *capture);
/* Calls `visit` with each expression tree in the site's captures and its test. */
void site_each_expr(const struct site *site, void (*visit)(const struct expr *expr, void *data),
                    void *data);

/* The questions that the planner may ask the engine that will run a plan. They have no effects. */
struct capabilities {
    /* On failure the error is ERROR_UNAVAILABLE, or a code that says what the capture needs. */
    bool (*can_capture)(const struct capabilities *capabilities, const struct site *site,
                        const struct capture *capture, GError **error);
    /* Returns whether two sites at one address would give only one hit. NULL means never. */
    bool (*merges)(const struct capabilities *capabilities, const struct site *a,
                   const struct site *b);
    /*
     * Returns the fraction of one probe's capacity that the site would use. It may return 0 for a
     * site that certainly fits. It is NULL if the engine has no such limit.
     */
    double (*size_fraction)(const struct capabilities *capabilities, const struct site *site);
    unsigned most_captures;
    bool is_recording; /* cprobe reads the events itself */
    /* A capture can be a shape: a whole struct, array or container. */
    bool reads_aggregates;
    bool runs_walks; /* See walk.h. */
    /* A read that fails is marked as failed, with no extra reads to detect that. */
    bool marks_failed_reads;
    /* The engine supplies each `enum known_value` but the function. The recorder fills in the rest.
     */
    bool supplies_known_values;
    /* The engine applies a site's `test`, which can then read anything that a capture can. */
    bool evaluates_conditions;
    /*
     * The engine saves values at a call's entry, and hands them to the later sites of that call.
     * Otherwise the entry is a separate probe, and the recorder pairs the hits afterwards.
     */
    bool pairs_calls;
    const struct tracepoint_catalog *tracepoints; /* NULL if the engine cannot probe them */
    /* A sentence that says why a recording does not use the BPF engine; or NULL. */
    const char *why_no_programs;
};
