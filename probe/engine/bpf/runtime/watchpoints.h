/*
 * Sets and removes the watchpoints that the slots of `watch` ask for. A thread of its own does
 * this, because the thread that chose an object may be waiting.
 */
#pragma once

#include "maps.h"

struct watchpoint_options {
    const struct watched_object *watched;
    int program;
    struct maps *maps;
    struct host *host;
    const struct sampler_options *scope;
};

struct watchpoints *watchpoints_new(const struct watchpoint_options *options);
/* It fails if an object that exists already cannot be watched. */
bool watchpoints_start(struct watchpoints *watchpoints, GError **error);
/* Removes all watchpoints for good. It may be called more than once. */
void watchpoints_stop(struct watchpoints *watchpoints);
/* After the stop, warns of the objects and the writes that went unwatched. */
void watchpoints_report(const struct watchpoints *watchpoints, struct diagnostics *diagnostics);
void watchpoints_free(struct watchpoints *watchpoints);
