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
    FATE_UNSURE, /* the caller keeps the error, but could also get the same one elsewhere */
    FATE_PASSED_ON,
    FATE_DROPPED, /* nothing derived from it is returned, stored or passed to a call */
};

/*
 * FATE_PASSED_ON means that if the caller returns this error, it came from this call. That assumes
 * that no later call of a watched function has returned it too. A compiler that knows a callee's
 * only error may return it as a constant. That counts as passed on if the caller cannot recover
 * from the error, but could succeed without it.
 */
enum result_fate result_fate(struct running_code *code, struct failed_call call);

/*
 * A waypoint is an address in the caller. The sequence of waypoints that run identifies the path
 * that the caller took after the call.
 */
enum waypoint_kind { WAYPOINT_ON_THE_WAY = 1, WAYPOINT_AT_EXIT };
/*
 * Returns a table from address to enum waypoint_kind, which includes the return address. The caller
 * frees it.
 */
GHashTable *result_waypoints(struct running_code *code, struct failed_call call);

/* One execution of the caller, from the return address to an exit that returned the same error. */
struct route {
    GHashTable *observed; /* the waypoints that had probes, by address */
    const GArray *passed; /* uint64_t: the waypoints that were hit, in order */
    /* A bit for each register that was seen not to hold the error at the start. */
    uint64_t other_registers;
};

enum result_fate result_fate_on_route(struct running_code *code, struct failed_call call,
                                      const struct route *route);
