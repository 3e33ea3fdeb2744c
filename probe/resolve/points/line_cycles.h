/* Finds loops whose code all belongs to one source line. */
#pragma once

#include "resolve/image.h"
#include "value/debug_source.h"

/* Returns whether control can go from the place into a loop without leaving the place's line. */
bool line_holds_whole_loop(struct image *image, const struct place *place);
