/* A decoded event, as every view sees it. It is valid only during the call that delivers it. */
#pragma once

#include "engine/datum.h"
#include "resolve/code_frames.h"

/* What it points to lasts as long as the recording. */
struct frame {
    const struct code_frame *code;
    const char *object;
    uint64_t address;
};

struct origin {
    uint64_t time;
    int pid, tid;
    unsigned cpu;
    const char *comm;
    uint64_t
        probe_cost; /* The nanoseconds that this hit takes from its thread, if that is wanted. */
    uint64_t goroutine;        /* tells it from the others of its process; or 0 */
    bool has_goroutine_number; /* that is the number by which Go knows it */
};

/* Each CPU has an idle task of its own, all with the id 0. */
static inline int origin_thread(const struct origin *origin)
{
    return origin->tid ?: -1 - (int)origin->cpu;
}

/* A key for whatever has a stack of its own: a goroutine, or else a thread. */
static inline void *origin_stack_key(const struct origin *origin)
{
    enum { PID_SHIFT = 41 }; /* past Go's heap, and leaving room for any pid */
    return origin->goroutine ? KEY((uint64_t)origin->pid << PID_SHIFT ^ origin->goroutine)
                             : GINT_TO_POINTER(origin_thread(origin));
}

/* Memory that a return has read at both times, and found different. */
struct field_change {
    unsigned field; /* its index; that field is one of these two */
    const struct datum *before, *after;
};

struct event {
    struct origin origin;
    const char *name;
    const char *function;     /* that a probe is in; NULL for a tracepoint */
    struct position position; /* it has a file only for a line that a pattern has matched */
    const struct datum *fields;
    unsigned field_count;
    const struct field_change *changes; /* in the order of the fields */
    unsigned change_count;
    const GArray *stack; /* struct frame, innermost first; NULL if none was asked for */
    unsigned space;      /* numbers the address space of its pointers; 0 for the kernel's */
    const void *tag;     /* as it was subscribed with */
};

/* NULL if it has none of that name. */
static inline const struct datum *event_field(const struct event *event, const char *name)
{
    for (unsigned i = 0; i < event->field_count; i++) {
        if (strcmp(event->fields[i].name, name) == 0)
            return &event->fields[i];
    }
    return NULL;
}
