/* Describes an event of `watch` or `follow`. `rest` is the same event without its leading fields.
 */
#pragma once

#include "value_text.h"

void append_object(GString *line, const struct event *hit, const struct event *rest);
void json_put_object(json_object *object, const struct event *hit, const struct event *rest);
