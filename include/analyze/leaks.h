/* Objects that were allocated and not freed, grouped by where they were allocated. */
#pragma once

#include "analyze/table.h"
#include "record/event.h"

struct leak_group {
    struct row row; /* counts the objects, and sums their bytes */
    GArray *stack;  /* struct frame */
};

typedef struct leaks Leaks;

struct leaks *leaks_new(void);
void leaks_free(struct leaks *leaks);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Leaks, leaks_free)

/* `size` is NULL if it is not known. */
void leaks_note_allocation(struct leaks *leaks, const struct event *event, uint64_t key,
                           const uint64_t *size);
/* Before an allocation that took so long: what the thread allocated meanwhile was on its behalf. */
void leaks_forget_inner(struct leaks *leaks, const struct event *event, uint64_t duration);
void leaks_note_free(struct leaks *leaks, const struct event *event, uint64_t key);
/* Its last free is then final, which a failed realloc could else take back. */
void leaks_note_task_end(struct leaks *leaks, const struct origin *origin);
/* How many failed reallocs may or may not have freed their object. */
uint64_t leaks_doubts(const struct leaks *leaks);
/* At the end, if the events' names were deferred: joins the groups that then look the same. */
void leaks_name_stacks(struct leaks *leaks, unsigned depth);
/* An array that borrows the struct leak_groups, largest first. */
GPtrArray *leaks_report(struct leaks *leaks);
