/* The kernel's function graph and stack tracers, whose settings the whole machine shares. */
#pragma once

#include "base/diagnostics.h"
#include "base/interrupts.h"
#include "kernel/memory_budget.h"
#include "tracefs/undo.h"

/* Refuses if anyone's tracer is running. The descriptor keeps other cprobe runs out; -1 on failure.
 */
int tracers_claim(const struct tracefs *tracefs, GError **error);
bool function_graph_supported(const struct tracefs *tracefs, GError **error);
bool stack_tracer_supported(const struct tracefs *tracefs, GError **error);

struct graph_options {
    const GPtrArray *functions, *excluded; /* names or globs */
    unsigned depth;                        /* 0 for no limit */
    bool with_interrupts; /* the records always have them; this is for their reader */
    bool with_values;     /* which ftrace cannot give */
    const GArray *pids;   /* int, with their threads and children; NULL for the whole system */
    size_t buffer_bytes;  /* for each CPU; 0 for a default */
    struct memory_budget *budget;
    struct checkpoint checkpoint;
    /* For each of `functions` and `excluded`, a GPtrArray of other names that ftrace may know. */
    const GPtrArray *function_aliases, *excluded_aliases;
};

/* Records are held back this long, as a CPU can be slow to publish one. */
enum { GRAPH_DELAY_NANOSECONDS = 100000000 };

struct graph_record {
    uint64_t time, function;
    uint64_t lost; /* if nonzero, the record says nothing else */
    int tid, depth;
    unsigned cpu;
    bool is_return, in_interrupt;
    bool follows_overrun; /* of a return: its task has had calls too deep for the tracer */
};

typedef struct function_graph FunctionGraph;

/* The span of an ERROR_NOT_FOUND is a name that ftrace does not know. */
struct function_graph *function_graph_start(const struct tracefs *tracefs, struct undo *undo,
                                            const struct graph_options *options,
                                            struct diagnostics *diagnostics, GError **error);
/* From any thread. Keeps what is left in memory, so that the tracer's settings can be undone. */
void function_graph_stop(struct function_graph *graph);
/* From any thread, before the stop: the records that the kernel has made, lost ones too. */
uint64_t function_graph_count_records(const struct function_graph *graph);
typedef void graph_reader(void *state, const struct graph_record *record);
/* Delivers, in time order, the records that are old enough. */
void function_graph_drain(struct function_graph *graph, graph_reader *deliver, void *state);
/* After the stop: delivers all that are left. */
void function_graph_finish(struct function_graph *graph, graph_reader *deliver, void *state);
void function_graph_free(struct function_graph *graph);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FunctionGraph, function_graph_free)

struct stack_entry {
    unsigned depth, size; /* in bytes */
    char *symbol;
    char *module; /* or NULL */
    uint64_t offset;
};

bool stack_tracer_start(const struct tracefs *tracefs, struct undo *undo, GError **error);
/* Stops it, and returns the struct stack_entries of the deepest stack, innermost first. */
GArray *stack_tracer_finish(const struct tracefs *tracefs, unsigned *most_bytes, GError **error);
