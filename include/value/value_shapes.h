/* From a typed value to its shape. Pointers inside are followed if a container owns them, or on
 * request.
 */
#pragma once

#include "value/container.h"
#include "value/shape.h"

/* NULL, with `why` completing "it ...", if no part of it can be read. */
const struct shape *shape_of_value(const struct type_origin *origin, struct value value,
                                   const char **why);
/* For a choice that no object in memory holds. */
const struct shape *shape_of_choice(const struct type_origin *origin,
                                    const struct container *choice, const char **why);
/* The first `length` elements from `first` on. */
const struct shape *shape_of_elements(const struct type_origin *origin, struct value first,
                                      const struct expr *length, const char **why);
/* `values` has one for each element that the listing can hold. */
const struct shape *shape_of_listing(const struct type_origin *origin, const struct expr *listing,
                                     const struct value *values, const char **why);
/* Whether it is a pointer to data of a known size. */
bool type_can_be_followed(const struct type *type);
/* How a number of this type is shown. */
struct form form_of_type(const struct type *type);
/* Whether an array of these is text. */
bool type_makes_text(const struct type *element);
/* Whether it is an integer of 128 bits, which only a shape can hold. */
bool value_is_wide_integer(const struct value *value);
