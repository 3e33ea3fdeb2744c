/* Turns the hits of allocator_sites_find()'s sites into the events of analyze/leaks.h. */
#pragma once

#include "stream/event.h"

/* Sends an allocator's return, with the `ptr` and `size` of the object that its caller got. */
bool allocator_send_return(struct event hit, struct event_sink *sink);
