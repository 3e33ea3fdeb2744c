/*
 * Choosing the failure that most likely stopped a program.
 *
 * That is its last one, except that programs routinely try things that fail: they search for files,
 * ask whether a stream is a terminal, and poll. They do so even on the way out, as when the C
 * library looks for a translation of the error message.
 */
#pragma once

#include "base/base.h"

/* The culprit is the latest of the failures that have the highest rank. */
unsigned failure_rank(const char *syscall, unsigned error, uint64_t repeats);
