/* Events counted by their keys and stacks, whether they come one by one or as an engine's tallies.
 */
#pragma once

#include "analyze/distribution.h"
#include "base/table.h"
#include "record/recorder.h"

enum { MOST_COUNTED_KEYS = 131072 };

struct count_row {
    struct row row;
    const char *event;
    struct datum *keys;          /* NULL if there are none */
    GArray *stack;               /* struct frame; or NULL */
    struct distribution amounts; /* of the events whose amount could be read */
};

/* An event's last fields are its keys, and then perhaps its amount. */
typedef struct counts {
    unsigned key_count;
    bool has_amount;
    struct table *rows;
    unsigned row_count;
    uint64_t uncounted; /* events that found the table full */
    GByteArray *key;    /* room for a row's */
} Counts;

struct counts *counts_new(void);
void counts_free(struct counts *counts);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Counts, counts_free)

void counts_add_event(struct counts *counts, const struct event *event);
/* `keys` has only the keys as its fields. */
void counts_add_tally(struct counts *counts, const struct event *keys, const struct tally *tally);
/* An array that borrows the struct count_rows, the most frequent first. */
GPtrArray *counts_rows(const struct counts *counts);
void counts_empty(struct counts *counts);
