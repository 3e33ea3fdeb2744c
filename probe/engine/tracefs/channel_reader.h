/*
 * Reads a recording's channels through perf, from when the probes are armed until they are removed.
 */
#pragma once

#include "channels.h"

/* The channels must have been defined. */
struct channel_reader *channel_reader_open(struct channels *channels,
                                           const struct attachment *attachment, GError **error);
void channel_reader_close(struct channel_reader *reader);

/* These implement the engine's operations of the same names. */
int channel_reader_descriptor(const struct channel_reader *reader);
void channel_reader_drain(struct channel_reader *reader, const struct hit_sink *sink);
void channel_reader_measure(struct channel_reader *reader, struct load_reading *reading);
struct sampler *channel_reader_sampler(const struct channel_reader *reader);
uint64_t channel_reader_stop(struct channel_reader *reader);
void channel_reader_finish(struct channel_reader *reader, const struct hit_sink *sink);
void channel_reader_drain_until(struct channel_reader *reader, uint64_t time,
                                const struct hit_sink *sink);
GArray *channel_reader_decode(struct channel_reader *reader, const struct event_format *format,
                              struct bytes record);
void channel_reader_catch_up(struct channel_reader *reader, uint64_t time,
                             const struct hit_sink *sink);
