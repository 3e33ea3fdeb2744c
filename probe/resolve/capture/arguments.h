/* Turns a spec's arguments into the captures of one site. */
#pragma once

#include "resolve/plan.h"

/* Moves a function's entry past its prologue, if the spec's variables can be read only there. */
void site_reach_variables(struct site *site, const struct plan_request *request);
/* Returns the names (const char *) in the request's expressions that may refer to variables. */
GPtrArray *variables_named_by(const struct plan_request *request);
/* Returns whether the spec is a tracepoint's, and records its usual fields without naming them. */
bool takes_default_fields(const struct plan_request *request);

/* A value that was requested but is not among a site's captures, and the reason. */
struct site_omission {
    const char *name;
    int argument; /* as in struct capture */
    GError *reason;
};

/* Returns an empty array of struct site_omission, which owns the reasons. */
GArray *site_omissions_new(void);
/* Appends each argument to the site's captures or to `omissions`, and in both cases appends a
 * struct field to `fields`. Fails only if the spec itself is wrong. */
bool arguments_resolve(struct site *site, const struct plan_request *request, GArray *omissions,
                       GArray *fields, GError **error);
/* Returns the name for the field of a spec's `index`th argument, which the caller frees. */
char *argument_field_name(const struct argument *argument, unsigned index);
