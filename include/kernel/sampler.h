/*
 * Reading events through perf. Unlike ftrace, it puts a uprobe only into the processes that are
 * watched, copies user stacks, and ends with its descriptors.
 */
#pragma once

#include "base/bytes.h"
#include "base/interrupts.h"
#include "kernel/memory_budget.h"

enum stack_mode { STACK_UNSET, STACK_NONE, STACK_FRAME_POINTERS, STACK_DWARF };

static inline bool stack_is_wanted(enum stack_mode mode)
{
    return mode == STACK_FRAME_POINTERS || mode == STACK_DWARF;
}

struct sampled_event {
    const char *name; /* for messages */
    unsigned id;
    const char *condition; /* in the language of the kernel's event filters; or NULL */
    enum stack_mode stack_mode;
    unsigned stack_bytes;
    bool is_user;       /* a uprobe, which has no kernel stack */
    bool is_everywhere; /* taken in every task, even cprobe's, whatever the scope */
    bool is_tracepoint;
    bool is_hidden; /* it serves other events, so its losses are not counted */
    int program;    /* a BPF program that it runs, in place of being sampled; or 0 */
    void *owner;
};

struct sample {
    const struct sampled_event *event; /* NULL if it did not come through perf */
    uint64_t time;
    int pid, tid;
    unsigned cpu;
    struct bytes record;
    const uint64_t
        *chain; /* return addresses, with perf's marks before the kernel's and the user's */
    size_t chain_length;
    const uint64_t *registers; /* the user's, in the order of the mask; NULL in a kernel thread */
    struct bytes stack;
    struct bytes go_stack; /* from BPF: a struct go_stack_header and a second stack; or none */
};

enum task_change { TASK_STARTED, TASK_ENDED, TASK_RENAMED, TASK_EXECUTED, TASK_MAPPED };

struct task_note {
    enum task_change change;
    uint64_t time;
    int pid, tid, parent_pid, parent_tid;
    const char *text; /* a name or a path */
    uint64_t start, length, file_offset;
    struct bytes build_id;
};

/* Each CPU has a ring for each, so that a flood of samples cannot crowd out the notes. */
enum stream { STREAM_NOTES, STREAM_SAMPLES, STREAM_COUNT };

/* Each function may be NULL. */
struct sample_sink {
    void (*sample)(void *state, const struct sample *sample);
    void (*note)(void *state, const struct task_note *note);
    /* Records may be missing between the last that was delivered and the next. */
    void (*broken)(void *state, enum stream stream);
    /* How many are missing. It comes some time after `broken`. */
    void (*lost)(void *state, enum stream stream, uint64_t count);
    /* Events that belong to no task were not taken on this CPU from its start until now. */
    void (*cpu_started)(void *state, unsigned cpu);
    void *state;
};

struct sampler_options {
    const GArray *pids; /* int: with their threads and later children; NULL for the whole system */
    int pid;            /* the first of those; or 0 */
    bool from_exec;     /* the process is waiting to run a command */
    bool with_notes;
    bool with_mappings;           /* among the notes, even if no event has a stack */
    int cgroup;                   /* a descriptor of the only one whose tasks count; or 0 */
    struct buffer_size ring_size; /* for each CPU; zeros for a default */
    struct memory_budget *budget; /* or NULL */
    uint64_t registers;           /* a mask in perf's numbering, for events with stacks */
    /* If not NULL, sampler_stop() adds the new tasks that may have lost their uprobes. */
    uint64_t *early_births;
    struct checkpoint checkpoint; /* passed before each event is attached */
};

typedef struct sampler Sampler;

/* The events (struct sampled_event *) must outlive it. */
struct sampler *sampler_open(const struct sampler_options *options, const GPtrArray *events,
                             GError **error);
void sampler_free(struct sampler *sampler);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sampler, sampler_free)

/* Readable when a buffer is filling up, or a CPU has started. */
int sampler_descriptor(const struct sampler *sampler);
/* Delivers, in time order, what is old enough that no CPU will add anything older. */
void sampler_drain(struct sampler *sampler, const struct sample_sink *sink);
/* For merging with another source of records: delivers up to a time, which has long passed. */
void sampler_drain_until(struct sampler *sampler, uint64_t time, const struct sample_sink *sink);
/* The same, but it looks at the rings even if it knows that they have nothing so old. */
void sampler_catch_up(struct sampler *sampler, uint64_t time, const struct sample_sink *sink);
/* After sampler_stop(): delivers all that is left, and the last losses. */
void sampler_finish(struct sampler *sampler, const struct sample_sink *sink);

/* Attaches a withdrawn event again, perhaps with another id, to the tasks that are followed now. */
bool sampler_restore(struct sampler *sampler, const struct sampled_event *event, GError **error);

/* From any thread: the bytes of samples that are waiting, for each byte that has been read. */
double sampler_backlog(struct sampler *sampler);

/* These two may be called from any thread. They let go of one event, and of all. */
void sampler_withdraw(struct sampler *sampler, const struct sampled_event *event);
void sampler_stop(struct sampler *sampler);
