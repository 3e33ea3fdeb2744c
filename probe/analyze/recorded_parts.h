/* Finds the parts of an expression whose values an event has recorded. */
#pragma once

#include "spec/syntax.h"
#include "stream/event.h"

struct recorded_part {
    const struct syntax *syntax;
    const struct syntax *use; /* the operation that has it as an operand; or NULL */
    struct datum value;       /* Its name is the part's text. */
    bool is_absent; /* It is the lookup of a key that its map lacks, and so its value is unread. */
    bool is_compared_with_text;
    bool is_added; /* It is an operand of + or -. */
};

/* The finder caches the texts of expressions, and lasts as long as the arena. */
struct recorded_parts *recorded_parts_new(struct arena *arena);
/*
 * Returns the largest parts (struct recorded_part), which last until the next call. If the rest
 * needs memory or anything else of the live run, it returns NULL and sets `missing` to that text.
 */
const GArray *recorded_parts_find(struct recorded_parts *finder, const struct syntax *syntax,
                                  const struct event *event, const char **missing);
