/*
 * A form says how a value is read and shown. It comes from a spec's ":TYPE", or from the value's
 * own type.
 */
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
    FORM_SYMBOL_TEXT, /* the kernel looks the symbol up when the probe fires */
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
    unsigned size;  /* in bytes, of a number or of a bitfield's container; 0 for the value's own */
    unsigned count; /* the number of array elements; 0 for a single value */
    unsigned first_bit, bit_count;
};

/* Parses "u32", "x", "b4@2/32", "string[8]" and so on. Returns false for any other text. */
bool form_parse(const char *text, struct form *form);
/* Returns the text for a form, which the caller frees. A float is named as hex of the same size. */
char *form_name(struct form form);

/* Returns a form with the smallest size of 1, 2, 4 or 8 bytes that holds `bytes`; or else 8. */
struct form form_of_number(enum form_kind kind, uint64_t bytes);
/* Sign-extends or zero-extends the low `size` bytes of a number to 64 bits. */
uint64_t form_extend(struct form form, uint64_t bits);
/* These two are false for an array. */
bool form_is_number(struct form form);
bool form_is_string(struct form form);
/* Returns whether the form is a string or an array, which is read from memory. */
bool form_is_sequence(struct form form);
/* Returns whether the form is one of cprobe's own, which only a recording can show. */
bool form_is_own(struct form form);
bool form_equal(struct form a, struct form b);
