/*
 * Finds how control can reach each line of optimized code, from its instructions and line table.
 *
 * gcc merges the identical tails of two branches, and keeps the lines of only one. It also leaves
 * the marker of a statement with no instructions in front of a label, where it has the address of
 * the code that follows. In both cases, a line's probe fires when another line has run. The debug
 * information does not say where this has happened, so ambiguity.c decides by how each hit was
 * reached.
 *
 * Go hoists a line's computations above a test or a loop, and moves the line's row with them.
 */
#pragma once

#include "line_plan_private.h"

/* Fills in `ways_in` for the plan's probes from index `first` on, which are the holder's lines. */
void planner_find_ways_in(struct line_planner *planner, const struct instance *holder,
                          unsigned first);
