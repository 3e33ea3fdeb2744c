/* What the two reports of `leaks` share: that of allocations, and that of reference counts. */
#pragma once

#include "profile.h"

#include "analyze/growth.h"

/* A report is printed at the end of each period, and at the end of the stream. */
bool is_report_due(const struct view_context *context, const struct event *event);
struct leak_request leak_request_at(const struct view_context *context, const struct event *event);
/* Returns how many of the groups --top allows. */
unsigned shown_count(const struct view_context *context, const GPtrArray *groups);
/* Prints the line for the groups that --top leaves out, if there are any. */
void print_omitted_groups(const struct view_context *context, const GPtrArray *groups);

/* These two do nothing without --interval. `unit` is what `change` counts, in the singular. */
void append_growth(const struct view_context *context, const struct growth *growth, amount change,
                   const char *unit);
void json_put_growth(json_object *object, const struct view_context *context,
                     const struct event *end, const struct growth *growth);

/* The events that the recording has lost or missed so far. */
uint64_t missing_events(const struct view_context *context);
/* Whether the recording lacks its end, or because of --last its start. */
bool is_partial(const struct view_context *context);

/* The remarks below follow each report in text. For other formats they go to stderr at the end. */
G_GNUC_PRINTF(2, 3) void print_doubt(const struct view_context *context, const char *reason, ...);
void print_partial_doubts(const struct view_context *context);
void print_young_objects(const struct view_context *context, uint64_t count);
void say_ended_by_exec(const struct view_context *context, uint64_t count);
