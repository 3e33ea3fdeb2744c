/* Identifies goroutines and their frames. A goroutine migrates between threads, and the runtime
 * moves its stack, so neither a thread id nor a stack address identifies it. */
#pragma once

#include "binary/go_frames.h"
#include "resolve/site.h"

/* Returns a capture that identifies the site's goroutine. It is the goroutine's id or, without
 * debug information, its address in hex. The capture has no `expr` if the code is not Go. */
struct capture capture_of_goroutine(const struct site *site);
/* Returns a frame address that is constant during the call. In Go it is relative to the stack
 * top. */
const struct expr *steady_frame(const struct site *site, const struct expr *frame);
/* Returns the thread layout of the Go program in which a probe in `target` will fire, or NULL.
 * `target` may be NULL. */
const struct go_thread_layout *go_threads_at(struct targets *targets, const struct target *target);
