/* An event as the `events` view of a saved recording shows it. */
#pragma once

#include "stream/event.h"

/* Returns the `event` column, or NULL if the view leaves the event out. */
const char *public_name_of(const struct event *event);
/* Appends the `fields` column: a JSON object. The buffer is for event_distinct_fields(). */
void append_public_fields(GString *json, const struct event *event, GArray *buffer);
