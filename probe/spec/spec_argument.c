#include "spec_argument.h"

#define DOLLAR_PATTERN "^\\$(vars|params|retval|comm|COMM|stack[0-9]*|arg([0-9]+|\\*))($|[ :@])"

void argument_free(void *data)
{
    struct argument *argument = data;
    if (!argument)
        return;
    FOR_EACH (struct step, step, argument->steps)
        g_free(step->member);
    g_array_unref(argument->steps);
    g_free(argument->text);
    g_free(argument->name);
    g_free(argument->base);
    g_free(argument);
}

static char *take_bytes(struct reader *reader, size_t length)
{
    reader->at += length;
    return g_strndup(reader->at - length, length);
}

/* "name", "ns::name" or "::name" */
static size_t qualified_length(const char *text)
{
    size_t length = identifier_length(text);
    while (g_str_has_prefix(text + length, "::") && identifier_length(text + length + 2))
        length += 2 + identifier_length(text + length + 2);
    return length;
}

static bool read_own_name(struct reader *reader, struct argument *argument)
{
    size_t length = identifier_length(reader->at);
    if (!length || reader->at[length] != '=')
        return true;
    if (length > MOST_ARGUMENT_NAME)
        return reader_fail(reader, "an argument's name may have at most %d characters",
                           MOST_ARGUMENT_NAME);
    argument->name = take_bytes(reader, length);
    reader->at++;
    return true;
}

static bool read_step(struct reader *reader, struct step *step)
{
    if (reader_take(reader, "[")) {
        bool is_negative = reader_take(reader, "-");
        uint64_t index;
        if (!reader_number(reader, "a constant index", INT_MAX, &index))
            return false;
        *step = (struct step){.kind = STEP_INDEX,
                              .index = is_negative ? -(int64_t)index : (int64_t)index};
        return reader_take(reader, "]") || reader_fail(reader, "expected ']'");
    }
    step->kind = reader_take(reader, "->") ? STEP_ARROW : STEP_MEMBER;
    if (step->kind == STEP_MEMBER && !reader_take(reader, "."))
        return reader_fail(reader, "unexpected '%c'", *reader->at);
    if (!identifier_length(reader->at))
        return reader_fail(reader, "expected the name of a member");
    step->member = take_bytes(reader, qualified_length(reader->at));
    return true;
}

static bool read_variable(struct reader *reader, struct argument *argument)
{
    while (argument->stars < MOST_STEPS && reader_take(reader, "*"))
        argument->stars++;
    size_t length =
        g_str_has_prefix(reader->at, "$retval") ? strlen("$retval") : qualified_length(reader->at);
    if (!length)
        return reader_fail(reader, "expected a variable, a register or $vars");
    argument->base = take_bytes(reader, length);
    while (!reader_at_word_end(reader) && !strchr(":@", *reader->at)) {
        struct step step = {0};
        if (argument->steps->len == MOST_STEPS)
            return reader_fail(reader, "an argument may have at most %d members and indexes",
                               MOST_STEPS);
        if (!read_step(reader, &step))
            return false;
        g_array_append_val(argument->steps, step);
    }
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
    if (*reader->at == '$' && !g_regex_match_simple(DOLLAR_PATTERN, reader->at, G_REGEX_RAW, 0))
        return reader_fail(
            reader,
            "unknown '%.*s' (there are $vars, $params, $retval, $comm, $stack, $stackN and $argN)",
            (int)length, reader->at);
    argument->base = take_bytes(reader, length);
    argument->kind = strcmp(argument->base, "$vars") == 0     ? ARGUMENT_VARS
                     : strcmp(argument->base, "$params") == 0 ? ARGUMENT_PARAMS
                                                              : ARGUMENT_RAW;
    if (argument->kind != ARGUMENT_RAW && (argument->name || !reader_at_word_end(reader)))
        return reader_fail(reader, "%s takes neither a name nor a type", argument->base);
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
                           "string, ustring, char, symbol, symstr and bWIDTH@OFFSET/SIZE)",
                           type);
    if (argument->cast.count > MOST_ARRAY_ELEMENTS)
        return reader_fail(reader, "an array may have at most %d elements", MOST_ARRAY_ELEMENTS);
    reader->at += strlen(type);
    return true;
}

static bool read_argument(struct reader *reader, struct argument *argument)
{
    if (!read_own_name(reader, argument))
        return false;
    bool has_steps = g_str_has_prefix(reader->at, "$retval-") ||
                     g_str_has_prefix(reader->at, "$retval[") ||
                     g_str_has_prefix(reader->at, "$retval.");
    bool is_raw = *reader->at && strchr("$%@+-\\", *reader->at) && !has_steps;
    if (!(is_raw ? read_raw(reader, argument) : read_variable(reader, argument)))
        return false;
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
    argument->steps = ARRAY_OF(struct step);
    if (!read_argument(reader, argument)) {
        argument_free(argument);
        return NULL;
    }
    argument->text = g_strndup(start, reader->at - start);
    return argument;
}
