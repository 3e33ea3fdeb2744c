/* Saves a stream of events in an SQLite file. docs/saved-recordings.md describes the format. */
#pragma once

#include "stream/event_stream.h"

/*
 * Checks that the file can be written, but creates it only at the first event, so a run that fails
 * to start leaves an existing file alone. The writer lasts as long as the stream.
 */
struct recording_writer *recording_writer_new(const struct event_stream *stream, const char *path,
                                              GError **error);
/* Each tick commits what has come so far. After a failure it wants no more events. */
bool recording_writer_take(void *writer, const struct event *event);
/* After the stream's end: closes the file, and fails if anything could not be written. */
bool recording_writer_finish(struct recording_writer *writer, GError **error);

/* Returns the paths of the files that SQLite may keep beside a recording. The caller frees them. */
GStrv recording_journals(const char *path);
