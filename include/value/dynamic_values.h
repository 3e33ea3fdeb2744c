/*
 * Values whose type is known only at run time. A probe cannot hold the layout of every type, so
 * such a value is a choice among the likeliest, and any other type is shown by its name and its
 * address.
 */
#pragma once

#include "value/container.h"

/* Returns the choice for a C++ object, or CONTAINER_NONE unless its class has virtual functions. */
struct container cpp_dynamic_object(const struct type_origin *origin, struct value object);
/* Returns the choice for the C++ exception at an address, given the address of its std::type_info.
 */
struct container cpp_exception(const struct type_origin *origin, const struct expr *object,
                               const struct expr *type_info);

bool is_go_interface(const struct type *type);
/* Finds a Go type that interfaces can hold. Its package may lack its directories. */
const struct dynamic_type *go_type_named(const struct type_origin *origin, const char *name,
                                         GError **error);
/* Returns what an interface holds, which is unreadable unless that has this type. */
struct value go_assert_type(const struct type_origin *origin, struct value interface,
                            const struct dynamic_type *type);
