/* Records the system calls that fail, each with the kernel function where its error arose. */
#pragma once

#include "record/recording.h"

/*
 * It opens the recording. Each hit is a failure (stream/failure.h), whose stack runs from that
 * function outward. `only_error` is 0 for any error.
 */
bool record_failures(struct recording *recording, unsigned only_error, GError **error);
