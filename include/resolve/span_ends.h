/* Describes the two ends of the `span` command's spans to the engine, which pairs their hits. */
#pragma once

#include "resolve/carried_values.h"

enum { MOST_SPAN_KEYS = 2 };

enum span_role { SPAN_OPENS, SPAN_CLOSES };

enum span_keying {
    KEYED_BY_THREAD,
    KEYED_BY_GOROUTINE,
    KEYED_BY_NUMBERS,
    /* Some key is a pointer. An address in user space matches only within one process. */
    KEYED_BY_POINTER,
};

/* What both ends of a span agree on. */
struct span_pairing {
    enum span_keying keying;
    const GPtrArray *keys; /* the names of the key fields; empty if there is none */
    unsigned pointer_key;  /* with KEYED_BY_POINTER, the index of the first key that is a pointer */
    const struct carried_values *carried;
    bool keeps_stacks; /* A span that closes is delivered with its opening hit's stack. */
    bool lists_open;   /* Spans that never close are delivered at the end. */
    /* The two ends have a site in common, at which one hit closes a span and then opens its key. */
    bool reopens_at_closing;
};

struct span_end {
    enum span_role role;
    const struct span_pairing *pairing;
};

/* The const struct plans of each end, indexed by enum span_role. */
struct span_plans {
    const GPtrArray *ends[2];
};

/*
 * Chooses how the plans' hits are paired. `keys` has the names that the user gave, and may be
 * empty. The arena owns the result.
 */
struct span_pairing *span_pairing_new(struct arena *arena, const struct span_plans *plans,
                                      const GPtrArray *keys, GError **error);

/* These return trees for one site of an end. A missing value is a tree that has no value. */

/* Returns the number that a capture, which may be NULL, has at the time of the site's hit. */
const struct expr *site_number_of(const struct site *site, const struct capture *capture);
/* Returns one word of the span's key, or NULL if the key has fewer words. */
const struct expr *span_key_word(const struct span_pairing *pairing, const struct site *site,
                                 unsigned index);
/* Returns the condition of --where at a closing site, or NULL if there is none. */
const struct expr *span_condition(const struct span_pairing *pairing, const struct site *site);
