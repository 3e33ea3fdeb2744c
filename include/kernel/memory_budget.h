/*
 * The memory that one recording may take for its buffers, maps, probes and queues. Each is entered
 * here with an estimate before it is made, and is shrunk or refused if it does not fit.
 *
 * The budget is a quarter of the spare memory. The rest is for the target, which may share the
 * cgroup and may not have grown yet. Memory that the kernel charges to no cgroup counts too.
 */
#pragma once

#include "kernel/spare_memory.h"

typedef struct memory_budget MemoryBudget;

/* It takes the cgroup's name. */
struct memory_budget *memory_budget_new(struct spare_memory spare);
void memory_budget_free(struct memory_budget *budget);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MemoryBudget, memory_budget_free)

/* Something that is made of like units, such as a buffer's bytes or a table's rows. */
struct memory_request {
    const char *what; /* a plural that outlasts the budget, such as "event buffers" */
    const char *hint; /* for a refusal; or NULL */
    size_t unit_bytes;
    size_t wanted, least; /* units */
};

/*
 * Takes the wanted units. They are first halved, but not below the least, until they leave as much
 * of the budget as they take. Returns how many that is, or 0 if even the least do not fit.
 * Here and below, a NULL budget has no limit.
 */
size_t memory_budget_fit(struct memory_budget *budget, struct memory_request request,
                         GError **error);
/* The same for what cannot shrink. */
bool memory_budget_take(struct memory_budget *budget, const char *what, size_t bytes,
                        GError **error);

/* How large a set of like buffers should be, each. */
struct buffer_size {
    size_t chosen; /* by the user, and so never shrunk; or 0 */
    size_t usual;  /* otherwise */
};

/* Likewise for `count` event buffers. Returns the bytes of each. */
size_t memory_budget_fit_buffers(struct memory_budget *budget, struct buffer_size size,
                                 size_t count, GError **error);

size_t memory_budget_left(const struct memory_budget *budget);
/* Sentences about what has been taken, and of what budget, for the caller to free. */
char *memory_budget_summary(const struct memory_budget *budget);
