/*
 * File leases, which let cprobe remove its uprobes before a probed file is overwritten.
 *
 * A uprobe belongs to an inode and an offset, so it would land in the middle of whatever code is
 * copied over the file. While cprobe holds a read lease, the kernel blocks a writer's open() and
 * sends cprobe SIGIO.
 */
#pragma once

#include "base/base.h"

typedef struct leases Leases;

/* `on_write` is called on another thread, and the writer waits until it returns. */
struct leases *leases_new(void (*on_write)(void *state, const char *path), void *state);
/*
 * Returns 0 or an errno, which is EAGAIN if the file is already open for writing. `path` must
 * outlive `leases`.
 */
int leases_take(struct leases *leases, const char *path);
/* Starts the thread that waits for writers. No more leases can be taken after this call. */
void leases_watch(struct leases *leases);
void leases_free(struct leases *leases);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Leases, leases_free)
