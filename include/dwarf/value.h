/*
 * A typed object at a place, and the steps from it to its members and elements. A step fails only
 * if the types do not allow it; an object that is merely not there has a missing location.
 */
#pragma once

#include "dwarf/variables.h"

struct value {
    Dwarf_Die type;     /* `addr` is NULL for void */
    unsigned dimension; /* how many of an array type's indexes are already applied */
    int language;       /* of the code that names it, which says how arrays are laid out; or 0 */
    struct location location;
    int64_t bit;       /* where it starts in `location` */
    unsigned bit_size; /* nonzero for a bitfield */
    bool is_behind_pointer;
    bool is_reference; /* reached through a C++ reference, and by no step since */
};

enum shape_kind {
    SHAPE_SIGNED,
    SHAPE_UNSIGNED,
    SHAPE_POINTER,
    SHAPE_FLOAT,
    SHAPE_ARRAY,
    SHAPE_STRUCT,
    SHAPE_VOID
};

struct shape {
    enum shape_kind kind;
    uint64_t size;  /* in bytes */
    uint64_t count; /* of an array's elements; 0 if unknown */
    bool is_character, is_big_endian;
    bool is_scattered;     /* a row of an array that is stored by columns */
    Dwarf_Die enumeration; /* `addr` is NULL unless it is one */
};

struct value value_of_variable(struct image *image, const struct place *place,
                               const struct variable *variable);
/* The class around a method, with no object: only its static members have values. */
struct value value_of_class(struct image *image, const struct instance *method);
/* What the function has just returned. */
struct value value_of_result(struct image *image, const struct instance *function);
/* Whether the compiler may have made this copy return nothing. */
bool result_may_be_dropped(struct image *image, const struct instance *function);
/*
 * The type of the parameter that a call passes in its Nth word, from 1. It has a location only if
 * that is missing. False if the calling convention makes it hard to tell.
 */
bool value_of_argument(struct image *image, const struct place *entry, unsigned number,
                       struct value *value);

/* These two find what hides `rival`, the variable of that name, which is NULL if there is none. */
bool value_of_local_enumerator(struct image *image, const struct place *place, const char *name,
                               const struct variable *rival, struct value *value);
/* An enumerator or static member of a class or namespace around the function. */
bool value_of_outer_name(struct image *image, const struct place *place, const char *name,
                         const struct variable *rival, struct value *value);

/* On failure `members`, if not NULL, gets the names that there are. */
bool value_member(struct image *image, const struct place *place, struct value *value,
                  const char *name, GPtrArray *members, GError **error);
/* Indexes a pointer, or an array as its language counts. */
bool value_index(struct image *image, const struct place *place, struct value *value, int64_t index,
                 GError **error);
/* What `*value` is in C. */
bool value_first_element(struct image *image, const struct place *place, struct value *value,
                         GError **error);

struct shape value_shape(struct image *image, const struct value *value);
/* In bytes, of a structure or array too; 0 if unknown. */
uint64_t value_size(struct image *image, const struct value *value);
/* SHAPE_VOID is also the shape of a type that cprobe does not know. */
bool value_is_void(const struct value *value);
/* A scalar, extended to 64 bits. NULL, with `why` completing "it ...", if it is not there. */
const struct expr *value_read(struct image *image, const struct value *value, const char **why);
const struct expr *value_address(struct image *image, const struct value *value, const char **why);

/* As perf prints it: "struct filename*". */
char *type_name(Dwarf_Die type);
char *variable_type_name(const struct variable *variable);
/* NULL if no enumerator has the value. */
const char *enumerator_name(Dwarf_Die enumeration, uint64_t value);
bool enumerator_value(Dwarf_Die enumeration, const char *name, uint64_t *value);
