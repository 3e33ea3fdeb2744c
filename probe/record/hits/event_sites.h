/* Creates the sites that a recorder's events refer to. */
#pragma once

#include "recorder_private.h"

/* Returns a site with the event's function and its fields' expressions. The arena owns the text. */
struct event_site describe_fields(const struct plan *plan, const struct probe_event *event,
                                  struct arena *arena);
/* Adds the site to the stream if the binding's subscription has one, and otherwise tags it. */
const struct event_site *event_site_of_binding(const struct recorder *recorder,
                                               const struct binding *binding);
