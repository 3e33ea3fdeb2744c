/* From the hits of allocator_sites_find()'s sites to the events that analyze/leaks.h describes. */
#pragma once

#include "stream/event.h"

/* Sends an allocator's return with `ptr` and `size` as the caller understands them. */
bool allocator_send_return(struct event hit, struct event_sink *sink);
