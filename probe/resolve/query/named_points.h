/* Recovers the point that the user asked for from an event's default name. */
#pragma once

#include "resolve/image.h"

struct source_point {
    const char *function;
    struct position declared;
    unsigned line; /* absolute; 0 for the function's entry */
};

/*
 * `chain` holds the struct source_frames at the address. Returns false if the name matches nothing
 * there.
 */
bool point_from_event_name(struct image *image, uint64_t address, const GArray *chain,
                           const char *event, struct source_point *point);
