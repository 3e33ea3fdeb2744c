/* What `trace` and `span` both ask of the planner and the recorder for their options. */
#pragma once

#include "recording_command.h"

extern const struct option_entry hit_format_option[];

/* Returns the table's keys and then its amount, as struct arguments. The stream owns the array. */
GPtrArray *table_arguments_of(const struct recording_command *run);
/* Returns a zeroed struct extra_use for each extra, which the stream owns. */
struct extra_use *extra_uses_new(const struct recording_command *run, const GPtrArray *extras);
/* Once all is planned, fails for an extra that no event has. It needs the options' `extra_uses`. */
bool extra_uses_check(const struct plan_options *options, struct diagnostics *diagnostics,
                      GError **error);
/* `own` is the stack request of one spec or event. */
struct subscription subscription_of_hits(const struct recording_command *run,
                                         struct stack_request own);
