/* Plans a hardware watchpoint on an expression, and the probes that begin and end it. */
#pragma once

#include "resolve/object_probes.h"

/* A trap has these fields, and then the request's shown values. */
enum { TRAP_FIELD_ADDRESS, TRAP_FIELD_OLD, TRAP_FIELD_NEW, TRAP_FIELD_COUNT };

struct watch_request {
    struct object_request common;
    const char *expression;
    const char *at;                       /* a spec without arguments; or NULL for a global */
    const struct condition *at_condition; /* which of its hits begin a watch; or NULL */
    bool includes_reads;
};

/* Returns the struct object_probes. */
const GArray *watch_plan_new(const struct watch_request *request, GError **error);
