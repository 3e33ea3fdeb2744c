/* Finds the sites for a request to plan a tracepoint or a system call. */
#pragma once

#include "resolve/plan.h"

/* Returns struct sites without captures. It fails if the engine cannot probe tracepoints. */
GArray *tracepoint_candidates(struct targets *targets, const struct plan_request *request,
                              GError **error);
/* If a tracepoint has the name of the function that was not found, the hint becomes its spec. */
void suggest_tracepoint(const struct plan_request *request, GError **error);
