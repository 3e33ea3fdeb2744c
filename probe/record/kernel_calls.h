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

/* `function`, which only an entry needs, is as for the sink. */
void kernel_calls_take(struct kernel_calls *calls, const struct graph_record *record,
                       const struct origin *origin, const char *function);
void kernel_calls_lose(struct kernel_calls *calls, uint64_t count);
