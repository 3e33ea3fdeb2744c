/*
 * The ways into each line of optimized code, from its instructions and its line table.
 *
 * gcc merges the like ends of two branches, and keeps the lines of only one. It also leaves the
 * marker of a statement that has no instructions in front of a label, where it has the address of
 * what follows. Either way, a line's probe fires when another line has run. The debug information
 * does not say where this has happened, so ambiguity.c goes by how each hit was reached.
 *
 * Go computes a line's values ahead of a test or a loop, and moves the line's row with them.
 */
#pragma once

#include "line_plan_private.h"

/* Fills in the `ways_in` of the plan's probes from `first` on, which are the holder's lines. */
void planner_find_ways_in(struct line_planner *planner, const struct instance *holder,
                          unsigned first);
