/* The C and C++ allocators of a workload, from symbols and the calling convention alone. */
#pragma once

#include "resolve/plan.h"

struct allocator_request {
    struct targets *targets;
    const GPtrArray *more_files; /* const char *: to look in, besides the workload's own */
    const struct plan_options *options;
    const struct capabilities *capabilities;
};

/*
 * The struct sites in the workload's programs and libraries, which the array owns.
 *
 * A site at an entry has one capture: "ptr" is freed, "destroyed_heap" is freed with its objects,
 * "deleted_heap" without them, and "default_heap" becomes the thread's.
 *
 * An allocation is a return. It has "ptr", "duration", and either "size" or the copied "text". It
 * may have a "count" of such sizes; a "heap", or else "in_default_heap"; and "frees_on_failure".
 * If it resizes in place, it was asked for up to "extra" bytes more, and has "granted" so many.
 */
GArray *allocator_sites_find(const struct allocator_request *request, GError **error);

/* Code that a recorded process has mapped. */
struct code_mapping {
    int pid;
    uint64_t start, end;
    const char *path;      /* as that process sees it */
    struct bytes build_id; /* none if it is not known */
};

/* Warns of each allocator that a workload turns out to have, and that none of those sites is in. */
typedef struct allocator_watch AllocatorWatch;

/* It looks at the files that the workload starts with. */
struct allocator_watch *allocator_watch_new(struct targets *targets, const GArray *sites,
                                            struct diagnostics *diagnostics);
void allocator_watch_free(struct allocator_watch *watch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AllocatorWatch, allocator_watch_free)
void allocator_watch_note(struct allocator_watch *watch, const struct code_mapping *mapping);
bool allocator_watch_has_warned(const struct allocator_watch *watch);
