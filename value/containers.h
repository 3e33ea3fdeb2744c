/* The container recognizers for each language, and the helpers that they share. */
#pragma once

#include "value/container.h"

/* These take a value of a struct type. Rust's also takes a pointer. */
struct container go_container(const struct type_origin *origin, struct value value);
struct container rust_container(const struct type_origin *origin, struct value value);
struct container cpp_container(const struct type_origin *origin, struct value value);

/* Each of these takes one kind of type, and gives CONTAINER_NONE if its layout is not known. */
struct container go_map(const struct type_origin *origin, struct value pointer);
bool is_rust_tuple(const struct member_list *list);
struct container rust_enum(const struct type_origin *origin, struct value value);
struct container rust_hash_table(const struct type_origin *origin, struct value collection);
struct container rust_tree(const struct type_origin *origin, struct value collection);
struct container rust_trait_object(const struct type_origin *origin, struct value pointer);
struct container rust_io_error(const struct type_origin *origin, struct value error);
struct container cpp_list(const struct type_origin *origin, struct value list);
struct container cpp_tree(const struct type_origin *origin, struct value tree);
struct container cpp_hash_table(const struct type_origin *origin, struct value table);
struct container cpp_tuple(const struct type_origin *origin, struct value tuple);
struct container cpp_variant(const struct type_origin *origin, struct value variant);
struct container cpp_atomic(const struct type_origin *origin, struct value atomic);
struct container cpp_duration(const struct type_origin *origin, struct value duration);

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
/* Tests whether a pointer to a descriptor or a vtable is that of the type. */
const struct expr *has_dynamic_type(struct arena *trees, const struct expr *tag,
                                    const struct dynamic_type *type);
/* The result is CONTAINER_NONE if `inner` is void. */
struct container wrapper_of(struct value inner);

/* Returns EXPR_UNKNOWN if the object is void, or is not in memory. */
const struct expr *address_in(const struct type_origin *origin, struct value object);
/* Indexes an array or a pointer. For anything else the result's type is void. */
struct value element_in(const struct type_origin *origin, struct value elements,
                        const struct expr *index);
/* Returns one of a struct's first two template type arguments, or NULL. */
const struct type *template_type_of(const struct type *type, unsigned index);
/* Returns the object whose address is in a variable of the walk. */
struct value value_at_variable(const struct walk *walk, const struct type *type,
                               enum walk_variable variable);
/* Completes a collection. It is CONTAINER_NONE if a rule needed a member that does not exist. */
struct container walked_container(struct container container, struct walk *walk,
                                  const struct expr *root);

struct indexing {
    const struct expr *(*length_of)(const struct type_origin *origin, struct value collection);
    element_finder *element_at;
};

/* Makes a collection whose elements can be found by their index. */
struct container indexed_container(const struct type_origin *origin, struct value holder,
                                   struct indexing indexing);
