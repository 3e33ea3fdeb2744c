/* Lists what can be probed: the variables at a point, and the functions of a target. */
#pragma once

#include "resolve/plan.h"
#include "spec/filter.h"

enum availability { AVAILABLE, AVAILABLE_TO_TRACE, UNAVAILABLE_HERE, UNAVAILABLE_ANYWHERE };

struct surveyed_variable {
    const char *name, *type;
    enum availability availability;
    const char *ranges; /* "f+[0-38,40-52]"; NULL unless `with_ranges` is set */
};

struct surveyed_site {
    struct image *image;
    uint64_t address;
    const struct tracepoint *tracepoint; /* if it is set, there is no address */
    GArray *variables;                   /* struct surveyed_variable, sorted by type, then name */
};

struct survey_options {
    struct target_request target;
    struct diagnostics *diagnostics;
    const struct capabilities *capabilities;
    const struct tracepoint_catalog *tracepoints; /* needed only if the spec names tracepoints */
    enum variable_scope scope;
    bool no_inlines, with_ranges;
    const struct filter *filter;
};

/*
 * Returns a struct surveyed_site for each site of the spec's point. The array owns their variables.
 */
GArray *survey_variables(struct targets *targets, const struct spec *spec,
                         const struct survey_options *options, GError **error);

enum name_spelling { NAMES_AS_LINKED, NAMES_DEMANGLED };

/*
 * Returns the sorted names of the functions, followed by those of the SDT markers. Each name is a
 * valid spec. The running kernel's list includes its loaded modules. The target owns the names.
 */
GPtrArray *survey_functions(const struct target *target, const struct filter *filter,
                            enum name_spelling spelling);
/* Returns, in the same form, the symbols that a function's name matches in a spec. */
GPtrArray *survey_symbols_of(const struct target *target, const char *name,
                             enum name_spelling spelling);
