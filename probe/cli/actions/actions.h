/* The actions of perf probe's command line. */
#pragma once

#include "../options/options.h"
#include "spec/filter.h"

struct probe_options {
    struct common_options common;
    GPtrArray *subjects; /* the values of -d, -l, -L, -V or -F */
    GPtrArray *types;    /* those of --type */
    const char *filter;
    bool force, dry_run, externs, range, bootconfig;
    bool demangle, demangle_kernel;
};

typedef bool action(struct probe_options *options, struct targets *targets, GError **error);
action add_probes, show_definitions, delete_probes, list_probes, show_lines, show_variables,
    show_types, show_functions;

/* A filter for any of the subjects, or `otherwise` if there are none. */
struct filter *subjects_filter(const struct probe_options *options, const char *otherwise,
                               GError **error);
