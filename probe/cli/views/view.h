/*
 * Prints a stream of events.
 *
 * A view is a pure function of its stream and its options. It reads no clock, plan, binary or
 * kernel, so a saved recording prints exactly what the live run would have printed.
 */
#pragma once

#include "view_options.h"

/*
 * The sink lasts as long as the stream, and the options must too. At the stream's end it prints the
 * `pending` diagnostics, and then what the run has lost and what it cost.
 */
struct event_sink *view_new(const struct event_stream *stream, const struct view_options *options,
                            struct diagnostics *pending);
