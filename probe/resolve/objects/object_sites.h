/* The steps that the plans of `follow` and `watch` have in common. */
#pragma once

#include "resolve/evaluation.h"
#include "resolve/object_probes.h"

struct object_planner {
    const struct object_request *request;
    GArray *probes;                       /* struct object_probe */
    const struct watched_object *watched; /* or NULL */
    const GArray
        *common_captures;      /* struct capture: what each site records after its own; or NULL */
    const struct target *home; /* the target whose link addresses those captures have */
};

struct object_planner object_planner_new(const struct object_request *request);

/* Plans a spec in the request's target. `condition` may be NULL. The arena owns the plan. */
const struct plan *object_plan_spec(const struct object_request *request, const char *text,
                                    const struct condition *condition, GError **error);
/* Returns the capture of a spec's argument, or NULL if the site lacks its value. */
const struct capture *capture_of_argument(const struct site *site, int argument);
/* Adds a probe at the site. `own` has an entry for each `enum object_field`, which may be NULL. */
void object_add_probe(const struct object_planner *planner, enum object_step step,
                      const struct site *site, const struct capture *const *own);

/* Returns whether a parameter of the first type can be passed a pointer of the second. */
bool type_takes_pointer(const struct type *parameter, const struct type *pointer);
/*
 * Plans --until. Its pointer is its argument, or else the parameter that takes a `pointer`, which
 * may be NULL. If there is neither, the plan's spec has no argument.
 */
const struct plan *object_plan_until(const struct object_request *request,
                                     const struct type *pointer, GError **error);

/* Returns a tree for a word of the struct object_block. */
const struct expr *object_block_word(struct arena *trees, size_t offset);
#define OBJECT_WORD(trees, member) object_block_word(trees, offsetof(struct object_block, member))

/*
 * These evaluate an expression that is used far from the evaluation's site, and fail if it needs
 * one of that site's variables. `allowed` names the fields, for the error.
 */
bool object_capture_values(const struct object_request *request,
                           const struct evaluation *evaluation, const char *allowed,
                           GArray *captures, GError **error);
const struct expr *object_evaluate_test(const struct evaluation *evaluation,
                                        const struct condition *condition, const char *allowed,
                                        GError **error);
