/* What a run says about the events that it has not shown, and about what its probes cost. */
#pragma once

#include "view_context.h"

/* In both, `format` is that of the remarks among the results. Only text and JSON have any. */
void show_throttling(const struct throttling *throttling, enum format format);
void show_closing_notes(const struct view_context *context, const struct recording_result *result,
                        enum format format);
/*
 * Returns "about 90% probe cost", for the caller to free; or NULL unless that is a tenth of the
 * duration and is noticeable. Less is noticeable to a user who asked for calls of `least_time`.
 */
char *overhead_remark(uint64_t overhead, uint64_t duration, uint64_t least_time);
