/* Finds the variables that a line changed, by comparing their values before and after it. */
#pragma once

#include "resolve/line_plan.h"
#include "stream/event.h"

/* A hit of a line plan's probe. It is valid only during the call that delivers it. */
struct line_hit {
    const struct line_probe *probe;
    struct origin origin;
    const struct datum *values;
    unsigned value_count;
    bool meets_condition; /* if that is decided at this probe */
};

struct change {
    struct datum *value;      /* from data_copy() */
    struct line_pair between; /* zeros if the change is known to be that of one line */
};

/* An array of struct change that owns their values. */
GArray *changes_new(void);

/* The latest values of the variables of one call, or of one inlined callee in it. */
typedef struct watched Watched;

enum certainty { HIT_CERTAIN, HIT_AMBIGUOUS };

struct watched *watched_new(void);
void watched_free(struct watched *watched);

/* Stores a call's parameters as the first known values. */
void watched_begin(struct watched *watched, const struct line_hit *call);
/* Begins a line. Changes are added to `changes`, which is referenced until the next line. */
void watched_begin_line(struct watched *watched, const struct line_probe *line, GArray *changes);
/* Updates the values from a hit, and attributes the changes to the line that began last. */
void watched_update(struct watched *watched, const struct line_hit *hit, enum certainty certainty);
