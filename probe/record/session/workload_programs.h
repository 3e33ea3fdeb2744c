/* Finds the programs and libraries of a workload. */
#pragma once

#include "record/recording.h"

/* Returns a struct target for each program of the workload and each library path, once each. */
GPtrArray *recording_programs(const struct recording *recording, const GPtrArray *libraries,
                              GError **error);
