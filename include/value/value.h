/*
 * A typed object, and the steps from it to its members and elements. A step fails only if the types
 * do not allow it; an object that is merely not there has a missing location.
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
    bool is_reference; /* reached through a C++ reference, and by no step since */
};

/* A class with no object: only its static members and enumerators have values. */
struct value value_of_type(struct arena *trees, const struct type *type);
/* One that is computed, and one that lies at an address. With `expr` NULL it is missing for `why`.
 */
struct value value_computed(struct arena *trees, const struct type *type, const struct expr *expr,
                            const char *why);
struct value value_in_memory(struct arena *trees, const struct type *type,
                             const struct expr *address, const char *why);
/* A reference stands for what it refers to. */
void value_see_through_reference(struct arena *trees, struct value *value);
/* Follows Rust's references, as its dot and its brackets do. */
void value_see_through_borrow(struct arena *trees, struct value *value);
/* The same value, which cannot be read unless the test holds. */
struct value value_only_if(struct arena *trees, struct value value, const struct expr *test);

/* "name" or "Base::name". On failure `names`, if not NULL, gains those (const char *) that there
 * are. */
bool value_member(struct arena *trees, struct value *value, const char *name, GPtrArray *names,
                  GError **error);
/* `member` is one of the type_members() of the value's definition. */
struct value value_of_member(struct value object, const struct member *member);
/* Indexes a pointer, or an array as its language counts. */
bool value_index(struct arena *trees, struct value *value, int64_t index, GError **error);
/* What `*value` is in C. */
bool value_first_element(struct arena *trees, struct value *value, GError **error);

/* A scalar, extended to 64 bits. NULL, with `why` completing "it ...", if it is not there. */
const struct expr *value_read(struct arena *trees, const struct value *value, const char **why);
const struct expr *value_address(struct arena *trees, const struct value *value, const char **why);
/* The member, or the member of a member, such as "f_path.dentry". False if there is none. */
bool value_at_path(struct arena *trees, struct value *value, const char *path);
/* Its offset in bytes, or -1. */
int64_t type_offset_of(struct arena *trees, const struct type *type, const char *path);
