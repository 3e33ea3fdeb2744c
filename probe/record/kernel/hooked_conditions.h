/*
 * Reads the parts of graph's --where (resolve/call_conditions.h) at the entries of the functions
 * that the user named. All hooks share one program, so each value is a tree that tests which
 * function it is in.
 */
#pragma once

#include "function_hooks.h"

/* It starts as zero, and then has no parts. */
typedef struct hooked_condition {
    GHashTable *parts; /* a GArray of struct capture, by struct kernel_function */
    GArray *values;    /* struct capture: the first part of every function, then the second... */
} HookedCondition;

struct hooked_condition_request {
    const struct condition *condition;
    GHashTable *roots; /* Its keys are struct kernel_function. */
    const struct recording *recording;
};

bool hooked_condition_plan(struct hooked_condition *planned, const struct function_hooks *hooks,
                           struct hooked_condition_request request, GError **error);
/* Appends the function's parts in the hit of its entry to `fields`, and returns their number. */
unsigned hooked_condition_read(const struct hooked_condition *planned,
                               const struct kernel_function *function, const struct event *hit,
                               GArray *fields);
void hooked_condition_clear(struct hooked_condition *planned);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(HookedCondition, hooked_condition_clear)
