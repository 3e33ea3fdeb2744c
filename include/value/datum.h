/* A datum is a recorded value: a number, a string, or a tree of those. */
#pragma once

#include "value/form.h"
#include "value/meaning.h"

enum datum_kind {
    DATUM_NULL, /* The value could not be read. */
    DATUM_SIGNED,
    DATUM_UNSIGNED,
    DATUM_HEX,
    DATUM_ADDRESS,
    DATUM_FLOAT,
    DATUM_STRING,
    DATUM_ARRAY,
    DATUM_RECORD, /* Its elements have names. */
    DATUM_TUPLE,
    DATUM_VARIANT, /* `label` names the variant, and an element is its payload. */
};

struct datum {
    const char *name;
    enum datum_kind kind;
    /* A number's size in bytes, a string's length, or else the number of elements. */
    unsigned size;
    uint64_t number; /* For a float, this holds its bits. */
    bool is_cut;
    bool lacks_caption; /* The value points to a string that could not be read. */
    struct meaning meaning;
    /* A label that only the recorder could compute, which outlives the datum; or NULL. */
    const char *label;
    const char *text; /* It has no terminating zero. */
    const struct datum *elements;
    const struct datum *caption; /* The string that a pointer points to; or NULL. */
};

static inline unsigned datum_element_count(const struct datum *datum)
{
    return datum->elements ? datum->size : 0;
}

/*
 * Appends a readable form of the value, such as an enumerator's name or an IP address. Returns
 * false, with nothing appended, if there is none.
 */
bool datum_append_label(GString *text, const struct datum *datum);
/* Whether it is a map in which every key was read whole. Each element is then a key and a value. */
bool datum_is_map(const struct datum *datum);
/* Whether the datum or any part of it was truncated. */
bool datum_has_cut(const struct datum *datum);
/* Whether the two values would be shown alike. Their names are ignored. */
bool datum_equal(const struct datum *a, const struct datum *b);

/* An address counts as an integer. */
static inline bool datum_is_integer(const struct datum *datum)
{
    return datum->kind == DATUM_SIGNED || datum->kind == DATUM_UNSIGNED ||
           datum->kind == DATUM_HEX || datum->kind == DATUM_ADDRESS;
}

/* For a pointer that was recorded with its string, returns the string. */
static inline struct datum datum_text_or_value(struct datum value)
{
    struct datum text = value.caption ? *value.caption : (struct datum){.kind = DATUM_NULL};

    text.name = value.name;
    return value.caption || value.lacks_caption ? text : value;
}

/* These are about the result of looking up a key that a map lacks. */
static inline bool datum_is_absent(const struct datum *datum)
{
    return datum_is_integer(datum) && datum->meaning.kind == MEANING_ABSENT;
}

static inline struct datum datum_of_absent(const char *name)
{
    return (struct datum){
        .name = name, .kind = DATUM_HEX, .size = sizeof(uint64_t), .meaning.kind = MEANING_ABSENT};
}

/* The form must be a number. */
struct datum datum_of_bits(struct form form, uint64_t bits);

/* Makes a deep copy, which g_rc_box_release() frees. `count` must not be 0. */
struct datum *data_copy(const struct datum *data, unsigned count);
