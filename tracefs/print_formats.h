#pragma once

#include "tracefs/event_format.h"

#define TEP(function) LAZY(TRACEEVENT_SONAME, function)

/* Gives the fields the names that the format's __print_symbolic() and __print_flags() list. */
void print_format_add_names(struct event_format *format, const char *group, const char *text);
