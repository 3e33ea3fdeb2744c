/* Turns what a probe recorded into data, as its captures and shapes describe. */
#pragma once

#include "resolve/site.h"
#include "value/datum.h"

/* The capture's form must be a number. */
struct datum datum_of_capture(const struct capture *capture, uint64_t bits);

/* Returns how many nested data the evaluation of a shape can need. */
unsigned shape_inner_data(const struct shape *shape);
/*
 * Evaluates a shape. Strings point into the state's memory. Nested data are taken from `*spare`,
 * which is advanced past them.
 */
struct datum datum_of_shape(const struct shape *shape, const struct machine_state *state,
                            struct datum **spare);
