/* The stages that keep only the first or the last events of a stream. */
#pragma once

#include "stream/event.h"

/* For --count: closes after `count` hits, or calls within `depth` levels (0 for all levels). */
struct event_sink *first_events_new(struct arena *arena, uint64_t count, unsigned depth,
                                    struct event_sink *next);

enum { MOST_LAST_EVENTS = 1000000 };

/*
 * For --last, a flight recorder: passes on the last `count` events when the stream ends. Returns
 * and losses do not count. The calls that were still open before the first of those events come
 * ahead of it.
 */
struct event_sink *last_events_new(struct arena *arena, uint64_t count, struct event_sink *next);
