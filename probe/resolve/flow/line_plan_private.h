/* The state and helpers that the files of the line planner share. */
#pragma once

#include "../points/regions.h"
#include "resolve/line_plan.h"

/* The state for planning one function in one target. */
struct line_planner {
    const struct line_plan_request *request;
    struct line_plan *plan;
    const struct target *target;
    const struct region *region;
    struct followed_copy model; /* the fields that all copies of the function share */
    GHashTable *copies;         /* struct followed_copy, by instance */
    GHashTable *first_probes;   /* by the same instances: the address of the call's probe */
    const GArray *starts;       /* the struct sites of all functions that the name matches */
    GHashTable *steps;          /* a GArray for each holder, shared by the functions of a glob */
    GHashTable *crowded_scopes; /* for line_variables.c: a GArray for each place_scope_key() */
    unsigned refused;           /* the number of statements that cannot be probed */
};

/* These are defined in line_probes.c. */

/* Returns the outermost copy of the region's function that contains the instance, or NULL. */
const struct instance *outermost_copy(const struct region *region, const struct instance *instance);
/* Appends the captures that end every probe, and adds it to the plan. Either tree may be NULL. */
void planner_keep_probe(struct line_planner *planner, struct line_probe probe,
                        const struct expr *verdict, const struct expr *frame);
/* Adds the probes on the lines of the copies in one of the region's holders. */
void planner_add_lines(struct line_planner *planner, const struct instance *holder);
