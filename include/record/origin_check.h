/*
 * Tests the origin of a failure while the command runs again.
 *
 * One probe checks whether the origin returns the error again. Each caller that may have failed for
 * its own reason gets probes on its branches. They show the path that it took after the call, and
 * so where its result came from.
 */
#pragma once

#include "record/line_hits.h"
#include "stream/failure.h"

typedef struct origin_check OriginCheck;

/* The recording is open. The failure has a function, and must outlive the check. */
struct origin_check *origin_check_new(struct recording *recording, const struct failure *failure,
                                      GError **error);
void origin_check_free(struct origin_check *check);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OriginCheck, origin_check_free)

struct extra_probes origin_check_probes(struct origin_check *check);
/*
 * After the run, sends the verdict: the failure again, with the places where its error can still
 * have arisen. It has no function if the failure did not recur.
 */
void origin_check_send_verdict(const struct origin_check *check);
