#pragma once

#include "../points/regions.h"
#include "resolve/line_plan.h"

/* For one function in one target. */
struct line_planner {
    const struct line_plan_request *request;
    struct line_plan *plan;
    const struct target *target;
    const struct region *region;
    struct followed_copy model; /* what all its copies share */
    GHashTable *copies;         /* struct followed_copy, by instance: those that are followed */
    GHashTable *first_probes;   /* by the same instances: where the call's own probe is */
    const GArray *starts;       /* the struct sites of all functions that the name matches */
    GHashTable *steps; /* a GArray for each holder, which other functions of a glob may share */
    GHashTable *crowded_scopes; /* for line_variables.c: a GArray for each place_scope_key() */
    unsigned refused;           /* statements that take no probe */
};

/* line_probes.c */

/* The outermost copy of the function that holds the instance, or NULL. */
const struct instance *outermost_copy(const struct region *region, const struct instance *instance);
/* Appends the captures that every probe ends with, and keeps it. Either tree may be NULL. */
void planner_keep_probe(struct line_planner *planner, struct line_probe probe,
                        const struct expr *verdict, const struct expr *frame);
/* The lines of the copies in one of the region's holders. */
void planner_add_lines(struct line_planner *planner, const struct instance *holder);
