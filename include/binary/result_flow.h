/*
 * What a caller does with an error that a call has returned to it.
 *
 * A caller that returns the same error may have passed it on, or may have failed in the same way
 * for a reason of its own. The two look alike from outside, so this follows the value through the
 * caller's instructions, along every path that the error allows.
 */
#pragma once

#include "binary/running_code.h"

struct failed_call {
    uint64_t return_address;
    int32_t result; /* the negated errno */
};

enum result_fate {
    FATE_UNSURE, /* the caller keeps the error, and could also come by the same one otherwise */
    FATE_PASSED_ON,
    FATE_DROPPED, /* nothing made of it is returned, stored or given to a call */
};

/*
 * FATE_PASSED_ON means that if the caller returns this error, it is this call's. That assumes that
 * no later call of a watched function has returned it too. A compiler that knows a callee's one
 * error returns it as a constant, which counts if the caller cannot recover, and could succeed.
 */
enum result_fate result_fate(struct running_code *code, struct failed_call call);

/* Seeing which of these run, in order, tells the path that the caller took after the call. */
enum waypoint_kind { WAYPOINT_ON_THE_WAY = 1, WAYPOINT_AT_EXIT };
/* The enum waypoint_kinds by address, with the return address among them. The caller owns it. */
GHashTable *result_waypoints(struct running_code *code, struct failed_call call);

/* One execution of the caller, from the return address to an exit that returned the same error. */
struct route {
    GHashTable *observed;     /* the waypoints that would have been seen, by address */
    const GArray *passed;     /* uint64_t: those that were, in order */
    uint64_t other_registers; /* a bit for each that was seen not to hold the error at the start */
};

enum result_fate result_fate_on_route(struct running_code *code, struct failed_call call,
                                      const struct route *route);
