/* Parses a spec's event name and probe point, and the line ranges of -L. */
#include "spec_argument.h"

#include "binary/symbols.h"
#include "spec/literal.h"

void spec_free(struct spec *spec)
{
    if (!spec)
        return;
    char *strings[] = {spec->text,       spec->point_text,    spec->group,
                       spec->event,      spec->point.name,    spec->point.provider,
                       spec->point.file, spec->point.pattern, spec->point.module};
    for (size_t i = 0; i < G_N_ELEMENTS(strings); i++)
        g_free(strings[i]);
    g_ptr_array_unref(spec->arguments);
    g_free(spec);
}

/* Returns the length of a space and a word at `at` if the word is one of `keywords`, or else 0. */
static size_t keyword_length(const char *at, const char *const *keywords)
{
    size_t length = *at == ' ' ? identifier_length(at + 1) : 0;
    g_autofree char *word = length ? g_strndup(at + 1, length) : NULL;
    return word && g_strv_contains(keywords, word) ? length + 1 : 0;
}

/*
 * Returns the length of a run of '*' and '&' at `at`, including any space before it. Returns 0 if
 * the run begins an argument instead.
 */
static size_t declarator_length(const char *at)
{
    size_t blank = *at == ' ', signs = strspn(at + blank, "*&");
    return signs && (!blank || strchr(" :%@;+", at[blank + signs])) ? blank + signs : 0;
}

/*
 * Returns the length of the words after "operator", as in "operator new[]" and "S::operator char
 * const*". A conversion operator is always a member. After its first word, its type ends before any
 * word that is not a keyword.
 */
static size_t operator_words_length(const GString *name, const char *at)
{
    static const char *const operators[] = {"new", "delete", "co_await", NULL};
    static const char *const qualifiers[] = {"const", "volatile", NULL};
    static const char *const types[] = {"const",  "volatile", "unsigned", "signed",
                                        "char",   "short",    "int",      "long",
                                        "double", "__int128", NULL};
    size_t length = keyword_length(at, operators);

    if (length)
        return length + (g_str_has_prefix(at + length, "[]")    ? strlen("[]")
                         : g_str_has_prefix(at + length, " []") ? strlen(" []")
                                                                : 0);
    if (!strchr(name->str, ':') || !identifier_length(at + 1))
        return 0;
    length = keyword_length(at, qualifiers);
    length += length && at[length] != ' ' ? 0 : 1 + identifier_length(at + length + 1);
    for (size_t more;
         (more = keyword_length(at + length, types) ?: declarator_length(at + length));)
        length += more;
    return length;
}

/* Returns the length of the symbol after "operator", in which '+', '=' and '<' are not syntax. */
static size_t operator_length(const GString *name, const char *at)
{
    size_t before = name->len - MIN(name->len, strlen("operator"));
    if (strcmp(name->str + before, "operator") != 0 || (before && name->str[before - 1] != ':'))
        return 0;
    if (g_str_has_prefix(at, "()") || g_str_has_prefix(at, "[]"))
        return 2;
    if (*at == ' ')
        return operator_words_length(name, at);
    /* A user-defined literal's suffix follows, and a demangler puts a space before it. */
    if (g_str_has_prefix(at, "\"\""))
        return strlen("\"\"") + (at[2] == ' ');
    /* Longer symbols come first. A '<' that is left over opens the template arguments. */
    static const char *const symbols[] = {
        "<=>", "<<=", ">>=", "->*", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||",
        "++",  "--",  "->",  "+=",  "-=", "*=", "/=", "%=", "&=", "|=", "^=", NULL};
    for (const char *const *symbol = symbols; *symbol; symbol++) {
        if (g_str_has_prefix(at, *symbol))
            return strlen(*symbol);
    }
    return *at && strchr("+-*/%=<>!&|^~,", *at) && !g_str_has_prefix(at, "%return");
}

/*
 * Returns the length of the text at `at` that is part of a compiler's name for a function, although
 * it would otherwise end the name. Returns 0 if there is none.
 */
static size_t plain_length(const GString *name, const char *at)
{
    int last = name->len ? name->str[name->len - 1] : '\0';

    if (!name->len && generated_prefix_length(at))
        return generated_prefix_length(at);
    /* A space after a quote or an escape always ends the name. */
    if (*at == ' ' && name->len && (at[-1] == '"' || (name->len > 1 && at[-2] == '\\')))
        return 0;
    /* Besides "::", these occur in Go's "type:.eq.T" and in its channel types. */
    if (g_str_has_prefix(at, "::") || g_str_has_prefix(at, ":.") ||
        g_str_has_prefix(at, "<-chan") || g_str_has_prefix(at, "<- "))
        return 2;
    /* Go escapes a dot in the last part of a package's path. */
    if (g_str_has_prefix(at, "%2e"))
        return strlen("%2e");
    /* A nested closure's name includes its line, as in "{closure#0}@12". */
    if (last == '}' && *at == '@' && g_ascii_isdigit(at[1]))
        return 1;
    /* A space can be part of a name, as in "operator<< <int>" and "S::f() const::{lambda()#1}". */
    if (last == '<' && g_str_has_prefix(at, " <"))
        return 1;
    if (last == ')' || g_str_has_suffix(name->str, ") const")) {
        static const char *const qualifiers[] = {"const", "volatile", NULL};
        size_t length = keyword_length(at, qualifiers);
        if (length || g_str_has_prefix(at, " &::") || g_str_has_prefix(at, " &&::"))
            return length ?: 1;
    }
    return operator_length(name, at);
}

/*
 * Detects the '[' in "f[abi:cxx11]" and "main.Map[go.shape.struct { n int }]". Any other '[' begins
 * a glob's character set.
 */
static bool opens_tag_or_type_arguments(const char *at)
{
    return g_str_has_prefix(at, "[abi:") || g_str_has_prefix(at, "[go.shape.") ||
           g_str_has_prefix(at, "[...]");
}

/* Detects the '>' of an arrow, as in Rust's "fn(u8) -> u8". Legacy mangling spells it ".>". */
static bool is_arrow_head(const char *at)
{
    return at[0] == '>' && (at[-1] == '-' || at[-1] == '.');
}

static bool read_quoted(struct reader *reader, GString *word)
{
    const char *start = reader->at++;
    for (; *reader->at != '"'; reader->at++) {
        reader->at += *reader->at == '\\' && reader->at[1];
        if (!*reader->at) {
            reader->at = start;
            return reader_fail(reader, "this quote is never closed");
        }
        g_string_append_c(word, *reader->at);
    }
    reader->at++;
    return true;
}

/* Detects a '+' that is part of a path and not an offset, as in "include/c++/12/vector:40". */
static bool is_plus_in_path(const GString *before, const char *at)
{
    size_t rest = strcspn(at, " =@:;%");
    bool is_path = strpbrk(before->str, "./") || memchr(at, '/', rest) || memchr(at, '.', rest);
    return *at == '+' && is_path && !g_ascii_isdigit(at[1]) &&
           (at[1] || g_str_has_suffix(before->str, "+"));
}

/* Reads a function's or file's name. No character ends it inside brackets, as in "f<a, b>(int)". */
static char *read_name(struct reader *reader, bool *is_glob)
{
    g_autoptr(GString) name = g_string_new(NULL);
    const char *opened = NULL;

    for (unsigned depth = 0; *reader->at;) {
        char next = *reader->at;
        size_t length = plain_length(name, reader->at);
        /* A field of a Go struct type may have a tag in quotes. */
        if (!length && depth && next == '"' && strstr(name->str, "[go.shape."))
            length = literal_length(reader->at);
        if (next == '"' && !length) {
            if (!read_quoted(reader, name))
                return NULL;
            continue;
        }
        if (next == '\\' && reader->at[1])
            reader->at++;
        else if (!length && !depth && strchr(" =@+:;%", next) && !is_plus_in_path(name, reader->at))
            break;
        else if (!length && (strchr("<({", next) || (depth && next == '[') ||
                             opens_tag_or_type_arguments(reader->at)))
            opened = depth++ ? opened : reader->at;
        else if (!length && depth && strchr(">)}]", next) && !is_arrow_head(reader->at))
            opened = --depth ? opened : NULL;
        else if (!length && !depth && strchr("*?[", next))
            *is_glob = true;
        g_string_append_len(name, reader->at, (ssize_t)MAX(length, 1));
        reader->at += MAX(length, 1);
    }
    if (opened) {
        reader->at = opened;
        reader_fail(reader, "this bracket is never closed");
        return NULL;
    }
    return g_string_free(g_steal_pointer(&name), false);
}

static bool read_event_name(struct reader *reader, struct spec *spec)
{
    size_t length = strcspn(reader->at, " =@+;%\"\\<(");
    g_autofree char *whole = g_strndup(reader->at, length);
    size_t word = strlen("operator");
    bool is_operator =
        g_str_has_prefix(whole, "operator") && !whole[word + strspn(whole + word, "-*/!&|^>")];
    if (reader->at[length] != '=' || strstr(whole, "::") || is_operator)
        return true;

    for (char **part = strchr(whole, ':') ? &spec->group : &spec->event;; part = &spec->event) {
        bool is_group = part == &spec->group;
        size_t size = identifier_length(reader->at);
        if (is_group && size)
            size = strspn(reader->at, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-");
        if (size > MOST_EVENT_NAME)
            return reader_fail(reader, "a name may have at most %d characters", MOST_EVENT_NAME);
        *part = g_strndup(reader->at, size);
        reader->at += size;
        if (!size || !reader_take(reader, is_group ? ":" : "="))
            return reader_fail(reader, "%s name must be a C identifier",
                               is_group ? "a group" : "an event");
        if (!is_group)
            return true;
    }
}

static bool is_marker(const char *text)
{
    size_t length = identifier_length(text);
    return *text == '%' || (g_str_has_prefix(text, "sdt_") && text[length] == ':' &&
                            (identifier_length(text + length + 1) || text[length + 1] == '*'));
}

static bool read_marker(struct reader *reader, struct point *point)
{
    point->kind = POINT_MARKER;
    reader_take(reader, "%");
    if (!(point->name = read_name(reader, &point->is_glob)))
        return false;
    if (reader_take(reader, ":")) {
        g_autofree char *provider = g_steal_pointer(&point->name);
        point->provider =
            g_strdup(provider + (g_str_has_prefix(provider, "sdt_") ? strlen("sdt_") : 0));
        if (!(point->name = read_name(reader, &point->is_glob)))
            return false;
    }
    return *point->name || reader_fail(reader, "expected the name of an SDT marker");
}

/*
 * Detects "SYSTEM:NAME". A digit after the colon begins a line number, except in a name such as
 * "9p:9p_client_req". A single letter is more likely a mistyped line number than a tracepoint.
 */
static bool is_tracepoint(const char *text)
{
    const char *colon = strchr(text, ':');

    /* Most C++ names have colons, and compiling a pattern for each of them would be slow. */
    return colon && colon[1] != ':' &&
           g_regex_match_simple("^([\\w*?-]+):(\\*|([A-Za-z_*?[]|\\1_)[][\\w*?!-]+)($|[ %])", text,
                                G_REGEX_RAW, 0);
}

static bool read_tracepoint(struct reader *reader, struct point *point)
{
    size_t system = strcspn(reader->at, ":"), length = strcspn(reader->at, " %");

    point->kind = POINT_TRACEPOINT;
    point->provider = g_strndup(reader->at, system);
    point->name = g_strndup(reader->at + system + 1, length - system - 1);
    point->is_glob = strcspn(reader->at, "*?[") < length;
    reader->at += length;
    if (point_is_system_call(point) && reader_take(reader, "%return"))
        point->detail = ON_RETURN;
    return !g_str_has_prefix(reader->at, "%return") ||
           reader_fail(reader, "a tracepoint has no return");
}

/*
 * A source pattern may contain spaces, so it extends through the last word that is not an argument.
 * Source text can look like any expression, so only the simplest arguments count here.
 */
static bool read_pattern(struct reader *reader, struct point *point)
{
    g_autoptr(GString) pattern = g_string_new(NULL);
    if (*reader->at == '"') {
        if (!read_quoted(reader, pattern))
            return false;
    } else {
        const char *end = reader->at + strcspn(reader->at, " ");
        for (const char *word = end; *(word += strspn(word, " ")); word += strcspn(word, " ")) {
            struct argument *argument =
                argument_parse(&(struct reader){.text = reader->text, .at = word});
            if (!argument || (argument->syntax && !syntax_is_path(argument->syntax)))
                end = word + strcspn(word, " ");
            argument_free(argument);
        }
        g_string_append_len(pattern, reader->at, end - reader->at);
        reader->at = end;
    }
    point->pattern = g_strdup(pattern->str);
    return pattern->len || reader_fail(reader, "expected a pattern");
}

static bool read_source(struct reader *reader, struct point *point)
{
    bool is_glob = false;
    if (point->file)
        return reader_fail(reader, "a source file is given twice");
    point->file = read_name(reader, &is_glob);
    return point->file && (*point->file || reader_fail(reader, "expected a source file"));
}

static bool read_offset(struct reader *reader, struct point *point)
{
    point->detail = ON_OFFSET;
    return reader_number(reader, "an offset", INT_MAX, &point->number) &&
           (!reader_take(reader, "/") ||
            reader_number(reader, "the function's size", INT_MAX, &point->size));
}

static bool read_detail(struct reader *reader, struct point *point)
{
    if (reader_take(reader, "@"))
        return read_source(reader, point);
    if (!strchr(":+;%", *reader->at))
        return reader_fail(reader, "unexpected '%c'", *reader->at);
    if (point->detail != ON_ENTRY)
        return reader_fail(reader, "a line, an offset, a pattern and %%return exclude each other");
    if (reader_take(reader, "%return") || reader_take(reader, ":%return")) {
        point->detail = ON_RETURN;
        return true;
    }
    if (reader_take(reader, ":")) {
        point->detail = ON_LINE;
        return reader_number(reader, "a line number", INT_MAX, &point->number);
    }
    if (reader_take(reader, "+"))
        return read_offset(reader, point);
    point->detail = ON_PATTERN;
    return reader_take(reader, ";") ? read_pattern(reader, point)
                                    : reader_fail(reader, "only 'return' may follow '%%'");
}

/* "a.c" is a file, but "f.part.0" is a function. */
static bool looks_like_file(const char *name)
{
    return strpbrk(name, "./") && !strpbrk(name, "(<") && !name[symbol_stem_length(name)] &&
           !strstr(name, "operator/");
}

/* Detects a point with a file but no function, such as "@a.c:3". */
static bool has_only_file(const struct point *point)
{
    return point->file && !*point->name;
}

static void make_file_point(struct point *point)
{
    point->kind = POINT_FILE;
    point->file = point->file ?: g_steal_pointer(&point->name);
    point->is_glob = false;
    g_clear_pointer(&point->name, g_free);
}

static bool read_point(struct reader *reader, struct point *point)
{
    const char *start = reader->at;
    if (is_marker(start))
        return read_marker(reader, point);
    if (g_ascii_strncasecmp(start, "0x", 2) == 0) {
        point->kind = POINT_ADDRESS;
        bool is_number = reader_number(reader, "an address", UINT64_MAX, &point->number);
        point->detail = reader_take(reader, "%return") ? ON_RETURN : ON_ENTRY;
        return is_number;
    }
    if (g_str_has_prefix(start, "tracepoint:") && is_tracepoint(start + strlen("tracepoint:")))
        return reader_fail(reader, "leave out 'tracepoint:', and write only SYSTEM:NAME");
    if (is_tracepoint(start))
        return read_tracepoint(reader, point);
    if (!(point->name = read_name(reader, &point->is_glob)))
        return false;
    while (!reader_at_word_end(reader)) {
        if (!read_detail(reader, point))
            return false;
    }
    bool has_line = point->detail == ON_LINE || point->detail == ON_PATTERN;
    if (has_only_file(point) || (has_line && !point->file && looks_like_file(point->name)))
        make_file_point(point);
    if (point->kind == POINT_FILE)
        return has_line || reader_fail(reader, "a source file needs a line or a pattern");
    if (*point->name)
        return true;
    reader->at = start;
    return reader_fail(reader, "expected a function, a source file or an address");
}

/* Tabs, line ends and pasted no-break spaces all become plain spaces. */
static struct spec *spec_new(const char *text, GError **error)
{
    if (strnlen(text, MOST_SPEC_BYTES + 1) > MOST_SPEC_BYTES)
        return FAIL_NULL(error, ERROR_FAILED,
                         "Semantic error: the spec is too long; the limit is %d bytes.",
                         MOST_SPEC_BYTES);
    g_autoptr(Spec) spec = g_new0(struct spec, 1);
    GString *clean = g_string_new(text);
    g_string_replace(clean, "\xc2\xa0", " ", 0);
    spec->text = g_strstrip(g_strdelimit(g_string_free(clean, false), "\t\r\n", ' '));
    spec->arguments = g_ptr_array_new_with_free_func(argument_free);
    for (const char *at = spec->text; *at; at++) {
        if (g_ascii_iscntrl(*at)) {
            reader_fail(&(struct reader){.text = spec->text, .at = at, .error = error},
                        "a control character");
            return NULL;
        }
    }
    return g_steal_pointer(&spec);
}

/* Returns "$retval" or "$duration" if the argument uses it, or else NULL. */
static const char *name_of_return_in(const struct argument *argument)
{
    if (argument->syntax ? syntax_mentions(argument->syntax, "$retval")
                         : strstr(argument->fetch, "$retval") != NULL)
        return "$retval";
    return argument->syntax && syntax_mentions(argument->syntax, "$duration") ? "$duration" : NULL;
}

static bool read_spec(struct reader *reader, struct spec *spec)
{
    if (!read_event_name(reader, spec))
        return false;
    const char *point = reader->at;
    if (!read_point(reader, &spec->point))
        return false;
    if (!reader_at_word_end(reader))
        return reader_fail(reader, "unexpected '%c'", *reader->at);
    spec->point_text = g_strndup(point, reader->at - point);

    while (*(reader->at += strspn(reader->at, " "))) {
        if (spec->arguments->len == MOST_ARGUMENTS)
            return reader_fail(reader, "a probe takes at most %d arguments", MOST_ARGUMENTS);
        const char *start = reader->at;
        struct argument *argument = argument_parse(reader);
        if (!argument)
            return false;
        g_ptr_array_add(spec->arguments, argument);
        const char *return_only_name =
            spec->point.detail == ON_RETURN ? NULL : name_of_return_in(argument);
        if (return_only_name)
            return reader_fail(
                &(struct reader){.text = reader->text, .at = start, .error = reader->error},
                "%s needs a %%return probe", return_only_name);
    }
    return true;
}

struct spec *spec_parse(const char *text, GError **error)
{
    g_autoptr(Spec) spec = spec_new(text, error);
    if (!spec ||
        !read_spec(&(struct reader){.text = spec->text, .at = spec->text, .error = error}, spec))
        return NULL;
    return g_steal_pointer(&spec);
}

static bool read_range(struct reader *reader, uint64_t *first, uint64_t *last)
{
    if (!reader_number(reader, "a line number", INT_MAX, first))
        return false;
    const char *rest = reader->at;
    if (reader_take(reader, "+")) {
        if (!reader_number(reader, "a count of lines", INT_MAX, last))
            return false;
        *last = *last ? *first + *last - 1 : UINT64_MAX;
    } else if (reader_take(reader, "-") && !reader_number(reader, "a last line", INT_MAX, last)) {
        return false;
    }
    return (*first <= *last && *last != UINT64_MAX) ||
           reader_fail(&(struct reader){.text = reader->text, .at = rest, .error = reader->error},
                       "the range holds no lines");
}

/*
 * Reads what follows the '+' in an oops: "0x57/0x4f0", optionally with "[tun]" or "[tun BUILD-ID]".
 */
static bool read_oops_offset(struct reader *reader, struct spec *spec, const char *start)
{
    struct point *point = &spec->point;
    if (!*point->name)
        return reader_fail(reader, "an offset needs a function");
    if (!read_offset(reader, point))
        return false;
    g_free(spec->point_text);
    spec->point_text = g_strndup(start, reader->at - start);
    reader->at += strspn(reader->at, " ");
    if (reader_take(reader, "[")) {
        size_t length = strspn(reader->at, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-");
        point->module = g_strndup(reader->at, length);
        reader->at += length;
        reader->at += strspn(reader->at, " 0123456789abcdef");
        if (!length || !reader_take(reader, "]"))
            return reader_fail(reader, "expected a module's name and ']'");
    }
    return !*reader->at || reader_fail(reader, "unexpected '%c'", *reader->at);
}

struct spec *line_range_parse(const char *text, unsigned *first, unsigned *last, GError **error)
{
    g_autoptr(Spec) spec = spec_new(text, error);
    if (!spec)
        return NULL;
    struct reader reader = {.text = spec->text, .at = spec->text, .error = error};
    struct point *point = &spec->point;
    uint64_t from = 0, to = UINT_MAX;
    /* A kernel call trace puts "? " before the frames that are unreliable. */
    reader_take(&reader, "? ");
    const char *start = reader.at;
    point->name = read_name(&reader, &point->is_glob);
    bool is_valid = point->name;

    spec->point_text = g_strndup(start, reader.at - start);
    for (bool has_range = false; is_valid && *reader.at;) {
        if (reader_take(&reader, "@"))
            is_valid = read_source(&reader, point);
        else if (!has_range && reader_take(&reader, ":"))
            is_valid = has_range = read_range(&reader, &from, &to);
        else if (!has_range && reader_take(&reader, "+"))
            is_valid = read_oops_offset(&reader, spec, start);
        else
            is_valid = reader_fail(
                &reader, "expected FUNC[@SRC][:N[+COUNT|-M]], FUNC+OFFSET or SRC[:N[+COUNT|-M]]");
    }
    if (!is_valid ||
        (!*point->name && !point->file && !reader_fail(&reader, "expected a function or a file")))
        return NULL;
    if (has_only_file(point) ||
        (point->detail != ON_OFFSET && !point->file && looks_like_file(point->name)))
        make_file_point(point);
    *first = from;
    *last = to;
    return g_steal_pointer(&spec);
}
