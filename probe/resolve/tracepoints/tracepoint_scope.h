/* Presents a tracepoint's variables as those of a function, so that expressions can name them. */
#pragma once

#include "resolve/site.h"
#include "resolve/tracepoints.h"

struct tracepoint_scope {
    struct instance instance;
    struct tracepoint tracepoint;
    GArray *arguments, *fields; /* struct tracepoint_variable */
    struct tracepoint_variable result;
};

/* The target owns the scope, which has no variables yet. */
struct tracepoint_scope *tracepoint_scope_new(const struct target *target,
                                              struct tracepoint tracepoint);
/* Returns a site in the scope. */
struct site tracepoint_scope_site(const struct tracepoint_scope *scope,
                                  const struct target *target);
/* Appends an argument. If `name` is NULL, it is named after its position, as in "arg1". */
struct tracepoint_variable *tracepoint_scope_add_argument(struct tracepoint_scope *scope,
                                                          const char *name,
                                                          const struct type *type);

/* Returns whether the record of the site's tracepoint has a field of this name. */
bool tracepoint_records(const struct site *site, const char *name);
/* Returns whether the site is a system call that leaves the captured memory as it was. */
bool capture_is_constant_in_call(const struct site *site, const struct capture *capture);
struct value system_call_result(const struct site *site);
/* Returns the variable of the site's tracepoint whose unchanged value this is; or NULL. */
const struct tracepoint_variable *tracepoint_variable_of(const struct site *site,
                                                         const struct value *value);
