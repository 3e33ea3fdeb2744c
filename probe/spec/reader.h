/* A cursor over the text that a user wrote, which the parsers in this folder share. */
#pragma once

#include "spec/spec.h"

struct reader {
    const char *text, *at;
    GError **error;
};

/* Sets the error at the reader's position, and returns false. */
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

/* Returns the length of the C identifier at `text`, or 0. */
size_t identifier_length(const char *text);
/* Returns the length of a demangler's prefix such as "virtual thunk to ", or 0. */
size_t generated_prefix_length(const char *text);
/* Reads a decimal number, or a hex one with 0x. `what` describes it in errors. */
bool reader_number(struct reader *reader, const char *what, uint64_t most, uint64_t *number);
