/* What a run says at its end about the hits and calls that it has not shown. */
#pragma once

#include "overhead_view.h"

/* Calls that never returned or found no room, and hits that the condition could not judge. */
void show_accounts(const struct recording_result *result, enum remark_format format);
/* If the run has had no event at all, says why. It also names kernel events that were never hit. */
void explain_missing_events(const struct recording *recording);
