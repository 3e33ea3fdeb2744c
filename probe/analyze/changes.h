/* Which variables a line has changed, from their values where it begins and where the next does. */
#pragma once

#include "record/lines.h"

/* The latest values of the variables of one call, or of one inlined callee in it. */
typedef struct watched Watched;

struct watched *watched_new(void);
void watched_free(struct watched *watched);

/* Takes a call's parameters as known. */
void watched_begin(struct watched *watched, const struct line_hit *call);
/*
 * Takes the values of a hit. Those that the line of the probe `last` has changed go into `changes`,
 * each from data_copy(), in place of any of the same name. With `last` NULL, none does.
 */
void watched_update(struct watched *watched, const struct line_hit *hit,
                    const struct line_probe *last, GPtrArray *changes);
