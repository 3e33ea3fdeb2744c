/* Parses expressions by precedence climbing. */
#include "syntax_reader.h"

#include "spec/duration.h"
#include "spec/literal.h"

#include <errno.h>

struct parser {
    struct reader *reader;
    unsigned brackets; /* the number that are open; spaces are allowed only inside one */
    unsigned depth;
};

static const char *const dollar_names[] = {
    "$retval", "$duration", "$current", "$errno",     "$pid",      "$tid",
    "$cpu",    "$comm",     "$time",    "$syscall",   "$function", "$old",
    "$new",    "$address",  "$object",  "$exception", NULL};

static const struct function {
    const char *name;
    unsigned operands;
} functions[] = {
    {.name = "sizeof", .operands = 1},   {.name = "container_of", .operands = 3},
    {.name = "str", .operands = 2},      {.name = "array", .operands = 2},
    {.name = "path", .operands = 1},     {.name = "len", .operands = 1},
    {.name = "at_entry", .operands = 1}, {.name = "at_return", .operands = 1},
    {.name = "IS_ERR", .operands = 1},   {.name = "strv", .operands = 1},
    {.name = "list", .operands = 2},     {.name = "dynamic", .operands = 1},
    {.name = "exists", .operands = 1},
};

/* A longer operator comes before any operator that is a prefix of it. */
static const struct binary_operator {
    const char *text;
    int precedence;
} operators[] = {
    {.text = "||", .precedence = 1}, {.text = "&&", .precedence = 2},
    {.text = "|", .precedence = 3},  {.text = "^", .precedence = 4},
    {.text = "&", .precedence = 5},  {.text = "==", .precedence = 6},
    {.text = "!=", .precedence = 6}, {.text = "~", .precedence = 6},
    {.text = "<<", .precedence = 8}, {.text = ">>", .precedence = 8},
    {.text = "<=", .precedence = 7}, {.text = ">=", .precedence = 7},
    {.text = "<", .precedence = 7},  {.text = ">", .precedence = 7},
    {.text = "+", .precedence = 9},  {.text = "-", .precedence = 9},
    {.text = "*", .precedence = 10}, {.text = "/", .precedence = 10},
    {.text = "%", .precedence = 10},
};

static struct syntax *read_expression(struct parser *parser);
static struct syntax *read_unary(struct parser *parser);

static const char *past_spaces(const char *text)
{
    return text + strspn(text, " \t\r\n");
}

static const char *next(struct parser *parser)
{
    if (parser->brackets)
        parser->reader->at = past_spaces(parser->reader->at);
    return parser->reader->at;
}

static bool take(struct parser *parser, const char *token)
{
    next(parser);
    return reader_take(parser->reader, token);
}

static bool expect(struct parser *parser, const char *token)
{
    return take(parser, token) || reader_fail(parser->reader, "expected '%s'", token);
}

static struct syntax *new_node(struct parser *parser, enum syntax_kind kind, const char *start)
{
    struct syntax *node = g_new(struct syntax, 1);
    *node = (struct syntax){.kind = kind, .offset = start - parser->reader->text};
    return node;
}

/* Consumes the next `length` bytes, and returns a node that has them as its word. */
static struct syntax *take_word(struct parser *parser, enum syntax_kind kind, size_t length)
{
    struct syntax *node = new_node(parser, kind, parser->reader->at);
    node->word = g_strndup(parser->reader->at, length);
    parser->reader->at += length;
    return node;
}

static bool go_deeper(struct parser *parser)
{
    return ++parser->depth <= MOST_SYNTAX_DEPTH ||
           reader_fail(parser->reader, "an expression may be nested at most %d deep",
                       MOST_SYNTAX_DEPTH);
}

/* Returns the length of "name", "ns::name" or "::name". */
static size_t qualified_length(const char *text)
{
    size_t length = identifier_length(text);
    while (g_str_has_prefix(text + length, "::") && identifier_length(text + length + 2))
        length += 2 + identifier_length(text + length + 2);
    return length;
}

static struct syntax *read_number(struct parser *parser, int base)
{
    const char *start = parser->reader->at;
    char *end;
    errno = 0;
    uint64_t number = g_ascii_strtoull(start, &end, base);
    end += MIN(strspn(end, "uUlL"), strlen("ull"));

    if (errno == ERANGE || g_ascii_isalnum(*end) || *end == '.') {
        reader_fail(parser->reader,
                    errno == ERANGE ? "too large for a number"
                                    : "expected a whole number, or a duration in ns, us, ms or s");
        return NULL;
    }
    struct syntax *node = take_word(parser, SYNTAX_NUMBER, end - start);
    node->number = number;
    return node;
}

/*
 * Returns NULL without an error if there is no duration. Outside brackets, a space before the unit
 * ends the argument instead.
 */
static struct syntax *try_duration(struct parser *parser)
{
    uint64_t nanoseconds;
    size_t length = duration_read(parser->reader->at, &nanoseconds);
    if (!length || (!parser->brackets && memchr(parser->reader->at, ' ', length)))
        return NULL;
    struct syntax *node = take_word(parser, SYNTAX_DURATION, length);
    node->number = nanoseconds;
    return node;
}

/* The opening brace has already been consumed. */
static struct syntax *read_cpus(struct parser *parser)
{
    const char *list = parser->reader->at;
    if (!g_regex_match_simple("^\\d+(-\\d+)?(,\\d+(-\\d+)?)*}", list, G_REGEX_RAW, 0)) {
        reader_fail(parser->reader, "expected a list of CPUs, as in CPUS{0-3,8}");
        return NULL;
    }
    struct syntax *node = take_word(parser, SYNTAX_CPUS, strcspn(list, "}"));
    parser->reader->at++;
    return node;
}

/* As in the kernel's filters, both kinds of quote are accepted. */
static struct syntax *read_text(struct parser *parser)
{
    size_t length = literal_length(parser->reader->at);
    if (length)
        return take_word(parser, SYNTAX_TEXT, length);
    reader_fail(parser->reader, "this quote is not closed");
    return NULL;
}

/*
 * Reads a type made of words and stars, such as "unsigned long *" or "ns::Box *". Returns NULL
 * without an error if there is none.
 */
static struct syntax *try_type(struct parser *parser)
{
    const char *at = past_spaces(parser->reader->at);
    g_autoptr(Syntax) type = new_node(parser, SYNTAX_TYPE, at);
    g_autoptr(GString) name = g_string_new(NULL);

    for (size_t length; *at == '*' || qualified_length(at); at = past_spaces(at + length)) {
        length = qualified_length(at) ?: 1;
        bool is_qualifier = (length == strlen("const") && g_str_has_prefix(at, "const")) ||
                            (length == strlen("volatile") && g_str_has_prefix(at, "volatile"));
        if (*at == '*')
            type->stars++;
        else if (type->stars && !is_qualifier)
            return NULL;
        else if (!is_qualifier)
            g_string_append_printf(name, "%s%.*s", name->len ? " " : "", (int)length, at);
    }
    if (!name->len || !*at || !strchr("),", *at))
        return NULL;
    type->word = g_strdup(name->str);
    parser->reader->at = at;
    return g_steal_pointer(&type);
}

static bool is_clearly_type(const struct syntax *type)
{
    return type->stars || strchr(type->word, ' ') ||
           g_regex_match_simple(
               "^(void|char|short|int|long|signed|unsigned|_Bool|bool|float|double|"
               "\\w+_t|_*([us]|[bl]e)(8|16|32|64))$",
               type->word, G_REGEX_RAW, 0);
}

/*
 * Reads a Go type up to its closing parenthesis, as in "*main.Shop)" or "time.Duration)". These
 * would be expressions too, so the operand must follow in parentheses of its own.
 */
static struct syntax *try_go_type(struct parser *parser)
{
    g_autoptr(GRegex) form =
        g_regex_new("^(\\**)([A-Za-z_][\\w./]*\\w)(\\**)\\)\\(", G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    int ends[4];

    if (!g_regex_match(form, parser->reader->at, 0, &match))
        return NULL;
    for (int i = 1; i < (int)G_N_ELEMENTS(ends); i++)
        g_match_info_fetch_pos(match, i, NULL, &ends[i]);
    struct syntax *type = new_node(parser, SYNTAX_TYPE, parser->reader->at);

    type->word = g_match_info_fetch(match, 2);
    type->stars = ends[1] + ends[3] - ends[2];
    parser->reader->at += ends[3];
    return type;
}

/* "(name)" is a cast only if the name looks like a type, or if an operand follows it directly. */
static struct syntax *try_cast(struct parser *parser)
{
    struct reader *reader = parser->reader;
    const char *start = reader->at;
    g_autoptr(Syntax) type = reader_take(reader, "(") ? try_type(parser) : NULL;

    if (type && reader_take(reader, ")")) {
        const char *after = parser->brackets ? past_spaces(reader->at) : reader->at;
        bool is_operand = g_ascii_isalnum(*after) || (*after && strchr("_$(", *after));
        if (is_operand || is_clearly_type(type)) {
            struct syntax *cast = new_node(parser, SYNTAX_CAST, start);
            cast->parts[0] = g_steal_pointer(&type);
            return cast;
        }
    }
    reader->at = start;
    return NULL;
}

static struct syntax *read_operand_of(struct parser *parser, const struct syntax *call,
                                      unsigned index)
{
    const char *start = parser->reader->at;
    bool needs_type = index == 1 && strcmp(call->word, "container_of") == 0;
    bool may_have_third = index == 1 && strcmp(call->word, "list") == 0;
    g_autoptr(Syntax) type =
        needs_type || may_have_third || strcmp(call->word, "sizeof") == 0 ? try_type(parser) : NULL;

    if (type && (needs_type || (may_have_third ? *next(parser) == ',' : is_clearly_type(type))))
        return g_steal_pointer(&type);
    parser->reader->at = start;
    if (!needs_type)
        return read_expression(parser);
    reader_fail(parser->reader, "expected a type");
    return NULL;
}

static struct syntax *read_call(struct parser *parser, size_t length)
{
    g_autoptr(Syntax) call = take_word(parser, SYNTAX_CALL, length);
    const struct function *function = functions;

    while (function < functions + G_N_ELEMENTS(functions) &&
           strcmp(function->name, call->word) != 0)
        function++;
    if (function == functions + G_N_ELEMENTS(functions)) {
        parser->reader->at -= length;
        reader_fail(parser->reader,
                    "'%s' cannot be called (there are sizeof, container_of, str, array, strv, "
                    "list, path, len, exists, dynamic, "
                    "IS_ERR, at_entry and at_return)",
                    call->word);
        return NULL;
    }
    parser->brackets++;
    /* A member's name follows the type in list(), as it does in container_of(). */
    for (unsigned i = 0; i < function->operands || (i == 2 && call->parts[1]->kind == SYNTAX_TYPE);
         i++) {
        if (!expect(parser, i ? "," : "(") || !(call->parts[i] = read_operand_of(parser, call, i)))
            return NULL;
    }
    bool is_closed = expect(parser, ")");
    parser->brackets--;
    return is_closed ? g_steal_pointer(&call) : NULL;
}

/* The opening bracket has already been consumed. */
static struct syntax *read_bracketed(struct parser *parser, const char *closing)
{
    parser->brackets++;
    g_autoptr(Syntax) inner = read_expression(parser);
    bool is_closed = inner && expect(parser, closing);
    parser->brackets--;
    return is_closed ? g_steal_pointer(&inner) : NULL;
}

static struct syntax *read_dollar_name(struct parser *parser)
{
    struct reader *reader = parser->reader;
    size_t length = 1 + identifier_length(reader->at + 1);
    g_autofree char *name = g_strndup(reader->at, length);

    if (g_strv_contains(dollar_names, name))
        return take_word(parser, SYNTAX_NAME, length);
    reader_fail(reader,
                "unknown '%s' (there are $retval, $duration, $current, $errno, $pid, $tid, $cpu, "
                "$comm, $time, $function, $syscall and $exception; and by themselves $vars, "
                "$params, $stack, "
                "$stackN and $argN)",
                name);
    return NULL;
}

/* Unlike a cast, Go's conversion binds before a member or an index, as in (*main.Shop)(p).Name. */
static struct syntax *read_conversion_or_group(struct parser *parser, const char *start)
{
    struct syntax *type = try_go_type(parser);
    if (!type)
        return read_bracketed(parser, ")");
    g_autoptr(Syntax) cast = new_node(parser, SYNTAX_CAST, start);

    cast->parts[0] = type;
    take(parser, ")(");
    cast->parts[1] = read_bracketed(parser, ")");
    return cast->parts[1] ? g_steal_pointer(&cast) : NULL;
}

static struct syntax *read_primary(struct parser *parser)
{
    const char *at = next(parser);
    size_t length = qualified_length(at);

    if (take(parser, "("))
        return read_conversion_or_group(parser, at);
    if (g_ascii_isdigit(*at))
        return try_duration(parser) ?: read_number(parser, 0);
    if (take(parser, "CPUS{"))
        return read_cpus(parser);
    if (*at == '"' || *at == '\'')
        return read_text(parser);
    if (*at == '$')
        return read_dollar_name(parser);
    if (length)
        return at[length] == '(' ? read_call(parser, length)
                                 : take_word(parser, SYNTAX_NAME, length);
    reader_fail(parser->reader,
                parser->brackets ? "expected a value" : "expected a variable, a register or $vars");
    return NULL;
}

/* As in perf, an index of plain digits is decimal, even with a zero in front. */
static struct syntax *read_index(struct parser *parser)
{
    const char *digits = parser->reader->at;
    size_t length = strspn(digits, G_CSET_DIGITS);
    if (length < 2 || digits[length] != ']')
        return read_bracketed(parser, "]");
    parser->reader->at += MIN(strspn(digits, "0"), length - 1);
    return read_bracketed(parser, "]");
}

/* The type is kept as it is written, since only Go's own names for types are compared with it. */
static struct syntax *read_assertion(struct parser *parser)
{
    size_t length = strcspn(parser->reader->at, "() \t\r\n");

    if (!length || parser->reader->at[length] != ')') {
        reader_fail(parser->reader, "expected a type without spaces, as in x.(*main.Shop)");
        return NULL;
    }
    struct syntax *assertion = take_word(parser, SYNTAX_ASSERTION, length);
    parser->reader->at++;
    return assertion;
}

/* A member may be a number, which selects from a tuple or from several return values. */
static struct syntax *read_member(struct parser *parser, enum syntax_kind kind)
{
    const char *at = next(parser);
    size_t length = identifier_length(at) ? qualified_length(at) : strspn(at, G_CSET_DIGITS);
    if (length)
        return take_word(parser, kind, length);
    reader_fail(parser->reader, "expected the name of a member");
    return NULL;
}

static struct syntax *read_postfix(struct parser *parser)
{
    g_autoptr(Syntax) operand = read_primary(parser);

    for (unsigned steps = 0; operand; steps++) {
        const char *start = next(parser);
        struct syntax *step;
        if (*start != '[' && *start != '.' && !g_str_has_prefix(start, "->"))
            return g_steal_pointer(&operand);
        if (steps == MOST_STEPS || operand->kind == SYNTAX_NUMBER ||
            operand->kind == SYNTAX_DURATION) {
            reader_fail(parser->reader,
                        steps ? "an argument may have at most %d members and indexes"
                              : "a number has no members",
                        MOST_STEPS);
            return NULL;
        }
        if (take(parser, "[")) {
            struct syntax *index = read_index(parser);
            if (!index)
                return NULL;
            step = new_node(parser, SYNTAX_INDEX, start);
            step->parts[1] = index;
        } else if (take(parser, ".(")) {
            step = read_assertion(parser);
        } else {
            bool is_arrow = *start == '-';
            take(parser, is_arrow ? "->" : ".");
            step = read_member(parser, is_arrow ? SYNTAX_ARROW : SYNTAX_MEMBER);
        }
        if (!step)
            return NULL;
        step->parts[0] = operand;
        operand = step;
    }
    return NULL;
}

static struct syntax *read_unary(struct parser *parser)
{
    const char *at = next(parser);
    g_autoptr(Syntax) outer =
        *at && strchr("-+!~*&", *at) ? take_word(parser, SYNTAX_UNARY, 1) : try_cast(parser);
    if (!outer)
        return read_postfix(parser);

    struct syntax **operand = &outer->parts[outer->kind == SYNTAX_CAST];
    if (!go_deeper(parser) || !(*operand = read_unary(parser)))
        return NULL;
    parser->depth--;
    return g_steal_pointer(&outer);
}

static const struct binary_operator *next_operator(struct parser *parser)
{
    for (size_t i = 0; i < G_N_ELEMENTS(operators); i++) {
        if (g_str_has_prefix(next(parser), operators[i].text))
            return &operators[i];
    }
    return NULL;
}

/* In "!n == 5", C negates n, and the kernel's filters negate the comparison. */
static bool is_ambiguous_negation(struct parser *parser, const char *operand, int least_precedence)
{
    static const char *const tests[] = {"==", "!=", "<", "<=", ">", ">=", "~", "&", NULL};
    const struct binary_operator *after = next_operator(parser);
    return *operand == '!' && !strchr("(!", *past_spaces(operand + 1)) && after &&
           after->precedence >= least_precedence && g_strv_contains(tests, after->text);
}

static struct syntax *read_binary(struct parser *parser, int least_precedence)
{
    const char *start = next(parser);
    g_autoptr(Syntax) left = read_unary(parser);

    if (left && is_ambiguous_negation(parser, start, least_precedence)) {
        const char *symbol = next_operator(parser)->text;
        parser->reader->at = start;
        reader_fail(parser->reader, "'!' before '%s' is ambiguous: write !(a %s b) or (!a) %s b",
                    symbol, symbol, symbol);
        return NULL;
    }
    for (const struct binary_operator *found;
         left && (found = next_operator(parser)) && found->precedence >= least_precedence;) {
        struct syntax *node = take_word(parser, SYNTAX_BINARY, strlen(found->text));
        node->parts[0] = left;
        left = node;
        if (!(node->parts[1] = read_binary(parser, found->precedence + 1)))
            return NULL;
    }
    return g_steal_pointer(&left);
}

static struct syntax *read_expression(struct parser *parser)
{
    g_autoptr(Syntax) whole = go_deeper(parser) ? read_binary(parser, 1) : NULL;
    const char *start = next(parser);

    if (whole && parser->brackets && take(parser, "?")) {
        struct syntax *choice = new_node(parser, SYNTAX_CHOICE, start);
        choice->parts[0] = whole;
        whole = choice;
        if (!(choice->parts[1] = read_expression(parser)) || !expect(parser, ":") ||
            !(choice->parts[2] = read_expression(parser)))
            return NULL;
    }
    parser->depth--;
    return g_steal_pointer(&whole);
}

struct syntax *syntax_read_word(struct reader *reader)
{
    return read_expression(&(struct parser){.reader = reader});
}

struct syntax *syntax_parse(const char *text, GError **error)
{
    struct reader reader = {.text = text, .at = text, .error = error};
    struct parser parser = {.reader = &reader, .brackets = 1};

    if (strnlen(text, MOST_SPEC_BYTES + 1) > MOST_SPEC_BYTES)
        return FAIL_NULL(error, ERROR_FAILED,
                         "Semantic error: the expression is too long; the limit is %d bytes.",
                         MOST_SPEC_BYTES);
    g_autoptr(Syntax) whole = read_expression(&parser);
    if (whole && *next(&parser)) {
        reader_fail(&reader,
                    *reader.at == '=' ? "unexpected '%c' (to compare, write '==')"
                                      : "unexpected '%c'",
                    *reader.at);
        return NULL;
    }
    return g_steal_pointer(&whole);
}
