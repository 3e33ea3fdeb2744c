/* Prints a function's source with how often each line ran, for `lines --summary`. */
#pragma once

#include "view_context.h"

/* The stream must have all its sites. The summary lasts as long as the context's arena. */
struct line_summary *line_summary_new(const struct view_context *context);
void line_summary_count(struct line_summary *summary, const struct event *event);
void line_summary_print(const struct line_summary *summary);
/* These print the two columns of --times. `line` is NULL for a row that has no times. */
void print_heading_of_times(void);
void append_line_times(GString *text, const struct event *line);
void json_put_line_times(json_object *object, const struct event *line);
/* Puts the function, file, number and text of a line's site. */
void json_put_source_line(json_object *object, const struct event_site *site);
