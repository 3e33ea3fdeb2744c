/* Records the calls that fail, each with the kernel function where its error arose. */
#pragma once

#include "record/recording.h"

struct failure_request {
    unsigned only_error;        /* 0 for any error */
    const GPtrArray *functions; /* names or globs of kernel functions; none for system calls */
};

/*
 * It opens the recording. Each hit is a failure (stream/failure.h), whose stack runs from that
 * function outward.
 */
bool record_failures(struct recording *recording, struct failure_request request, GError **error);
