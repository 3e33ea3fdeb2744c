/*
 * A backlog extends the ring buffer with memory that is allocated only when a burst needs it. Its
 * thread copies each record out of the ring buffer, so that the reader may stall or fall behind.
 * A record keeps the position that it had in the ring buffer.
 */
#pragma once

#include "maps.h"

/* No record may be larger than `record_bytes`. */
struct backlog *backlog_new(struct maps *maps, size_t most_bytes, size_t record_bytes,
                            GError **error);
void backlog_free(struct backlog *backlog);
/* An edge-triggered epoll reports this whenever the ring buffer has woken the thread. */
int backlog_descriptor(const struct backlog *backlog);

/* These two work as bpf_ring_read() and bpf_ring_release() do. */
struct bytes backlog_read(struct backlog *backlog, uint64_t *position);
void backlog_release(struct backlog *backlog, uint64_t position);
