/* A goroutine moves from thread to thread, and its stack from place to place. */
#pragma once

#include "binary/go_frames.h"
#include "resolve/site.h"

/*
 * What tells a site's goroutine from others: its number, or if there is no debug information to
 * find that by, its address, in hex. It has no `expr` if the code is not Go's.
 */
struct capture capture_of_goroutine(const struct site *site);
/* A frame's address, as it stays for the whole call: in Go, counted from the stack's top. */
const struct expr *steady_frame(const struct site *site, const struct expr *frame);
/* Of the Go program that a probe in `target`, which may be NULL, will be hit in; or NULL. */
const struct go_thread_layout *go_threads_at(struct targets *targets, const struct target *target);
