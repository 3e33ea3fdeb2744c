/* Delivers the spans of the `span` command that are still open when a recording has stopped. */
#pragma once

#include "ring_reader.h"

struct open_span_listing {
    const struct maps *maps;
    const GPtrArray *probes;
    struct ring_reader *reader;
    uint64_t stop_time;
};

/* The oldest come first. It does nothing unless the spans' pairing `lists_open`. */
void open_spans_deliver(const struct open_span_listing *listing, const struct hit_sink *sink);
