/* The interface by which a debug source creates types. No other code needs it. */
#pragma once

#include "value/value.h"

/* Each of the first four functions is called at most once for a type. */
struct type_reader {
    const struct type *(*target)(const struct type *type);
    const struct type *(*definition)(const struct type *declaration);
    const struct member_list *(*members)(const struct type *definition);
    /* Returns an array of struct enumerator, which the source owns. */
    const GArray *(*enumerators)(const struct type *enumeration);
    const char *(*qualified_name)(const struct type *definition);
    /* Turns an object into one of its members. */
    void (*enter_member)(const struct type *definition, const struct member *member,
                         struct value *object);
    /* Finds an enumerator that the class itself declares. This function may be NULL. */
    bool (*class_enumerator)(const struct type *definition, const char *name, struct value *value);
};

/* A source embeds this at the start of its own record of a type. */
struct type {
    const struct type_reader *reader;
    enum type_kind kind;
    /* A type is spelt "KEYWORD NAME" if it has either, or else as its target plus the suffix. */
    const char *keyword, *name, *suffix;
    uint64_t size; /* 0 if it is unknown, or follows from the target's */
    struct array_layout array;
    bool is_character, is_enumeration, is_big_endian, is_vector, is_borrow, is_declaration;
    bool is_function, is_boolean, is_constant;

    /* The rest caches the reader's answers. */
    bool has_target, has_definition;
    const struct type *target, *definition;
    const struct member_list *members;
    const GArray *enumerators; /* struct enumerator */
};
