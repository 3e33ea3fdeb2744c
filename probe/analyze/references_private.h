/* The objects that references.c tracks, from which reference_report.c makes its reports. */
#pragma once

#include "analyze/references.h"
#include "stack_rows.h"
#include "stream/spans.h"

/* The span's owner is the address space, and its key is the object's until that is reused. */
struct counted_object {
    struct open_span span;
    uint64_t number; /* It identifies the object as the owner of its struct object_stacks. */
    uint64_t key;
    enum datum_kind key_kind;
    unsigned key_size;
    int pid;
    int64_t balance;
    uint64_t unbalanced_since;
    enum object_ending ending;
    bool is_wanted, is_allocated, was_negative;
    bool is_in_constructor; /* All of its hits so far were inside an allocating function. */
    GList among_balanced;   /* Its `data` is NULL unless the object is in that queue. */
};

/* The gets, or the puts, of one object from one stack. */
struct object_stack {
    struct open_span span;
    struct stack_row *shared;
    uint64_t count;
    bool is_put;
};

struct references {
    struct span_table *objects, *object_stacks;
    struct stack_rows stacks; /* A row counts the struct object_stacks that share it. */
    GQueue balanced;          /* the objects that have ended at zero, the oldest first */
    uint64_t last_number;
    GPtrArray *constructors; /* const char *: the functions of the allocations' sites */
    bool has_frees;

    struct reference_report totals; /* what is known without looking at the current objects */
    struct arena *report_arena;     /* It owns the latest report; or NULL. */
    struct growth_history *history;
};

/* Without its allocation, an object's first references are unknown, and so is its balance. */
static inline bool lacks_allocation(const struct references *references,
                                    const struct counted_object *object)
{
    return references->totals.has_allocations && !object->is_allocated;
}
