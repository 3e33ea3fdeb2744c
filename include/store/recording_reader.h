/* Reads a saved recording, which may come from anywhere and so is not trusted. */
#pragma once

#include "stream/event_stream.h"

/* Fills in a new stream's header, sites and messages. The reader lasts as long as the stream. */
struct recording_reader *recording_reader_open(struct event_stream *stream, const char *path,
                                               GError **error);
/* Gives the sink every event. A recording that lacks its end gets one, which says so. */
bool recording_reader_replay(struct recording_reader *reader, struct event_sink *sink,
                             GError **error);
