/* What there is to probe: the variables at a point, and the functions of a target. */
#pragma once

#include "resolve/filter.h"
#include "resolve/plan.h"

enum availability { AVAILABLE, AVAILABLE_TO_TRACE, UNAVAILABLE_HERE, UNAVAILABLE_ANYWHERE };

struct surveyed_variable {
    const char *name, *type;
    enum availability availability;
    const char *ranges; /* "f+[0-38,40-52]", if asked for */
};

struct surveyed_site {
    uint64_t address;
    GArray *variables; /* sorted by type, then name */
};

struct survey_options {
    struct plan_options plan;
    bool with_globals, with_ranges;
    const struct filter *filter;
};

/* One surveyed_site for each place of the spec's point. */
GArray *survey_variables(const struct target *target, const struct spec *spec,
                         const struct survey_options *options, GError **error);
/* Sorted names of functions, then of SDT markers, each of which is a valid spec. The image owns
 * them. */
GPtrArray *survey_functions(struct image *image, const struct filter *filter, bool demangled);
