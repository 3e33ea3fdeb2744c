/*
 * Recognizes a language's own containers: strings, sequences, smart pointers and enums with
 * payloads. Their layouts come from the debug information. A type whose layout is not exactly as
 * expected is not treated as a container.
 */
#pragma once

#include "value/debug_source.h"
#include "value/meaning.h"
#include "value/walk.h"

enum container_kind {
    CONTAINER_NONE,
    CONTAINER_TEXT,     /* `length` bytes at `start` */
    CONTAINER_SEQUENCE, /* `length` elements of the type `element` at `start` */
    CONTAINER_WRAPPER,  /* it only holds `inner` */
    CONTAINER_OWNER,    /* a smart pointer; `inner` is the raw pointer */
    CONTAINER_TUPLE,    /* a record whose member names are only positions */
    CONTAINER_CHOICE,
    /* `length` elements that are not contiguous: a list, a queue, a set or a map */
    CONTAINER_COLLECTION,
};

/* One alternative of a CONTAINER_CHOICE, such as a variant of a Rust enum. */
struct alternative {
    const char *name;          /* NULL if only the payload is shown */
    const struct expr *when;   /* the test for it; NULL for the default */
    struct value payload;      /* void if it has none */
    bool is_opaque;            /* The payload is only the address of a value that is not read. */
    const char *payload_name;  /* set if the payload is the variant's only member */
    const struct expr *is_nil; /* instead of a payload: a word that is zero */
    enum meaning_kind nil_meaning;
    bool is_text; /* The payload is a pointer, which is shown as the string that it points to. */
    bool is_optional; /* The last alternative covers it too, so it can be left out to save space. */
    /*
     * Instead of `name`: the address and length of a name that is read at run time. One without a
     * length is a mangled C++ type, and ends at a zero byte.
     */
    const struct expr *name_start, *name_length;
};

struct type_origin;

/* Returns the element at an index, which it does not check. */
typedef struct value element_finder(const struct type_origin *origin, struct value collection,
                                    const struct expr *index);

struct container {
    enum container_kind kind;
    const struct expr *start, *length; /* EXPR_UNKNOWN if they are unavailable */
    const struct type *element;
    struct value inner; /* also set for an optional, to its value */
    const struct alternative *alternatives;
    unsigned alternative_count;
    const GArray *members;  /* struct value: a tuple's, unless they are the record's own members */
    struct meaning meaning; /* of a wrapper's number, or of a sequence */
    bool is_dynamic;        /* It is a choice among types. See dynamic_values.h. */

    /* A collection has a walk from `start`, or `element_at`, or both. */
    const struct walk *walk;
    element_finder *element_at;
    const struct type *key; /* of a map, whose values have the type `element`; otherwise NULL */
    bool has_positions, repeats_keys;
};

/* Where a value's type comes from, which decides how it is interpreted. */
struct type_origin {
    struct arena *trees;
    enum language language;
    enum type_home home;
    struct debug_source *source; /* may be NULL */
    uint64_t go_types;           /* the link address of runtime.types, or 0 */
    bool shows_collections;   /* Otherwise one is shown as the struct or the pointer that it is. */
    bool shows_dynamic_types; /* Otherwise an interface is shown with only the address of its value.
                               */
    /* The value is a copy from an earlier moment, so what its pointers lead to is not part of it.
     */
    bool is_snapshot;
    unsigned followed_pointers; /* how many levels of pointers are shown as what they point to */
};

struct container container_of_value(const struct type_origin *origin, struct value value);
/* The same, for a value that is to be shown whole. */
struct container container_to_show(const struct type_origin *origin, struct value value);
/* Returns the expression that tests whether a choice holds the alternative at `index`. */
const struct expr *alternative_test(struct arena *trees, const struct container *choice,
                                    unsigned index);
