#pragma once

#include "tracefs/sampler.h"

#include <linux/perf_event.h>

struct ring {
    int cpu, fd;
    struct perf_event_mmap_page *control;
    const uint8_t *data;
    size_t size;
    uint64_t head, tail;
    uint64_t next_time; /* of the record at `tail`; UINT64_MAX if there is none */
};

struct sampler {
    struct sampler_options options;
    GArray *rings;
    GArray *descriptors;     /* int: all but the rings' own */
    GHashTable *events;      /* by perf's id */
    struct anchors *anchors; /* or NULL */
    int epoll;
    bool has_stacks, has_uprobes, is_old_kernel, is_stopped;
    uint64_t lost_told, lost_counted;
    uint64_t scratch[(1 << 16) / sizeof(uint64_t)]; /* for a record that wraps round its ring */
};

#define BASE_SAMPLE_TYPE (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME)
