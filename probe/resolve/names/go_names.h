/* Matches Go function names, such as "net/http.(*Server).Serve" and "main.Map[go.shape.int]". */
#pragma once

#include "base/base.h"

/* Returns the name without type arguments, and without the "(*" and ")" of a pointer receiver. */
char *go_name_plain(const char *name);
/*
 * `wanted` may leave out the type arguments, a receiver's "(*" and ")", and the directories of the
 * package path. For a method, it may leave out the package too.
 */
bool go_name_matches(const char *wanted, const char *name);
/* Returns whether the function is in package main, or in `module`, which may be NULL. */
bool go_name_is_of_module(const char *name, const char *module);
/*
 * Returns whether the function is in Go's standard library. `module` is the main module, or NULL.
 */
bool go_name_is_standard(const char *name, const char *module);
