/*
 * Applies --where to the calls of `calls`, `graph` and `slow` as they are recorded, with the same
 * tests and the same filter as `report`.
 *
 * A call's end may decide whether it is shown, so its thread's events are held back until then. If
 * they do not fit in memory, the call's callees are discarded. The call is still tested when it
 * ends, and is then shown without them.
 */
#pragma once

#include "stream/event_stream.h"

struct call_chooser_options {
    const char *condition;
    uint64_t most_calls; /* The sink closes when so many chosen calls have ended. 0 for no limit. */
    size_t most_held_bytes;
    struct event_sink *next;
};

/* The chooser lasts as long as the stream. */
struct call_chooser *call_chooser_new(const struct event_stream *stream,
                                      struct call_chooser_options options, GError **error);
bool call_chooser_take(void *chooser, const struct event *event);
/* Decides the calls that are still open, and reports what was left out. */
void call_chooser_finish(struct call_chooser *chooser, struct diagnostics *diagnostics);
