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
/* A reference stands for what it refers to. */
void value_see_through_reference(struct arena *trees, struct value *value);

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
