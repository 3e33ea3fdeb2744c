/* Divides a saved stream into periods of another length than its run had, for `report`. */
#pragma once

#include "stream/event_stream.h"

/*
 * Returns a sink that replaces the stream's EVENT_PERIODs with its own, or for a length of 0 only
 * removes them. The first period begins at the first event. The sink lasts as long as the stream.
 */
struct event_sink *periods_new(const struct event_stream *stream, int64_t microseconds,
                               struct event_sink *next);
