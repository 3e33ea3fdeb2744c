/*
 * The table of open spans, which is how cprobe pairs one event with a later one.
 *
 * A span is opened by one event and closed by another with the same key. A call is a span whose key
 * is its frame, and a leak is a span that never closed. Each span has an owner, such as a thread or
 * an address space, whose spans are listed in the order in which they were opened. A full table
 * refuses a new span and never evicts one, and the caller counts the refusal.
 */
#pragma once

#include "base/base.h"

struct span_id {
    uint64_t owner, key;
    const void *kind; /* tells apart spans with one key, such as the functions in one frame */
};

/* A table's spans may be larger, and then begin with this. */
struct open_span {
    struct span_owner *owner;
    uint64_t key;
    const void *kind;
    struct open_span *outer, *inner; /* the owner's previous and next span; or NULL */
};

/* An owner exists while it has a span. It may be larger too. */
struct span_owner {
    uint64_t id;
    struct open_span *outermost, *innermost;
    size_t count;
};

struct span_table_options {
    size_t span_size, owner_size; /* 0 for the plain structs */
    size_t most_spans;            /* 0 for no limit */
    bool is_indexed; /* span_find() needs this, and no two spans may then share an id. */
    GDestroyNotify clear_span, clear_owner; /* Either may be NULL. */
};

typedef struct span_table SpanTable;

struct span_table *span_table_new(struct span_table_options options);
void span_table_free(struct span_table *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SpanTable, span_table_free)

/* Returns a span whose own part is zeroed, or NULL if the table is full. */
void *span_open(struct span_table *table, struct span_id id);
void *span_find(const struct span_table *table, struct span_id id);
void span_close(struct span_table *table, void *span);

/* These two return NULL if the owner has no span. */
void *span_owner(const struct span_table *table, uint64_t owner);
void *span_innermost(const struct span_table *table, uint64_t owner);
/* Closes all of the owner's spans, if it has any. */
void span_close_owner(struct span_table *table, uint64_t owner);
void span_close_all(struct span_table *table);

typedef bool span_owner_test(const void *owner, const void *data);
/* The owners that pass the test, or with NULL all, by their ids. The array is the caller's. */
GPtrArray *span_owners(const struct span_table *table, span_owner_test *test, const void *data);

/* `span` is each of an owner's spans, from the outermost. The loop must not close one. */
#define FOR_EACH_SPAN(type, span, owner)                                                           \
    for (typeof(type) *span = (void *)((const struct span_owner *)(owner))->outermost; span;       \
         span = (void *)((const struct open_span *)span)->inner)
