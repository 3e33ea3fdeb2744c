/* Finds the file that has the globals of an expression, and where a command first has them. */
#pragma once

#include "object_sites.h"

/* Sets `scope` to a site from which the globals can be named, and `result` to the expression there.
 */
bool global_find_scope(const struct object_request *request, const struct argument *expression,
                       struct site *scope, struct operand *result, GError **error);
/* Adds the probes that begin to watch this address of a program, in each process that loads it. */
bool global_add_beginnings(const struct object_planner *planner, const struct expr *address,
                           GError **error);
