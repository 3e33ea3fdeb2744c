/* Objects that were allocated and not freed, grouped by where they were allocated. */
#pragma once

#include "base/table.h"
#include "stream/event.h"

struct leak_group {
    struct row row;    /* counts the objects, and sums their bytes */
    GArray *stack;     /* struct frame */
    uint64_t replaced; /* objects whose key was allocated again while they were live */
};

/* NULL if the event has no such number. */
static inline const uint64_t *number_in_event(const struct event *event, const char *field)
{
    const struct datum *datum = event_field(event, field);
    return datum && datum_is_integer(datum) ? &datum->number : NULL;
}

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

/* A heap, as in mimalloc, is known by its address. With 0 it is the thread's default. */
void leaks_put_in_heap(struct leaks *leaks, const struct event *event, uint64_t key, uint64_t heap);
void leaks_set_default_heap(struct leaks *leaks, const struct event *event, uint64_t heap);
/* The first frees the heap's objects, and the second lets them outlive it. */
void leaks_destroy_heap(struct leaks *leaks, const struct event *event, uint64_t heap);
void leaks_delete_heap(struct leaks *leaks, const struct event *event, uint64_t heap);

/* Its last free is then final, which a failed realloc could else take back. */
void leaks_note_task_end(struct leaks *leaks, const struct origin *origin);
/* An exec has replaced this address space, so its objects are no leaks. */
void leaks_replace_space(struct leaks *leaks, unsigned space);
/* How many objects went in that way. */
uint64_t leaks_ended_by_exec(const struct leaks *leaks);
/* How many failed reallocs may or may not have freed their object. */
uint64_t leaks_doubts(const struct leaks *leaks);
/*
 * At the end, if the events' names were deferred: joins the groups that then look the same. Returns
 * how many stacks of live objects only their inlined frames have made too deep.
 */
unsigned leaks_name_stacks(struct leaks *leaks, unsigned depth);
/* An array that borrows the struct leak_groups, largest first. */
GPtrArray *leaks_report(struct leaks *leaks);
/* Likewise the groups that have `replaced` objects, those with the most first. */
GPtrArray *leaks_replaced(const struct leaks *leaks);
