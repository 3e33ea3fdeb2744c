#include "spec_argument.h"

#include "syntax_reader.h"

#define FETCH_PATTERN                                                                              \
    "^(?:[%@\\\\]|[-+]u?(?:0[xX][[:xdigit:]]+|[0-9]+)\\(|"                                         \
    "\\$(?:vars|params|retval|comm|COMM|stack[0-9]*|arg(?:[0-9]+|\\*))(?:$|[ :@]))"

void argument_free(void *data)
{
    struct argument *argument = data;
    if (!argument)
        return;
    syntax_free(argument->syntax);
    g_free(argument->text);
    g_free(argument->name);
    g_free(argument->fetch);
    g_free(argument);
}

static char *take_bytes(struct reader *reader, size_t length)
{
    reader->at += length;
    return g_strndup(reader->at - length, length);
}

static bool read_own_name(struct reader *reader, struct argument *argument)
{
    size_t length = identifier_length(reader->at);
    if (!length || reader->at[length] != '=' || reader->at[length + 1] == '=')
        return true;
    if (length > MOST_ARGUMENT_NAME)
        return reader_fail(reader, "an argument's name may have at most %d characters",
                           MOST_ARGUMENT_NAME);
    argument->name = take_bytes(reader, length);
    reader->at++;
    return true;
}

static bool read_raw(struct reader *reader, struct argument *argument)
{
    size_t length = strcspn(reader->at, " :");
    for (size_t i = 0; i < length; i++) {
        if (!g_ascii_isgraph(reader->at[i]) || strchr("#=;", reader->at[i])) {
            reader->at += i;
            return reader_fail(reader, "tracefs cannot take this character");
        }
    }
    if (length == 1)
        return reader_fail(reader, "expected a variable, a register or $vars");
    argument->fetch = take_bytes(reader, length);
    argument->kind = strcmp(argument->fetch, "$vars") == 0     ? ARGUMENT_VARS
                     : strcmp(argument->fetch, "$params") == 0 ? ARGUMENT_PARAMS
                                                               : ARGUMENT_RAW;
    if (argument->kind != ARGUMENT_RAW && (argument->name || !reader_at_word_end(reader)))
        return reader_fail(reader, "%s takes neither a name nor a type", argument->fetch);
    if (strcmp(argument->fetch, "$retval") == 0 || strcmp(argument->fetch, "$comm") == 0) {
        argument->syntax = syntax_parse(argument->fetch, NULL);
        argument->syntax->offset = reader->at - length - reader->text;
    }
    return true;
}

static bool read_type(struct reader *reader, struct argument *argument)
{
    g_autofree char *type = g_strndup(reader->at, strcspn(reader->at, " "));
    if (g_str_has_suffix(type, "@user"))
        *strrchr(type, '@') = '\0';
    if (!form_parse(type, &argument->cast))
        return reader_fail(reader,
                           "unknown type '%s' (there are u8..u64, s8..s64, x8..x64, u, s, x, "
                           "string, ustring, char, symbol, symstr, errno, ipv4, ipv6, be, oct and "
                           "bWIDTH@OFFSET/SIZE)",
                           type);
    if (argument->cast.count > MOST_ARRAY_ELEMENTS)
        return reader_fail(reader, "an array may have at most %d elements", MOST_ARRAY_ELEMENTS);
    reader->at += strlen(type);
    return true;
}

/* Detects an operator that stands alone, like the '-' in "a - b". Spaces separate arguments. */
static bool is_lone_operator(const char *word)
{
    size_t length = strspn(word, "+-*/%&|^<>=!?");
    return length && word[length] == ' ';
}

static bool read_argument(struct reader *reader, struct argument *argument)
{
    if (!read_own_name(reader, argument))
        return false;
    const char *start = reader->at;
    if (is_lone_operator(start))
        return reader_fail(reader, "a blank ends an argument, so put parentheses around an "
                                   "expression that has spaces");
    bool is_raw = *start && strchr("$%@+-\\", *start) &&
                  g_regex_match_simple(FETCH_PATTERN, start, G_REGEX_RAW, 0);
    if (is_raw ? !read_raw(reader, argument) : !(argument->syntax = syntax_read_word(reader)))
        return false;
    argument->expression_length = reader->at - start;
    argument->is_user = reader_take(reader, "@user");
    if (reader_take(reader, ":") && !read_type(reader, argument))
        return false;
    argument->is_user |= reader_take(reader, "@user");
    return reader_at_word_end(reader) || reader_fail(reader, "unexpected '%c'", *reader->at);
}

struct argument *argument_parse(struct reader *reader)
{
    const char *start = reader->at;
    struct argument *argument = g_new0(struct argument, 1);
    argument->source = reader->text;
    if (!read_argument(reader, argument)) {
        argument_free(argument);
        return NULL;
    }
    argument->text = g_strndup(start, reader->at - start);
    return argument;
}

struct argument *argument_of_text(const char *text, GError **error)
{
    struct reader reader = {.text = text, .at = text, .error = error};
    struct argument *argument = argument_parse(&(struct reader){.text = text, .at = text});

    if (argument && strcmp(argument->text, text) != 0)
        g_clear_pointer(&argument, argument_free);
    if (!argument) {
        argument = g_new(struct argument, 1);
        *argument = (struct argument){.text = g_strdup(text),
                                      .syntax = syntax_parse(text, error),
                                      .expression_length = strlen(text)};
    }
    argument->source = argument->text;
    if (argument->kind == ARGUMENT_VARS || argument->kind == ARGUMENT_PARAMS)
        reader_fail(&reader, "expected one value");
    else if (argument->syntax || argument->fetch)
        return argument;
    argument_free(argument);
    return NULL;
}
