/* Reading back, from an event's default name, the point that was asked for. */
#pragma once

#include "resolve/image.h"

struct source_point {
    const char *function;
    struct position declared;
    unsigned line; /* absolute; 0 for the function's entry */
};

/* False if the name fits nothing at the address, whose struct source_frames are `chain`. */
bool point_from_event_name(struct image *image, uint64_t address, const GArray *chain,
                           const char *event, struct source_point *point);
