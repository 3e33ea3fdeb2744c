/* Reading what a user wrote, from left to right. */
#pragma once

#include "spec/spec.h"

struct reader {
    const char *text, *at;
    GError **error;
};

/* Sets the error at the reader's position, and is false. */
G_GNUC_PRINTF(2, 3) bool reader_fail(struct reader *reader, const char *format, ...);

static inline bool reader_take(struct reader *reader, const char *token)
{
    bool is_there = g_str_has_prefix(reader->at, token);
    reader->at += is_there ? strlen(token) : 0;
    return is_there;
}

static inline bool reader_at_word_end(const struct reader *reader)
{
    return !*reader->at || *reader->at == ' ';
}

/* The length of the C identifier at `text`, or 0. */
size_t identifier_length(const char *text);
/* The length of the words before a function that C++ generates, as in "virtual thunk to ", or 0. */
size_t generated_prefix_length(const char *text);
/* Decimal, or hex with 0x. */
bool reader_number(struct reader *reader, const char *what, uint64_t most, uint64_t *number);
