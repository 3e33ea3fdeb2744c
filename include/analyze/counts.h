/* Counts events by their keys and stacks, whether they come one by one or as the kernel's tallies.
 */
#pragma once

#include "analyze/row_order.h"
#include "base/table.h"

enum { MOST_COUNTED_KEYS = 131072 };

struct count_row {
    struct row row;
    const char *event;
    struct datum *keys;          /* NULL if there are none */
    const struct stack *stack;   /* or NULL */
    struct distribution amounts; /* of the events whose amount could be read */
};

struct counts {
    unsigned key_count;
    bool has_amount;
    struct table *rows;
    uint64_t uncounted; /* the events that found the table full */
    GByteArray *key;    /* a buffer for one row's key */
};

/* The counts last as long as the arena. The caller sets `key_count` and `has_amount`. */
struct counts *counts_new(struct arena *arena);
/* Takes a tally, or a hit whose last fields are the keys and then perhaps the amount. */
void counts_add(struct counts *counts, const struct event *event);
/* Returns an array that borrows the struct count_rows. The usual order is by count. */
GPtrArray *counts_rows(const struct counts *counts, enum row_sort sort);
void counts_empty(struct counts *counts);
/* Appends bytes that are equal for the keys that share a row. */
void counts_append_keys(GByteArray *key, const struct datum *keys, unsigned count);
/* Returns the keys as a row has them, for g_rc_box_release(); or NULL if there are none. */
struct datum *counts_copy_keys(const struct datum *keys, unsigned count);
/* Returns false if the datum is not an integer that was read. */
bool amount_of_datum(const struct datum *datum, amount *value);
