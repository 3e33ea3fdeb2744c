/*
 * The memory that one recording may use for its buffers, maps, probes and queues. Each of them is
 * charged an estimate before it is allocated, and is shrunk or refused if it does not fit.
 *
 * The budget is a quarter of the spare memory. The rest is left for the target, which may share the
 * cgroup and may still grow. Memory that the kernel charges to no cgroup counts too.
 */
#pragma once

#include "kernel/spare_memory.h"

typedef struct memory_budget MemoryBudget;

/* Takes ownership of `spare.cgroup`. */
struct memory_budget *memory_budget_new(struct spare_memory spare);
void memory_budget_free(struct memory_budget *budget);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MemoryBudget, memory_budget_free)

/* A request for a number of equal units, such as a buffer's bytes or a table's rows. */
struct memory_request {
    const char *what; /* a plural such as "event buffers"; it must outlive the budget */
    const char *hint; /* shown if the request is refused; may be NULL */
    size_t unit_bytes;
    size_t wanted, least; /* in units */
};

/*
 * Charges the wanted units to the budget. Their number is first halved until they use at most half
 * of what is left, but never to below `least`. Returns the number charged, or 0 if even that does
 * not fit. Here and below, a NULL budget has no limit.
 */
size_t memory_budget_fit(struct memory_budget *budget, struct memory_request request,
                         GError **error);
/* Charges an allocation that cannot shrink. */
bool memory_budget_take(struct memory_budget *budget, const char *what, size_t bytes,
                        GError **error);

/* The size of each buffer in a set of equal buffers. */
struct buffer_size {
    size_t chosen; /* the user's choice, which is never shrunk; or 0 */
    size_t usual;  /* the default, which may be shrunk */
};

/* Charges `count` event buffers as memory_budget_fit() does. Returns the size of each in bytes. */
size_t memory_budget_fit_buffers(struct memory_budget *budget, struct buffer_size size,
                                 size_t count, GError **error);

size_t memory_budget_left(const struct memory_budget *budget);
/* Describes the charges and the budget for the user. The caller frees the text. */
char *memory_budget_summary(const struct memory_budget *budget);
