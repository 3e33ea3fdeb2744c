/*
 * Reads trace events through perf_event_open(). Unlike ftrace, perf inserts a uprobe only into the
 * traced processes, can copy user stacks, and detaches when its descriptors are closed.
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
    bool is_everywhere; /* recorded in every task, even cprobe's, whatever the scope */
    bool is_tracepoint;
    bool is_hidden; /* it only supports other events, so its losses are not counted */
    int program;    /* a BPF program to run instead of taking a sample; or 0 */
    void *owner;
};

struct sample {
    const struct sampled_event *event; /* NULL if it did not come through perf */
    uint64_t time;
    int pid, tid;
    unsigned cpu;
    struct bytes record;
    /*
     * The call chain: return addresses, with a PERF_CONTEXT marker before the kernel's part and the
     * user's part.
     */
    const uint64_t *chain;
    size_t chain_length;
    const uint64_t *registers; /* user registers, in mask order; NULL in a kernel thread */
    /* Only the program counter and the stack pointer are known, as /proc gives no others. */
    bool lacks_other_registers;
    struct bytes stack;
    struct bytes go_stack; /* from BPF: a struct go_stack_header and a second stack; or none */
};

enum task_change { TASK_STARTED, TASK_ENDED, TASK_RENAMED, TASK_EXECUTED, TASK_MAPPED };

struct task_note {
    enum task_change change;
    uint64_t time;
    int pid, tid, parent_pid, parent_tid;
    bool shares_memory; /* A new process is known to run in its parent's address space. */
    const char *text;   /* a name or a path */
    uint64_t start, length, file_offset;
    struct bytes build_id;
};

/*
 * Each CPU has one ring buffer for each stream, so that a flood of samples cannot crowd out the
 * task notes (perf's side-band records).
 */
enum stream { STREAM_NOTES, STREAM_SAMPLES, STREAM_COUNT };

/* The callbacks that receive records. Any of them may be NULL. */
struct sample_sink {
    void (*sample)(void *state, const struct sample *sample);
    void (*note)(void *state, const struct task_note *note);
    /* Reports that records may be missing between the last one delivered and the next. */
    void (*broken)(void *state, enum stream stream);
    /* Reports how many records are missing. It is called some time after `broken`. */
    void (*lost)(void *state, enum stream stream, uint64_t count);
    /* Reports that a CPU came online, and that CPU-wide events were missed on it until now. */
    void (*cpu_started)(void *state, unsigned cpu);
    void *state;
};

struct sampler_options {
    const GArray *pids; /* int: traced with their threads and new children; NULL for all */
    int pid;            /* the first of `pids`; or 0 */
    bool from_exec;     /* enable the events when the process calls exec */
    bool with_notes;
    bool notes_all_tasks;         /* take the notes of every task, whatever the scope */
    bool with_mappings;           /* add mappings to the notes, even if no event has a stack */
    int cgroup;                   /* a descriptor of the only cgroup to trace; or 0 */
    struct buffer_size ring_size; /* for each CPU; zeros for a default */
    struct memory_budget *budget; /* or NULL */
    uint64_t registers;           /* a mask in perf's numbering, for events with stacks */
    /*
     * If this is not NULL, sampler_stop() adds to it the number of new tasks that may have lost
     * their uprobes (see kernel/perf/anchors.h).
     */
    uint64_t *early_births;
    struct checkpoint checkpoint; /* polled before each event is attached */
};

typedef struct sampler Sampler;

/* The events (struct sampled_event *) must outlive the sampler. */
struct sampler *sampler_open(const struct sampler_options *options, const GPtrArray *events,
                             GError **error);
void sampler_free(struct sampler *sampler);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sampler, sampler_free)

/* The descriptor becomes readable when a ring buffer is filling up, or a CPU comes online. */
int sampler_descriptor(const struct sampler *sampler);
/* Delivers, in time order, the records that are so old that no CPU can still add an older one. */
void sampler_drain(struct sampler *sampler, const struct sample_sink *sink);
/*
 * Delivers the records up to `time`, which must be well in the past. This is for merging with
 * another source of records.
 */
void sampler_drain_until(struct sampler *sampler, uint64_t time, const struct sample_sink *sink);
/*
 * Works like sampler_drain_until(), but polls the rings even if they held nothing that old before.
 */
void sampler_catch_up(struct sampler *sampler, uint64_t time, const struct sample_sink *sink);
/* Delivers all remaining records and the final loss counts. Call it after sampler_stop(). */
void sampler_finish(struct sampler *sampler, const struct sample_sink *sink);

/* Attaches a withdrawn event to the tasks that are traced now. The event's id may have changed. */
bool sampler_restore(struct sampler *sampler, const struct sampled_event *event, GError **error);

/* Returns the ratio of unread sample bytes to those read so far. Any thread may call it. */
double sampler_backlog(struct sampler *sampler);

/* These detach one event, and all events. Any thread may call them. */
void sampler_withdraw(struct sampler *sampler, const struct sampled_event *event);
void sampler_stop(struct sampler *sampler);
