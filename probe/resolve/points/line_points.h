/* Probing the lines of functions and files, by number or by pattern. */
#pragma once

#include "resolve/plan.h"

/* Appends a struct site, with only its place and function, wherever one of the lines begins. */
bool line_sites_add(struct image *image, const struct spec *spec, GArray *sites,
                    struct diagnostics *diagnostics, GError **error);
