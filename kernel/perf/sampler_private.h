/* The state and the functions that the sampler's source files share. */
#pragma once

#include "kernel/sampler.h"

#include <linux/perf_event.h>

struct ring {
    int cpu, fd;
    enum stream stream;
    struct perf_event_mmap_page *control;
    const uint8_t *data;
    size_t size;
    uint64_t head, tail;
    uint64_t next_time; /* the time of the record at `tail`; UINT64_MAX if there is none */
    bool was_crowded;   /* a record may have been dropped since the ring was last empty */
    uint64_t announced; /* the sum of its PERF_RECORD_LOST counts, hidden events included */
    uint64_t reported;  /* the losses that were passed on to the sink */
};

/*
 * One perf event. It records a sampled_event or the task notes, for one thread or all, on one CPU.
 */
struct attachment {
    int fd;                            /* -1 once it is closed */
    const struct sampled_event *event; /* NULL for the notes */
    struct ring *ring;                 /* NULL if it only runs a program */
    bool is_cpu_wide;
    uint64_t lost; /* the kernel's count of lost records, when it was last read */
};

struct sampler {
    struct sampler_options options;
    GPtrArray *rings;         /* struct ring; owned */
    GHashTable *events_by_id; /* perf's id -> struct sampled_event */
    GHashTable *children;     /* the ids of the live processes that the traced ones have started */
    int epoll, cpu_watch;
    size_t ring_bytes[STREAM_COUNT]; /* for a CPU that was online at the start */
    bool has_started, has_stacks, has_uprobes, has_hidden_events;
    bool lacks_build_ids, lacks_loss_counts;
    uint64_t broken_until[STREAM_COUNT]; /* records before this time may be missing */
    /* no ring had an older record when they were last polled */
    uint64_t merged_until;

    GMutex lock;             /* protects the next three fields */
    GPtrArray *events;       /* struct sampled_event, without those withdrawn; borrowed */
    GArray *attachments;     /* struct attachment */
    struct anchors *anchors; /* or NULL */

    /* a copy of a record that wraps around its ring */
    uint64_t scratch[(1 << 16) / sizeof(uint64_t)];
};

#define BASE_SAMPLE_TYPE (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME)

struct losses {
    uint64_t all, shown; /* with and without the losses of hidden events */
};

/*
 * Returns the kernel's count of the records dropped from a ring so far. Old kernels keep no count.
 */
struct losses sampler_count_losses(struct sampler *sampler, const struct ring *ring);
/*
 * Attaches the CPU-wide events to a CPU that has come online. A CPU loses them permanently when it
 * goes offline, and they cannot be opened while it is offline.
 */
void sampler_attach_started_cpu(struct sampler *sampler, int cpu);

/* Chooses the ring sizes, and charges the rings and the perf events to the memory budget. */
bool sampler_choose_sizes(struct sampler *sampler, GError **error);
size_t sampler_ring_bytes(const struct sampler *sampler, enum stream stream, int cpu);

/*
 * Opens the perf event for `event`, or for the task notes if `event` is NULL. Returns -1 and sets
 * errno on failure.
 */
int perf_open_event(struct sampler *sampler, const struct sampled_event *event, int thread,
                    int cpu);
/*
 * Opens the event that holds a BPF program. Children do not inherit it, because since Linux 6.10
 * the program is detached from the probe when a child with an inherited copy exits.
 */
int perf_open_program_holder(const struct sampler *sampler, const struct sampled_event *event,
                             int thread);
/* Opens an event that records nothing, and only owns a ring buffer. */
int perf_open_ring_holder(int cpu, size_t ring_bytes);
/* Sets the error from errno, and returns false. `event` may be NULL. */
bool perf_fail(const struct sampled_event *event, GError **error);

/* Decodes any record but PERF_RECORD_LOST, and passes it to the sink. */
void perf_deliver_record(const struct sampler *sampler, const struct ring *ring,
                         const struct perf_event_header *record, const struct sample_sink *sink);
