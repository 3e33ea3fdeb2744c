/* Tells what has woken a task, from the hit of its waker. */
#pragma once

#include "resolve/wait_plan.h"
#include "stream/event.h"

/*
 * The hit's origin must name its goroutine, if it has one. `blocked_at` is the stack of the task
 * that was woken, or NULL. The result's stack lasts until the next one is added to `stacks`.
 */
struct wait_cause cause_of_waking(const struct event *hit, const struct stack *blocked_at,
                                  struct stack_table *stacks);
