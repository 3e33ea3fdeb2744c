/*
 * Returns with no return probe. That replaces the return address, which an exception, a panic or a
 * moving stack cannot survive, so a recording puts a probe on each of the function's exits instead.
 */
#pragma once

#include "resolve/site.h"

/* Turns a return's site into one that stands for all its exits, if its code has need of that. */
void site_prefer_exits(struct site *site);
/* A struct site for each exit of such a one, whose captures are known. Each has a reference to its
 * captures. */
GArray *exit_sites_new(const struct site *model);
