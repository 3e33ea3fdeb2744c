/*
 * Tracepoints and system calls as probe points. Their variables are the typed arguments that the
 * kernel passes to the tracepoint, and the fields of the record that tracefs makes from those.
 *
 * In the expression trees of such a site, register N is argument N, counting from 0, and the record
 * is at CONTEXT_EVENT.
 */
#pragma once

#include "resolve/system_calls.h"
#include "resolve/target.h"
#include "spec/spec.h"
#include "value/meaning.h"

/* The registers that stand for a system call's result and, at the entry, for its number. */
enum { SYSTEM_CALL_RESULT = SYSTEM_CALL_ARGUMENTS, SYSTEM_CALL_NUMBER };

struct tracepoint_variable {
    const char *name;
    struct value value;
    struct meaning meaning;  /* It overrides the meaning of the type, unless it is MEANING_NONE. */
    bool is_string;          /* It is a pointer that is shown as the string that it points to. */
    const char *declaration; /* A field's type as tracefs spells it; NULL for an argument. */
};

/* The planner's view of tracefs, which has the names of the tracepoints and their records. */
struct tracepoint_catalog {
    /* Returns each "SYSTEM:NAME" that matches the glob. The array owns its strings. */
    GPtrArray *(*matching)(const struct tracepoint_catalog *catalog, const char *glob);
    /* Returns the fields of a record (struct tracepoint_variable). `trees` owns the result. */
    GArray *(*fields)(const struct tracepoint_catalog *catalog, const char *event,
                      struct arena *trees, GError **error);
};

/* A tracepoint may stand for perf events that interrupt whatever instruction is running. */
enum sampler_kind { SAMPLER_NONE, SAMPLER_CPU_CLOCK, SAMPLER_WATCHPOINT };

struct tracepoint {
    const char *system, *name;
    bool is_system_call;
    enum sampler_kind sampler;
    /* A program can attach to it as a raw tracepoint, which has the arguments. */
    bool has_arguments;
    /* The system call may have another number by the time that it returns. */
    bool changes_number;
    bool replaces_memory; /* The system call is an exec. */
    /* The REGISTER_BITs of the arguments that point to memory that the system call only reads. */
    uint64_t input_pointers;
    /* The same for the arguments that point to memory that it may write. */
    uint64_t output_pointers;
};

/*
 * A system call's site has the call's number as its address, plus one, because address 0 means
 * none. All numbers from MOST_SYSTEM_CALLS on share one address.
 */
static inline uint64_t address_of_system_call(unsigned number)
{
    return MIN(number, MOST_SYSTEM_CALLS) + 1;
}

/*
 * Returns whether a tree with these REGISTER_BITs reads memory that the system call reads too, and
 * none that it writes.
 */
static inline bool reads_only_call_inputs(const struct tracepoint *call, uint64_t registers)
{
    uint64_t excluded = call->output_pointers | REGISTER_BIT(SYSTEM_CALL_RESULT);
    return (registers & call->input_pointers) && !(registers & excluded);
}

struct tracepoint_query {
    struct targets *targets;
    const struct tracepoint_catalog *catalog;
    const struct spec *spec;
    bool needs_variables; /* If this is false, a system call's arguments are not looked up. */
};

/* Returns a struct site, without captures, for each tracepoint or system call that matches. */
GArray *tracepoint_sites(const struct tracepoint_query *query, GError **error);
/* Returns the sorted spec of every tracepoint and system call. The array owns its strings. */
GPtrArray *tracepoint_names(const struct tracepoint_catalog *catalog);
