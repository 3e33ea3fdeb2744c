/* Events and sites that unit tests make up. */
#pragma once

#include "stream/event_stream.h"

static inline const struct event_site *made_up_function(struct event_stream *stream,
                                                        const char *name)
{
    return event_stream_add_site(
        stream, (struct event_site){.role = SITE_FUNCTION, .name = name, .function = name});
}
