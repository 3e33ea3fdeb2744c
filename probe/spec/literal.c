#include "spec/literal.h"

#include "base/error.h"

enum literal_use { AS_BYTES, AS_GLOB };

size_t literal_length(const char *text)
{
    if (*text != '"' && *text != '\'')
        return 0;
    for (const char *at = text + 1; *at; at += 1 + (*at == '\\' && at[1])) {
        if (*at == *text)
            return at + 1 - text;
    }
    return 0;
}

/* Reads at most `most` digits, and returns how many there were. */
static size_t read_digits(const char *digits, int base, size_t most, uint32_t *number)
{
    size_t count = 0;
    *number = 0;
    for (int digit;
         count < most && (digit = g_ascii_xdigit_value(digits[count])) >= 0 && digit < base;
         count++)
        *number = *number * base + digit;
    return count;
}

/*
 * Decodes the escape after a backslash. Returns the number of characters used, or 0 if it is not a
 * C escape. Unlike in C, \x ends after two digits, because cprobe prints the bytes 1 and 'a' as
 * "\x01a".
 */
static size_t append_escape(GString *bytes, const char *at)
{
    static const char letters[] = "abfnrtv\\\"'?", meanings[] = "\a\b\f\n\r\t\v\\\"'?";
    const char *letter = strchr(letters, *at);
    uint32_t number;

    if (letter) {
        g_string_append_c(bytes, meanings[letter - letters]);
        return 1;
    }
    if (*at == 'u' || *at == 'U') {
        size_t wanted = *at == 'u' ? 4 : 8;
        if (read_digits(at + 1, 16, wanted, &number) != wanted || !g_unichar_validate(number))
            return 0;
        g_string_append_unichar(bytes, number);
        return 1 + wanted;
    }
    bool is_hex = *at == 'x';
    size_t count = is_hex ? read_digits(at + 1, 16, 2, &number) : read_digits(at, 8, 3, &number);
    if (!count || number > UINT8_MAX)
        return 0;
    g_string_append_c(bytes, (char)number);
    return is_hex + count;
}

static GString *decode(const char *literal, enum literal_use use, GError **error)
{
    g_autoptr(GString) bytes = g_string_new(NULL);

    for (const char *at = literal + 1; *at != *literal;) {
        if (*at++ != '\\') {
            g_string_append_c(bytes, at[-1]);
            continue;
        }
        size_t start = bytes->len, length = append_escape(bytes, at);
        if (!length && use == AS_BYTES)
            return FAIL_NULL(
                error, ERROR_FAILED,
                "'\\%c' is not an escape sequence in C, in %s. For a backslash, write '\\\\'.", *at,
                literal);
        if (!length)
            g_string_append_c(bytes, *at++);
        at += length;
        if (use == AS_GLOB && bytes->str[start] && strchr("*?[]\\!^-", bytes->str[start]))
            g_string_insert_c(bytes, (ssize_t)start, '\\');
    }
    return g_steal_pointer(&bytes);
}

GString *literal_bytes(const char *literal, GError **error)
{
    return decode(literal, AS_BYTES, error);
}

GString *literal_glob(const char *literal, GError **error)
{
    g_autoptr(GString) glob = decode(literal, AS_GLOB, error);
    if (strlen(glob->str) < glob->len)
        return FAIL_NULL(error, ERROR_FAILED,
                         "A glob cannot hold a zero byte, but '?' matches one.");
    return g_steal_pointer(&glob);
}
