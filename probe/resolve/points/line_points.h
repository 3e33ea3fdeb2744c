/* Finds the sites for lines of functions and files, given by number or by pattern. */
#pragma once

#include "resolve/plan.h"

/* Appends a struct site wherever one of the lines begins. Only its address, place, function and
 * matched file are set. */
bool line_sites_add(struct image *image, const struct spec *spec, GArray *sites,
                    struct diagnostics *diagnostics, GError **error);
