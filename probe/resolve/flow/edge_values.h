/* Gives the edges of an inside_plan the values by which `slow` chooses and groups its calls. */
#pragma once

#include "resolve/inside_plan.h"

/* Names a function's entry as a call tree does, and moves it to where it has its parameters. */
void entry_reach_parameters(struct site *entry, const struct spec *spec);
/* Adds the captures that struct edge_values describes to each entry and each end. */
bool edges_add_values(struct inside_plan *plan, const struct inside_request *request,
                      GError **error);
