/* Which programs and libraries a workload stands for. */
#pragma once

#include "record/recording.h"

/* The struct targets of the workload's program and of the libraries (paths), each once. */
GPtrArray *recording_programs(const struct recording *recording, const GPtrArray *libraries,
                              GError **error);
