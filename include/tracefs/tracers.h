/* The kernel's function graph and stack tracers, whose settings the whole machine shares. */
#pragma once

#include "base/diagnostics.h"
#include "base/interrupts.h"
#include "kernel/memory_budget.h"
#include "tracefs/undo.h"

/* Returns a descriptor that locks out other cprobe runs, or -1 if anyone's tracer is running. */
int tracers_claim(const struct tracefs *tracefs, GError **error);
bool function_graph_supported(const struct tracefs *tracefs, GError **error);
bool stack_tracer_supported(const struct tracefs *tracefs, GError **error);

struct graph_options {
    const GPtrArray *functions, *excluded; /* names or globs */
    unsigned depth;                        /* 0 for no limit */
    bool with_interrupts; /* for the reader only; the records always include interrupts */
    bool with_values;     /* for the caller only; ftrace cannot record values */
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
    uint64_t lost; /* if this is not 0, the record only reports a loss */
    int tid, depth;
    unsigned cpu;
    bool is_return, in_interrupt;
    bool follows_overrun; /* in a return: its task has had calls too deep for the tracer */
};

typedef struct function_graph FunctionGraph;

/* If the error is ERROR_NOT_FOUND, its span holds the name that ftrace does not know. */
struct function_graph *function_graph_start(const struct tracefs *tracefs, struct undo *undo,
                                            const struct graph_options *options,
                                            struct diagnostics *diagnostics, GError **error);
/*
 * Stops tracing, and copies the unread records into memory so that the tracer's settings can be
 * undone. Any thread may call it.
 */
void function_graph_stop(struct function_graph *graph);
/*
 * Returns how many records the kernel has produced, including lost ones. Any thread may call it,
 * until the tracer is stopped.
 */
uint64_t function_graph_count_records(const struct function_graph *graph);
typedef void graph_reader(void *state, const struct graph_record *record);
/* Delivers, in time order, the records that are older than GRAPH_DELAY_NANOSECONDS. */
void function_graph_drain(struct function_graph *graph, graph_reader *deliver, void *state);
/* Delivers all remaining records. Call it after function_graph_stop(). */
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
/* Stops the tracer, and returns the deepest stack (struct stack_entry), innermost first. */
GArray *stack_tracer_finish(const struct tracefs *tracefs, unsigned *most_bytes, GError **error);
