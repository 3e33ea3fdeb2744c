/*
 * Plans the --where of `calls`, `graph` and `slow`, which cprobe evaluates on each recorded call.
 *
 * A call records only its parameters and its result, and a condition may also read memory. So each
 * part of the condition that does not depend on the call's end is evaluated at the function's
 * entry. It becomes a further field, whose name is the part's text.
 */
#pragma once

#include "resolve/site.h"
#include "spec/spec.h"

typedef struct call_condition {
    const struct condition *condition;
    /* If it is not NULL, the condition's expression is this key of --by, and so is not a truth. */
    const struct argument *key;
    bool has_fitted; /* Some function has everything that the condition names. */
    unsigned functions_tried;
    GError *trouble;     /* why it does not fit some function; or NULL */
    size_t trouble_rank; /* The trouble of the highest rank is the one that is reported. */
} CallCondition;

/*
 * Returns the captures of the parts for the function that starts at this site, in an array that the
 * caller owns. It is empty if the condition does not fit the function.
 */
GArray *call_condition_parts(struct call_condition *planned, const struct site *start,
                             const struct capabilities *capabilities);
/* Fails if the condition has fitted none of the functions. */
bool call_condition_check(const struct call_condition *planned, GError **error);
void call_condition_clear(struct call_condition *planned);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CallCondition, call_condition_clear)

/* Whether it needs more than every call has: the task, the time and the duration. */
bool condition_needs_call_values(const struct syntax *syntax);
/* Fails if it names a local, which has no value when the call begins or ends. */
bool condition_check_no_locals(const struct site *site, const struct condition *condition,
                               GError **error);
