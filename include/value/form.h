/* How a value is read and shown: what a spec's ":TYPE" says, or else what its own type suggests. */
#pragma once

#include "base/base.h"

enum form_kind {
    FORM_NONE, /* none was given */
    FORM_SIGNED,
    FORM_UNSIGNED,
    FORM_HEX,
    FORM_FLOAT,
    FORM_BITS,
    FORM_CHARACTER,
    FORM_STRING,
    FORM_USER_STRING,
    /* The rest take an address, and show a name. */
    FORM_SYMBOL,
    FORM_SYMBOL_TEXT, /* which the kernel looks up as the probe fires */
    FORM_DENTRY_NAME,
    FORM_FILE_NAME,
    /* These are cprobe's own, and the kernel knows none of them. */
    FORM_ERRNO,
    FORM_IPV4,
    FORM_IPV6,
    FORM_BIG_ENDIAN,
    FORM_OCTAL,
};

struct form {
    enum form_kind kind;
    unsigned size;  /* in bytes, of a number or of what holds the bits; 0 for the value's own */
    unsigned count; /* of an array of such elements; 0 for a single one */
    unsigned first_bit, bit_count;
};

/* "u32", "x", "b4@2/32", "string[8]" and so on. False if the text is none of those. */
bool form_parse(const char *text, struct form *form);
/* The reverse, for the caller to free. A float has no name of its own, and is named as its bits. */
char *form_name(struct form form);

/* The smallest of 1, 2, 4 and 8 bytes that holds the number, or 8. */
struct form form_of_number(enum form_kind kind, uint64_t bytes);
/* The low `size` bytes of a number, extended to 64 bits as its sign wants. */
uint64_t form_extend(struct form form, uint64_t bits);
/* These two are false for an array. */
bool form_is_number(struct form form);
bool form_is_string(struct form form);
/* A string or an array, which is read from memory. */
bool form_is_sequence(struct form form);
/* Whether only a recording can show it. */
bool form_is_own(struct form form);
bool form_equal(struct form a, struct form b);
