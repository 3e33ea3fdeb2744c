/* From the function graph's records to calls, without the interrupts that nobody asked for. */
#pragma once

#include "record/call_sink.h"
#include "tracefs/tracers.h"

typedef struct kernel_calls KernelCalls;

/* Both must outlive it. */
struct kernel_calls *kernel_calls_new(const struct graph_options *options,
                                      const struct call_sink *sink);
void kernel_calls_free(struct kernel_calls *calls);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KernelCalls, kernel_calls_free)

struct call_details {
    const struct origin *origin;
    const char *function;       /* which only an entry needs; from name_in_graph() */
    const struct datum *values; /* the parameters, or the result if there is one */
    unsigned value_count;
};

void kernel_calls_take(struct kernel_calls *calls, const struct graph_record *record,
                       const struct call_details *details);
void kernel_calls_lose(struct kernel_calls *calls, uint64_t count);

/* Interned. A clone goes by its function's name, unless it is only the rest of a call. */
const char *name_in_graph(const char *symbol);
/* Whether a name or glob that was asked for stands for this symbol. */
bool graph_takes_name(const char *glob, const char *symbol);
