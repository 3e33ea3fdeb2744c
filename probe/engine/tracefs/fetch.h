/* A capture in the kernel's fetch language. */
#pragma once

#include "resolve/site.h"
#include "tracefs/probes.h"

/* Its "FETCH:TYPE", for the caller. The error is ERROR_NEEDS_TRACE if a recipe would do, and
 * ERROR_NEEDS_BPF if only a program would. */
char *capture_fetch(const struct kernel_features *features, const struct site *site,
                    const struct capture *capture, GError **error);

enum { MOST_INPUTS = 16 };

/* A capture as raw inputs for the kernel to fetch, and the arithmetic left to do on them. */
struct recipe {
    GPtrArray *inputs;       /* "FETCH:TYPE"; the caller's */
    const struct expr *expr; /* with register N standing for input N */
};

bool capture_recipe(const struct kernel_features *features, const struct site *site,
                    const struct capture *capture, struct recipe *recipe, GError **error);
