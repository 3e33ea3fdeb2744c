/* The names of Go's functions, such as "net/http.(*Server).Serve" and "main.Map[go.shape.int]". */
#pragma once

#include "base/base.h"

/* Without its type arguments, and without the marks round a pointer receiver. */
char *go_name_plain(const char *name);
/*
 * `wanted` may leave out type arguments, a receiver's "(*" and ")", and the package's folders; a
 * method's, also its package.
 */
bool go_name_matches(const char *wanted, const char *name);
/* Whether it is in package main, or in the module, which may be NULL. */
bool go_name_is_of_module(const char *name, const char *module);
/* Whether it is in Go's own library, given the main module, which may be NULL. */
bool go_name_is_standard(const char *name, const char *module);
