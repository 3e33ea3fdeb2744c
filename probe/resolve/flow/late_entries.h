/*
 * Moves the entry edges of `slow` past the instructions that only allocate the frame. The kernel
 * single-steps those, and a recording can move a probe on to a cheaper instruction only while its
 * frame address stays valid. An edge of --inside stays, since it must precede the call's own
 * probes.
 */
#pragma once

#include "resolve/inside_plan.h"

/* The edges are sorted by address, and have their values. */
void entries_move_past_allocation(struct inside_plan *plan);
