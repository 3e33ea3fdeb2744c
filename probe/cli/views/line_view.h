/* How `lines` and `why --rerun` show the lines that calls have run. */
#pragma once

#include "../../record/calls/line_log.h"
#include "../commands/recording_command.h"

/* Plans the request, records it and prints it. The recording is open. */
bool line_view_show(struct recording_command *run, struct line_plan_request request,
                    GError **error);
/* The same, with further probes in the recording. */
bool line_view_show_with(struct recording_command *run, struct line_plan_request request,
                         const struct extra_probes *extra, GError **error);
