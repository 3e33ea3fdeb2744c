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
    uint64_t next_time; /* of the record at `tail`; UINT64_MAX if there is none */
    bool was_crowded;   /* since it was last empty, a record may not have fitted */
    uint64_t announced; /* the losses that its records have told of, hidden events' too */
    uint64_t reported;  /* those passed on to the sink */
};

/* One perf event: a sampled_event, or the notes, of one thread or all, on one CPU. */
struct attachment {
    int fd;                            /* -1 once it is closed */
    const struct sampled_event *event; /* NULL for the notes */
    struct ring *ring;                 /* NULL if it only runs a program */
    bool is_cpu_wide;
    uint64_t lost; /* as last read */
};

struct sampler {
    struct sampler_options options;
    GPtrArray *rings;         /* struct ring; owned */
    GHashTable *events_by_id; /* perf's id -> struct sampled_event */
    GHashTable *children;     /* the ids of the live processes that the watched one has started */
    int epoll, cpu_watch;
    size_t ring_bytes[STREAM_COUNT]; /* on a CPU that was online at the start */
    bool has_started, has_stacks, has_uprobes, has_hidden_events, is_old_kernel;
    uint64_t broken_until[STREAM_COUNT]; /* records before this time may be missing */
    uint64_t merged_until;               /* no ring has an older record, as of the last look */

    GMutex lock;             /* for the next three */
    GPtrArray *events;       /* struct sampled_event, without those withdrawn; borrowed */
    GArray *attachments;     /* struct attachment */
    struct anchors *anchors; /* or NULL */

    uint64_t scratch[(1 << 16) / sizeof(uint64_t)]; /* for a record that wraps round its ring */
};

#define BASE_SAMPLE_TYPE (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME)

struct losses {
    uint64_t all, shown; /* with and without those of hidden events */
};

/* The kernel's own count of what has not fitted in a ring so far. Old kernels keep none. */
struct losses sampler_count_losses(struct sampler *sampler, const struct ring *ring);
/* A CPU that stops loses its events for good, and one that is offline takes none. */
void sampler_attach_started_cpu(struct sampler *sampler, int cpu);

/* Enters the rings and the perf events in the budget. */
bool sampler_choose_sizes(struct sampler *sampler, GError **error);
size_t sampler_ring_bytes(const struct sampler *sampler, enum stream stream, int cpu);

/* The perf event for a sampled_event, or with `event` NULL for the notes; -1 with errno set. */
int perf_open_event(struct sampler *sampler, const struct sampled_event *event, int thread,
                    int cpu);
/* One that no child inherits: since Linux 6.10, the end of an heir takes the program off the probe.
 */
int perf_open_program_holder(const struct sampler *sampler, const struct sampled_event *event,
                             int thread);
/* An event that records nothing, and only holds a ring. */
int perf_open_ring_holder(int cpu, size_t ring_bytes);
/* Sets the error from errno, and is false. `event` may be NULL. */
bool perf_fail(const struct sampled_event *event, GError **error);

/* Takes apart a record that is not about a loss, and hands it to the sink. */
void perf_deliver_record(const struct sampler *sampler, const struct ring *ring,
                         const struct perf_event_header *record, const struct sample_sink *sink);
