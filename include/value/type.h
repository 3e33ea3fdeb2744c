/*
 * A type, independent of the debug format. NULL is void. Each part of a type is converted when it
 * is first needed, and lasts as long as its debug source.
 */
#pragma once

#include "base/arena.h"

enum { MOST_TYPE_DEPTH = 64 };

enum type_kind {
    TYPE_VOID,
    TYPE_SIGNED, /* these two include enumerations, and pointers to members */
    TYPE_UNSIGNED,
    TYPE_FLOAT,
    TYPE_COMPLEX,
    TYPE_OPAQUE, /* a number that cprobe cannot decode, such as a complex integer or a decimal */
    TYPE_POINTER,
    TYPE_REFERENCE, /* a C++ reference, which stands for its referent */
    TYPE_ARRAY,
    TYPE_STRUCT, /* or a class, or a union */
    TYPE_ALIAS,  /* a typedef or a qualifier, which the functions below look through */
    TYPE_UNKNOWN,
};

struct type;

enum type_kind type_kind(const struct type *type);
bool type_is_integer(const struct type *type);
/* This is true for a pointer or a reference. */
bool type_is_address(const struct type *type);
/* This is true for an integer, a float or an address. */
bool type_is_scalar(const struct type *type);
/* This is true for a struct, or a complex or opaque number, none of which is one plain number. */
bool type_is_record(const struct type *type);
bool type_is_character(const struct type *type);
bool type_is_enumeration(const struct type *type);
bool type_is_big_endian(const struct type *type);
bool type_is_function(const struct type *type);
bool type_is_boolean(const struct type *type);
bool type_is_constant(const struct type *type);
/* Returns whether the type, or any typedef on the way to it, has this name. */
bool type_goes_by(const struct type *type, const char *name);
bool type_is_method_pointer(const struct type *type);
bool type_is_union(const struct type *type);
bool type_is_vector(const struct type *type);
/* This is true for a Rust reference: a pointer that '.' dereferences automatically. */
bool type_is_borrow(const struct type *type);

/* Returns the size in bytes, or 0 if it is unknown. */
uint64_t type_size(const struct type *type);
/* Returns the type that an address points to, or an array's element type. */
const struct type *type_target(const struct type *type);
/* Returns the name as perf prints it, such as "struct filename*". The caller frees it. */
char *type_name(const struct type *type);
/* Returns the name without qualifiers, or "" if there is none. A typedef keeps its own name. */
const char *type_plain_name(const struct type *type);

struct array_layout {
    int64_t first_index;
    uint64_t count; /* 0 if unknown */
    /*
     * This is false if the variable is an array descriptor, or if the elements are packed or
     * indexed by an enumeration.
     */
    bool is_fixed;
    bool is_row;        /* it is a row of a multidimensional array */
    bool is_by_columns; /* column-major, so a row's elements are not contiguous */
    uint64_t step;      /* the stride, in innermost elements; 0 if unknown */
};

struct array_layout type_array_layout(const struct type *array);
/* Returns the stride in bytes, or 0 if it is unknown. */
uint64_t type_array_stride(const struct type *array);

/* An opaque handle to an entry in a debug source, such as a DIE. Only that source can read it. */
struct source_entry {
    void *id; /* unique to the entry */
    void *unit;
};

enum member_kind { MEMBER_FIELD, MEMBER_STATIC, MEMBER_BASE };

struct member {
    const char *name; /* NULL for a base, or an anonymous struct or union */
    enum member_kind kind;
    struct source_entry entry;
};

/* One variant of a Rust enum. Its member covers the whole enum. */
struct variant {
    struct member member;
    bool has_tag;
    uint64_t tag, tag_high; /* `tag_high` is the upper word of a 128-bit tag */
};

/* These are the values of Go's reflect.Kind. */
enum go_kind { GO_KIND_SLICE = 23, GO_KIND_STRING = 24 };

/*
 * How C++ passes a class, judged by the class alone. A member may still force passing by address.
 */
enum passing { PASSING_BY_VALUE, PASSING_BY_ADDRESS, PASSING_UNKNOWN };

struct member_list {
    GArray *members;                      /* struct member, as declared */
    GArray *variants;                     /* struct variant; NULL unless it is a Rust enum */
    const struct member *tag;             /* the enum's discriminant; or NULL */
    const struct type *template_types[2]; /* the first template type arguments, or NULL */
    uint64_t template_number;             /* the first template value argument, or UINT64_MAX */
    enum go_kind go_kind;
    enum passing passing;
    bool is_overaligned;
};

/* Returns a struct's definition, which may be in another unit; NULL unless there is exactly one. */
const struct type *type_definition(const struct type *type);
/* These two take a definition. The name has its namespaces and classes, and may be NULL. */
const struct member_list *type_members(const struct type *definition);
const char *type_qualified_name(const struct type *definition);

struct enumerator {
    const char *name;
    uint64_t value;
};

/* Returns the struct enumerators in order of declaration. */
const GArray *type_enumerators(const struct type *enumeration);
/* Returns NULL if no enumerator has the value. */
const char *enumerator_name(const struct type *enumeration, uint64_t value);
bool enumerator_value(const struct type *enumeration, const char *name, uint64_t *value);

/* These types are synthetic, and need no debug source. An integer has 1, 2, 4 or 8 bytes. */
const struct type *type_of_integer(enum type_kind kind, uint64_t size);
const struct type *type_of_boolean(void);
/* Returns an int that is shown as an errno name. */
const struct type *type_of_errno(void);
const struct type *type_of_character(enum type_kind kind);
const struct type *type_reference_to(struct arena *arena, const struct type *target);
const struct type *type_pointer_to(struct arena *arena, const struct type *target);
/*
 * Returns a struct for a function's multiple results. Its members are __0, __1 and so on, and each
 * starts at a new word.
 */
const struct type *type_of_results(struct arena *arena, const GPtrArray *types);
bool type_is_results(const struct type *type);
const struct type *type_array_of(struct arena *arena, const struct type *element, uint64_t count);
/* An enumeration of the size and sign of `integer`. It borrows the name and the enumerators. */
const struct type *type_of_enumeration(struct arena *arena, const char *name,
                                       const struct type *integer, const GArray *enumerators);
