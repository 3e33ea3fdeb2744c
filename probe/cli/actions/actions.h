/* The actions of the command line that is compatible with perf probe. */
#pragma once

#include "../options/options.h"
#include "spec/filter.h"

struct probe_options {
    struct common_options common;
    GPtrArray *subjects; /* the values of -d, -l, -L, -V or -F */
    GPtrArray *types;    /* the values of --type */
    const char *filter;
    bool force, dry_run, externs, range, bootconfig;
    bool demangle, demangle_kernel;
};

typedef bool action(struct probe_options *options, struct targets *targets, GError **error);
action add_probes, show_definitions, delete_probes, list_probes, show_lines, show_variables,
    show_types, show_functions;

/* Returns a filter that matches any of the subjects. If there are none, `otherwise` is its text. */
struct filter *subjects_filter(const struct probe_options *options, const char *otherwise,
                               GError **error);
