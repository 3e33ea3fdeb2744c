/* The container recognizers for each language, and the helpers that they share. */
#pragma once

#include "value/container.h"

/* These take a value of a struct type. Rust's also takes a pointer. */
struct container go_container(const struct type_origin *origin, struct value value);
struct container rust_container(const struct type_origin *origin, struct value value);
struct container cpp_container(const struct type_origin *origin, struct value value);

/* The rest is in container_parts.c. */

/*
 * Returns the member at the first of several paths that exists. For example, "a.b c" means a.b, or
 * else c. The result's type is void if none exists.
 */
struct value part_at(const struct type_origin *origin, struct value object, const char *paths);
/* Returns the first data pointer in the object, at any depth. Its type is void if there is none. */
struct value first_pointer_in(struct value object);
/* Reads a scalar. The result is never NULL: it is EXPR_UNKNOWN if the number is unavailable. */
const struct expr *number_in(const struct type_origin *origin, struct value scalar);

/* These two return CONTAINER_NONE unless `start` is a pointer and `length` an integer. */
struct container text_of_parts(const struct type_origin *origin, struct value start,
                               struct value length);
struct container sequence_of_parts(const struct type_origin *origin, struct value start,
                                   struct value length);
/* Returns a wrapper for the pointer's target, or for the target's member at `paths` if given. */
struct container wrapper_of_target(const struct type_origin *origin, struct value pointer,
                                   const char *paths);
struct container choice_of(const struct type_origin *origin, const GArray *alternatives);
