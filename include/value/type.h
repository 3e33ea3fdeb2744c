/*
 * A type, whatever it was read from. NULL is void. Each part of one is converted when it is first
 * asked for, and lasts as long as its source.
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
    TYPE_REFERENCE, /* C++'s, which stands for what it refers to */
    TYPE_ARRAY,
    TYPE_STRUCT, /* or a class, or a union */
    TYPE_ALIAS,  /* a typedef or a qualifier, which the functions below look through */
    TYPE_UNKNOWN,
};

struct type;

enum type_kind type_kind(const struct type *type);
bool type_is_integer(const struct type *type);
/* A pointer or a reference. */
bool type_is_address(const struct type *type);
/* An integer, a float or an address. */
bool type_is_scalar(const struct type *type);
/* A struct, or a complex or opaque number: what cannot be read as one plain number. */
bool type_is_record(const struct type *type);
bool type_is_character(const struct type *type);
bool type_is_enumeration(const struct type *type);
bool type_is_big_endian(const struct type *type);
bool type_is_function(const struct type *type);
bool type_is_boolean(const struct type *type);
bool type_is_constant(const struct type *type);
/* Whether it, or any typedef on the way to it, has this name. */
bool type_goes_by(const struct type *type, const char *name);
bool type_is_method_pointer(const struct type *type);
bool type_is_union(const struct type *type);
bool type_is_vector(const struct type *type);
/* A Rust reference: a pointer that a dot reaches through. */
bool type_is_borrow(const struct type *type);

/* In bytes; 0 if unknown. */
uint64_t type_size(const struct type *type);
/* What an address points to, or an array's element. */
const struct type *type_target(const struct type *type);
/* As perf prints it: "struct filename*". The caller frees it. */
char *type_name(const struct type *type);
/* Without qualifiers, but with its typedef's name, if it has one. "" if it has no name. */
const char *type_plain_name(const struct type *type);

struct array_layout {
    int64_t first_index;
    uint64_t count; /* 0 if unknown */
    /* If not, the variable is a descriptor, or the elements are packed or indexed by an
     * enumeration. */
    bool is_fixed;
    bool is_row;        /* of an array with several indexes */
    bool is_by_columns; /* so that a row's elements are not side by side */
    uint64_t step;      /* from one index to the next, in elements that are no rows; 0 if unknown */
};

struct array_layout type_array_layout(const struct type *array);
/* The bytes from one index to the next; 0 if unknown. */
uint64_t type_array_stride(const struct type *array);

/* Something in a source of debug information. Only that source can read it. */
struct source_entry {
    void *id; /* tells it from any other */
    void *unit;
};

enum member_kind { MEMBER_FIELD, MEMBER_STATIC, MEMBER_BASE };

struct member {
    const char *name; /* NULL for a base, or an anonymous struct or union */
    enum member_kind kind;
    struct source_entry entry;
};

/* One of the things that a Rust enum may be. Its member covers the whole enum. */
struct variant {
    struct member member;
    bool has_tag;
    uint64_t tag, tag_high; /* the second is the upper word of a tag of 128 bits */
};

/* As Go's reflect.Kind numbers them. */
enum go_kind { GO_KIND_SLICE = 23, GO_KIND_STRING = 24 };

/* How C++ passes a class, as far as it itself decides that: a member may yet send it by address. */
enum passing { PASSING_BY_VALUE, PASSING_BY_ADDRESS, PASSING_UNKNOWN };

struct member_list {
    GArray *members;                  /* struct member, as declared */
    GArray *variants;                 /* struct variant; NULL unless it is a Rust enum */
    const struct member *tag;         /* that tells which of those it is; or NULL */
    const struct type *template_type; /* its template's first type, or NULL */
    uint64_t template_number;         /* and its first number, or UINT64_MAX */
    enum go_kind go_kind;
    enum passing passing;
    bool is_overaligned;
};

/* A struct's definition, which may be in another unit; NULL if it has not exactly one. */
const struct type *type_definition(const struct type *type);
/* These two take a definition. The name has its namespaces and classes, and may be NULL. */
const struct member_list *type_members(const struct type *definition);
const char *type_qualified_name(const struct type *definition);

struct enumerator {
    const char *name;
    uint64_t value;
};

/* Its struct enumerators, as declared. */
const GArray *type_enumerators(const struct type *enumeration);
/* NULL if no enumerator has the value. */
const char *enumerator_name(const struct type *enumeration, uint64_t value);
bool enumerator_value(const struct type *enumeration, const char *name, uint64_t *value);

/* Types that no source has to describe. An integer has 1, 2, 4 or 8 bytes. */
const struct type *type_of_integer(enum type_kind kind, uint64_t size);
const struct type *type_of_boolean(void);
/* An int that is shown by its name. */
const struct type *type_of_errno(void);
const struct type *type_of_character(enum type_kind kind);
const struct type *type_reference_to(struct arena *arena, const struct type *target);
const struct type *type_pointer_to(struct arena *arena, const struct type *target);
/* The several results of a function, as a struct whose members are __0, __1, ..., each at a new
 * word. */
const struct type *type_of_results(struct arena *arena, const GPtrArray *types);
bool type_is_results(const struct type *type);
const struct type *type_array_of(struct arena *arena, const struct type *element, uint64_t count);
