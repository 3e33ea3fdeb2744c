/*
 * Testing the origin of a failure while the command runs again.
 *
 * One probe sees whether the origin returns the error again. For each caller that may have failed
 * of its own accord, probes on its branches tell the path that it took after the call, and that
 * path shows where its result came from.
 */
#pragma once

#include "record/failure_search.h"
#include "record/line_hits.h"

typedef struct origin_check OriginCheck;

/* The recording is open. The failure has a function, and must outlive the check. */
struct origin_check *origin_check_new(struct recording *recording, const struct failure *failure,
                                      GError **error);
void origin_check_free(struct origin_check *check);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OriginCheck, origin_check_free)

struct extra_probes origin_check_probes(struct origin_check *check);
/*
 * After the run: the interned names of the places where the error can still have arisen, the
 * likeliest first; none if the failure did not recur. The array is the caller's.
 */
GPtrArray *origin_check_remaining(const struct origin_check *check);
