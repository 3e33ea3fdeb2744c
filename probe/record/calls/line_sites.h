/* The stream's sites for a line plan: its listing, its functions and its lines. */
#pragma once

#include "resolve/line_plan.h"
#include "stream/event_stream.h"

/*
 * Adds all the sites. Returns a table that maps each struct followed_copy, and each line's struct
 * line_probe, to its site. The caller frees the table.
 */
GHashTable *add_sites_of_line_plan(struct event_stream *stream, const struct line_plan *plan);
