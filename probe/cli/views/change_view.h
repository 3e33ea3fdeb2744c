/* The fields of an event, with the memory that a call has changed. */
#pragma once

#include "../output/json.h"
#include "stream/event.h"

/* As "size=0 -> 4096 kind=7". */
void append_event_fields(GString *line, const struct event *event);
/* Sets "fields" and what goes with it, and "changed" if anything has. */
void json_put_event_fields(json_object *object, const struct event *event);
