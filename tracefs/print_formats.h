/* Finds how a tracepoint's print format shows each of its fields. */
#pragma once

#include "tracefs/event_format.h"

#define TEP(function) LAZY(TRACEEVENT_SONAME, function)

/* `conversion` begins with its percent sign. */
enum printed_as kind_of_conversion(const char *conversion);
/* Sets the fields' `printed_as` and `labeler`. `text` is the whole format file. */
void print_format_describe_fields(struct event_format *format, const char *group, const char *text);
