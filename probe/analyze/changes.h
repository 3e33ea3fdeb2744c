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
 * A line begins. The variables that it turns out to have changed will go into `changes`, each from
 * data_copy(). It holds a reference to that array for some lines more.
 */
void watched_begin_line(struct watched *watched, const struct line_probe *line, GPtrArray *changes);
/* The lines before the last have been shown, so what they turn out to have changed goes to that
 * one. */
void watched_close_earlier_lines(struct watched *watched);
/* Takes the values of a hit, and gives each change to the line that made it. */
void watched_update(struct watched *watched, const struct line_hit *hit);
