/* The stream's sites for a line plan: its listing, its functions and its lines. */
#pragma once

#include "resolve/line_plan.h"
#include "stream/event_stream.h"

/*
 * Adds them all. Returns a table, for the caller to free, that has the site of each struct
 * followed_copy and of each line's struct line_probe.
 */
GHashTable *add_sites_of_line_plan(struct event_stream *stream, const struct line_plan *plan);
