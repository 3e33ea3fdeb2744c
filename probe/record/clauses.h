/*
 * A condition as cprobe itself judges it. The kernel compares a value that it could not read as if
 * it were a number; here such a comparison is neither true nor false.
 */
#pragma once

#include "record/event.h"
#include "spec/condition.h"

/* Whether it is true whatever the unread values were. */
bool clause_holds(const struct clause *clause, const struct event *event);
