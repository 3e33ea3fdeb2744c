/* Plans probes on a workload's C and C++ allocators, using only symbols and the calling
 * convention. */
#pragma once

#include "resolve/plan.h"

struct allocator_request {
    struct targets *targets;
    const GPtrArray *more_files;    /* const char *: files to search besides the workload's own */
    const GArray *inside_functions; /* struct inside_function; or NULL */
    const struct plan_options *options;
    const struct capabilities *capabilities;
};

/*
 * Returns an array that owns the struct sites in the workload's programs and libraries.
 *
 * A site at an entry has one capture. "ptr" is an object being freed, "destroyed_heap" a heap freed
 * with its objects, "deleted_heap" a heap freed without them, and "default_heap" the heap that
 * becomes the thread's default.
 *
 * An allocation is a site at a return. It has "ptr", "duration", and either "size" or the copied
 * "text". It may also have a "count" that multiplies the size, a "heap" or else "in_default_heap",
 * and "frees_on_failure". A resize in place has "extra", the optional further bytes that were
 * requested, and "granted", the resulting size.
 */
GArray *allocator_sites_find(const struct allocator_request *request, GError **error);

/* Code that a recorded process has mapped. */
struct code_mapping {
    int pid;
    uint64_t start, end;
    const char *path;      /* as that process sees it */
    struct bytes build_id; /* empty if it is not known */
};

/* Warns about each allocator that a workload turns out to have, but that none of those sites
 * covers. */
typedef struct allocator_watch AllocatorWatch;

/* Creates the watch, and checks the files that the workload starts with. */
struct allocator_watch *allocator_watch_new(struct targets *targets, const GArray *sites,
                                            struct diagnostics *diagnostics);
void allocator_watch_free(struct allocator_watch *watch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AllocatorWatch, allocator_watch_free)
void allocator_watch_note(struct allocator_watch *watch, const struct code_mapping *mapping);
bool allocator_watch_has_warned(const struct allocator_watch *watch);
