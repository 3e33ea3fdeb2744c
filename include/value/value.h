/*
 * A value is a typed object at a location. These functions step from it to its members and
 * elements. A step fails only if the types do not allow it. An unavailable object is not an error,
 * but has a missing location.
 */
#pragma once

#include "value/location.h"
#include "value/type.h"

struct value {
    const struct type *type;
    struct location location;
    int64_t bit;       /* where it starts in `location` */
    unsigned bit_size; /* nonzero for a bitfield */
    bool is_behind_pointer;
    bool is_reference; /* it was reached through a C++ reference in the last step */
};

/*
 * Returns a value with a type but no object. Only its static members and enumerators can be read.
 */
struct value value_of_type(struct arena *trees, const struct type *type);
/*
 * These return a computed value, and a value at an address. If the expression is NULL, the value is
 * missing because of `why`.
 */
struct value value_computed(struct arena *trees, const struct type *type, const struct expr *expr,
                            const char *why);
struct value value_in_memory(struct arena *trees, const struct type *type,
                             const struct expr *address, const char *why);
/* Replaces a C++ reference by its referent. */
void value_see_through_reference(struct arena *trees, struct value *value);
/* Follows Rust references, as Rust's '.' and '[]' do. */
void value_see_through_borrow(struct arena *trees, struct value *value);
/* Returns the same value, made unreadable unless `test` holds. */
struct value value_only_if(struct arena *trees, struct value value, const struct expr *test);

/*
 * Steps to the member "name" or "Base::name". On failure, the existing member names (const char *)
 * are added to `names`, which may be NULL.
 */
bool value_member(struct arena *trees, struct value *value, const char *name, GPtrArray *names,
                  GError **error);
/* `member` is one of the type_members() of the value's definition. */
struct value value_of_member(struct value object, const struct member *member);
/* Indexes a pointer or an array. An array's first index depends on its language. */
bool value_index(struct arena *trees, struct value *value, int64_t index, GError **error);
/* Steps to `*value`, in C's sense. */
bool value_first_element(struct arena *trees, struct value *value, GError **error);

/*
 * Reads a scalar, extended to 64 bits. If it is unavailable, this returns NULL and sets `why` to
 * the rest of a sentence that begins "it ".
 */
const struct expr *value_read(struct arena *trees, const struct value *value, const char **why);
const struct expr *value_address(struct arena *trees, const struct value *value, const char **why);
/* Steps to a nested member, such as "f_path.dentry". Returns false if there is none. */
bool value_at_path(struct arena *trees, struct value *value, const char *path);
/* Returns the byte offset of a nested member, or -1. */
int64_t type_offset_of(struct arena *trees, const struct type *type, const char *path);
