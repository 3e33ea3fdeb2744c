/* Turns function graph records into calls, and hides interrupts unless they were requested. */
#pragma once

#include "stream/event_stream.h"
#include "tracefs/tracers.h"

typedef struct kernel_calls KernelCalls;

/* The three arguments must outlive the result. */
struct kernel_calls *kernel_calls_new(const struct graph_options *options,
                                      struct event_stream *stream, struct event_sink *sink);
void kernel_calls_free(struct kernel_calls *calls);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KernelCalls, kernel_calls_free)

struct call_details {
    const struct origin *origin;
    const char *function;       /* from name_in_graph(); only an entry needs it */
    const struct datum *values; /* the parameters, or the result if there is one */
    unsigned value_count;
    unsigned condition_field_count; /* as in struct event */
};

void kernel_calls_take(struct kernel_calls *calls, const struct graph_record *record,
                       const struct call_details *details);
void kernel_calls_lose(struct kernel_calls *calls, uint64_t count);

/* Returns an interned name. A clone goes by its function's name, unless it is a `.part`. */
const char *name_in_graph(const char *symbol);
/* Whether a requested name or glob matches this symbol. */
bool graph_takes_name(const char *glob, const char *symbol);
