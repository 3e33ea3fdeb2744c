#include "reader.h"

#include <errno.h>

bool reader_fail(struct reader *reader, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *cause = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    struct span span = {.text = reader->text, .offset = reader->at - reader->text};
    g_set_error(reader->error, CPROBE_ERROR, ERROR_FAILED,
                "Semantic error: %s, at column %zu of '%s'.", cause, span.offset + 1, span.text);
    error_set_span(reader->error, span);
    return false;
}

size_t identifier_length(const char *text)
{
    size_t length = 0;
    while (g_ascii_isalpha(text[length]) || text[length] == '_' ||
           (length && g_ascii_isdigit(text[length])))
        length++;
    return length;
}

size_t generated_prefix_length(const char *text)
{
    static const char *const prefixes[] = {"non-virtual thunk to ",      "virtual thunk to ",
                                           "covariant return thunk to ", "TLS init function for ",
                                           "TLS wrapper function for ",  "transaction clone for ",
                                           "non-transaction clone for "};

    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
        if (g_str_has_prefix(text, prefixes[i]))
            return strlen(prefixes[i]);
    }
    return 0;
}

bool reader_number(struct reader *reader, const char *what, uint64_t most, uint64_t *number)
{
    char *end;
    if (!g_ascii_isdigit(*reader->at))
        return reader_fail(reader, "expected %s", what);
    errno = 0;
    *number =
        g_ascii_strtoull(reader->at, &end, g_ascii_strncasecmp(reader->at, "0x", 2) ? 10 : 16);
    if (errno == ERANGE || *number > most)
        return reader_fail(reader, "too large for %s", what);
    reader->at = end;
    return true;
}
