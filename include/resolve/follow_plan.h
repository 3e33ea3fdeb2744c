/* Plans the probes that see one object wherever it is passed. */
#pragma once

#include "resolve/object_probes.h"

/* These follow a site's `enum object_field`s, and the request's shown values follow these. */
enum {
    FOLLOW_FIELD_IDENTITY = OBJECT_FIELD_COUNT,
    FOLLOW_FIELD_ORIGINAL,
    FOLLOW_FIELD_HAS_ENDED,
    FOLLOW_FIELD_COUNT
};

struct follow_request {
    struct object_request common;
    const char *start;      /* a spec whose one argument is the pointer */
    const GPtrArray *globs; /* the names of the functions to look in; empty for all */
};

/* Returns the struct object_probes. */
const GArray *follow_plan_new(const struct follow_request *request, GError **error);
/*
 * Returns whether a hook on its function's entry can stand in for the probe, because it needs only
 * the registers in which arguments are passed.
 */
bool follow_probe_fits_hook(const struct object_probe *probe);
/* Moves the probe to where the kernel accepts a kprobe, and returns false if there is no such
 * place. */
bool follow_probe_fit_kprobe(struct object_probe *probe);
