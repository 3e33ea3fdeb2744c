/* Prints the rows of `slow` as text. */
#pragma once

#include "analyze/time_profile.h"
#include "view_context.h"

/* Whether the recording has no function, so that each thread or goroutine counts as a call. */
static inline bool is_of_whole_tasks(const struct event_stream *stream)
{
    return stream->sites->len &&
           ((const struct event_site *)stream->sites->pdata[0])->is_whole_task;
}

/* Appends a time with about three digits, as in "241 ms". */
void append_rounded_time(GString *text, uint64_t nanoseconds);
/* Rows that differ only in the kernel, in their causes or outside the function are joined. */
void print_time_rows(const struct view_context *context, const struct time_group *group);
