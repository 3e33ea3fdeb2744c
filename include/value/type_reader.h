/* How a source of debug information makes types. Nothing else needs this. */
#pragma once

#include "value/value.h"

/* Each of the first four is asked at most once for a type. */
struct type_reader {
    const struct type *(*target)(const struct type *type);
    const struct type *(*definition)(const struct type *declaration);
    const struct member_list *(*members)(const struct type *definition);
    /* struct enumerator; the source keeps the array */
    const GArray *(*enumerators)(const struct type *enumeration);
    const char *(*qualified_name)(const struct type *definition);
    /* Turns an object into one of its members. */
    void (*enter_member)(const struct type *definition, const struct member *member,
                         struct value *object);
    /* An enumerator that a class itself declares. May be NULL. */
    bool (*class_enumerator)(const struct type *definition, const char *name, struct value *value);
};

/* A source embeds this at the start of its own record of a type. */
struct type {
    const struct type_reader *reader;
    enum type_kind kind;
    /* Its spelling is "KEYWORD NAME" if it has either, or else its target's with the suffix. */
    const char *keyword, *name, *suffix;
    uint64_t size; /* 0 if it is unknown, or follows from the target's */
    struct array_layout array;
    bool is_character, is_enumeration, is_big_endian, is_vector, is_borrow, is_declaration;
    bool is_function, is_boolean, is_constant;

    /* What the reader has answered so far. */
    bool has_target, has_definition;
    const struct type *target, *definition;
    const struct member_list *members;
    const GArray *enumerators; /* struct enumerator */
};
