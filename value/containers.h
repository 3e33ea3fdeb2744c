/* Each language's containers, and what they share. */
#pragma once

#include "value/container.h"

/* These take a value of a struct's type; Rust's also a pointer. */
struct container go_container(const struct type_origin *origin, struct value value);
struct container rust_container(const struct type_origin *origin, struct value value);
struct container cpp_container(const struct type_origin *origin, struct value value);

/* container_parts.c */

/*
 * The part at the first of these paths that there is, such as "a.b c" for a.b or else c. Its type
 * is void if there is none.
 */
struct value part_at(const struct type_origin *origin, struct value object, const char *paths);
/* The first pointer to data in it, however deep. Its type is void if there is none. */
struct value first_pointer_in(struct value object);
/* Never NULL: it is an EXPR_UNKNOWN if the number is not there. */
const struct expr *number_in(const struct type_origin *origin, struct value scalar);

/* These two give no container unless `start` is a pointer and `length` an integer. */
struct container text_of_parts(const struct type_origin *origin, struct value start,
                               struct value length);
struct container sequence_of_parts(const struct type_origin *origin, struct value start,
                                   struct value length);
/* What a pointer leads to, as the one thing that a container holds. */
struct container wrapper_of_target(const struct type_origin *origin, struct value pointer,
                                   const char *paths);
struct container choice_of(const struct type_origin *origin, const GArray *alternatives);
