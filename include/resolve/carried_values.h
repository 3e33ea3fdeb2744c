/*
 * Lets the expressions of `span` use values from both ends. They are evaluated at the closing hit.
 * Each part of them that needs only the opening hit is evaluated there instead, and its result is
 * carried in the span. So a pointer is followed at the time and in the process that it is valid.
 */
#pragma once

#include "base/buckets.h"
#include "resolve/plan.h"

/*
 * CONTEXT_OPENING is the address of a block that begins with the opening hit's time. Each carried
 * value follows as a word and then a number or a string. The word is 0 if the value was not read,
 * and otherwise 1 plus the length of a string.
 */
enum {
    FIRST_CARRIED_OFFSET = sizeof(uint64_t),
    /* One extra byte shows that a string was truncated, and another holds a terminating zero. */
    CARRIED_TEXT_BYTES = MOST_KEY_TEXT_BYTES + sizeof(uint64_t)
};

struct carried_value {
    const char *name; /* of the field that stands for it at the closing end */
    bool is_whole;    /* It is a table's key or amount, and so keeps its form. */
    bool is_text;
    bool is_function; /* It is $function, which no probe can read, but each site knows. */
    unsigned offset;  /* in the block */
};

/* The first extras of a closing site. A table's keys and amount come after them. */
enum { EXTRA_OF_DURATION, EXTRA_OF_CONDITION };

struct carried_values {
    GArray *values; /* struct carried_value, one for each of the opening end's extras */
    unsigned block_bytes;
    bool has_condition;
    /* These are the plan options for each end. */
    GPtrArray *opening_extras, *closing_extras; /* struct argument */
    GArray *closing_fields;                     /* struct field */
};

struct carry_request {
    struct arena *arena;
    /* const struct plan, made without extras. They say which names each end has. */
    const GPtrArray *opening_drafts, *closing_drafts;
    const struct condition *condition; /* or NULL */
    const GPtrArray *table;            /* struct argument: the keys, and then the amount */
};

/* Divides the expressions between the ends. The arena owns the result. */
struct carried_values *carried_values_new(const struct carry_request *request);
/* Lays out the block and makes the `closing_fields`, once the opening end has its final plans. */
bool carried_values_settle(struct carried_values *carried, struct arena *arena,
                           const GPtrArray *opening_plans, GError **error);
