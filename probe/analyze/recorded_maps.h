/* Looks a key up in a map that an event has recorded. */
#pragma once

#include "spec/syntax.h"
#include "value/datum.h"

/*
 * Replaces the map with the key's value. That is absent if the map lacks the key, and unread if the
 * key may be in a part that was not recorded. Returns false if `index` is not a constant that can
 * be compared with the map's keys.
 */
bool recorded_map_look_up(const struct syntax *index, struct datum *map);
