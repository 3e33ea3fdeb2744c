/*
 * Taking uprobes off a file before it is written to.
 *
 * A uprobe belongs to an inode and an offset, so it would land in the middle of whatever code is
 * copied over the file. With a read lease, the kernel holds up a writer's open() and tells us.
 */
#pragma once

#include "base/base.h"

typedef struct leases Leases;

/* `on_write` is called on another thread, and the writer waits until it returns. */
struct leases *leases_new(void (*on_write)(void *state, const char *path), void *state);
/* 0, or an errno: EAGAIN if the file is open for writing already. `path` must outlive the leases.
 */
int leases_take(struct leases *leases, const char *path);
/* No more can be taken after this. */
void leases_watch(struct leases *leases);
void leases_free(struct leases *leases);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Leases, leases_free)
