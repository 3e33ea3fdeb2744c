/*
 * What a language's own types stand for: strings, sequences, smart pointers and enums with
 * payloads. Their layouts are taken from the debug information, and one that is not quite as
 * expected is no container.
 */
#pragma once

#include "value/debug_source.h"
#include "value/meaning.h"

enum container_kind {
    CONTAINER_NONE,
    CONTAINER_TEXT,     /* `length` bytes at `start` */
    CONTAINER_SEQUENCE, /* `length` of `element` at `start` */
    CONTAINER_WRAPPER,  /* it only holds `inner` */
    CONTAINER_OWNER,    /* a smart pointer: `inner` is a plain one to the same */
    CONTAINER_TUPLE,    /* a record whose members' names say nothing */
    CONTAINER_CHOICE,
};

/* One of the things that a choice may be. */
struct alternative {
    const char *name;          /* NULL if the payload speaks for itself */
    const struct expr *when;   /* NULL for the last resort */
    struct value payload;      /* void if it has none */
    const char *payload_name;  /* if the payload is only the variant's one member */
    const struct expr *is_nil; /* in place of a payload: a word that is zero */
    /* In place of `name`: the address and length of a text that is read at run time. */
    const struct expr *name_start, *name_length;
};

struct container {
    enum container_kind kind;
    const struct expr *start, *length; /* an EXPR_UNKNOWN if they are not to be had */
    const struct type *element;
    struct value inner; /* a choice has one if it is a value or nothing */
    const struct alternative *alternatives;
    unsigned alternative_count;
};

/* Whose types they are. */
struct type_origin {
    struct arena *trees;
    enum language language;
    enum type_home home;
    struct debug_source *source; /* may be NULL */
    uint64_t go_types;           /* the link address of runtime.types, or 0 */
};

struct container container_of_value(const struct type_origin *origin, struct value value);
/* Whether a choice is its alternative of this index. */
const struct expr *alternative_test(struct arena *trees, const struct container *choice,
                                    unsigned index);
