/* From a spec's arguments to what one site captures. */
#pragma once

#include "resolve/plan.h"

/* Moves a function's entry past its prologue, if the spec's variables can be read only there. */
void site_reach_variables(struct site *site, const struct plan_request *request);
/* The names (const char *) in its arguments and its condition that may be those of variables. */
GPtrArray *variables_named_by(const struct plan_request *request);

/* Why something that was asked for is not among a site's captures. */
struct site_omission {
    const char *name;
    int argument; /* as in a capture */
    GError *reason;
};

/* An array of those, which owns their reasons. */
GArray *site_omissions_new(void);
/*
 * Appends to the site's captures, to `omissions`, and to `fields` a struct field for each of
 * either. False for a fault in the spec itself.
 */
bool arguments_resolve(struct site *site, const struct plan_request *request, GArray *omissions,
                       GArray *fields, GError **error);
