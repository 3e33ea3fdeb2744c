#include "output.h"

#include "status_line.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>

enum { MOST_WARNINGS = 20, MOST_NAMES_LISTED = 6, LONGEST_LINE_POINTED_AT = 93 };

static struct {
    FILE *file;
    const char *name;
    GPid pager;
    int failure; /* an errno */
    bool is_terminal, has_colour;
    bool is_new, has_old_contents;
    enum verbosity verbosity;
} output = {.verbosity = NORMAL};

void output_set_verbosity(enum verbosity verbosity)
{
    output.verbosity = verbosity;
}

bool output_is_verbose(void)
{
    return output.verbosity == VERBOSE;
}

bool output_open(const char *path, GError **error)
{
    static char buffer[1 << 16];
    bool is_stdout = !path || strcmp(path, "-") == 0;
    const char *no_colour = g_getenv("NO_COLOR");

    output.name = is_stdout ? "the output" : path;
    output.is_new = !is_stdout && !g_file_test(path, G_FILE_TEST_EXISTS);
    output.file = is_stdout ? stdout : fopen(path, "ae");
    output.has_old_contents = !is_stdout && g_file_test(path, G_FILE_TEST_IS_REGULAR);
    if (!output.file)
        return FAIL(error, ERROR_FAILED, "Cannot write %s: %s.", path, g_strerror(errno));
    output.is_terminal = isatty(fileno(output.file));
    output.has_colour = output.is_terminal && !(no_colour && *no_colour) &&
                        g_strcmp0(g_getenv("TERM"), "dumb") != 0;
    setvbuf(output.file, buffer, output.is_terminal ? _IOLBF : _IOFBF, sizeof(buffer));
    return true;
}

void output_begin(void)
{
    if (output.has_old_contents && output.file && ftruncate(fileno(output.file), 0) != 0)
        output.failure = errno;
    output.has_old_contents = false;
}

/* The name may be a symbolic link, which was there before. */
void output_remove_if_new(void)
{
    g_autofree char *path = output.is_new ? realpath(output.name, NULL) : NULL;

    if (path)
        unlink(path);
}

void output_page(void)
{
    const char *pager = g_getenv("PAGER") ?: "less";
    g_auto(GStrv) command = NULL;
    int fd;
    if (!output.is_terminal || output.pager || output.file != stdout || !isatty(STDIN_FILENO) ||
        !g_shell_parse_argv(pager, NULL, &command, NULL))
        return;
    g_setenv("LESS", "FRX", false);
    if (g_spawn_async_with_pipes(NULL, command, NULL,
                                 G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD, NULL, NULL,
                                 &output.pager, &fd, NULL, NULL, NULL)) {
        signal(SIGPIPE, SIG_IGN);
        output.file = fdopen(fd, "w");
    }
}

int output_descriptor(void)
{
    return fileno(output.file);
}

bool output_is_terminal(void)
{
    return output.is_terminal;
}

bool output_has_failed(void)
{
    return output.failure;
}

bool output_flush(void)
{
    if (output.file && !output.failure && fflush(output.file) != 0)
        output.failure = errno;
    return !output.failure;
}

int output_close(int status)
{
    if (status == EXIT_SUCCESS)
        output_begin();
    output_flush();
    if (output.file && output.file != stdout && fclose(output.file) != 0)
        output.failure = output.failure ?: errno;
    if (output.pager)
        waitpid(output.pager, NULL, 0);
    /* A closed pipe only means that the reader has seen enough. */
    if (!output.failure || output.failure == EPIPE)
        return status;
    say("Cannot write %s: %s.", output.name, g_strerror(output.failure));
    return EXIT_FAILURE;
}

enum quoting { BARE, IN_QUOTES };

static void append_escaped(GString *line, const char *text, size_t length, enum quoting quoting)
{
    bool is_quoted = quoting == IN_QUOTES;
    for (const char *end = text + length; text < end;) {
        const char *plain = text;
        while (text < end && *text >= ' ' && *text < 0x7f &&
               !(is_quoted && (*text == '"' || *text == '\\')))
            text++;
        g_string_append_len(line, plain, text - plain);
        if (text == end)
            break;

        gunichar letter = g_utf8_get_char_validated(text, end - text);
        const char *named = *text ? strchr("\n\t\r\"\\", *text) : NULL;
        size_t size = 1;
        if ((letter >= 0x80 && g_unichar_validate(letter) && g_unichar_isprint(letter)) ||
            (letter == '\t' && !is_quoted)) {
            size = g_utf8_next_char(text) - text;
            g_string_append_len(line, text, (ssize_t)size);
        } else if (named) {
            g_string_append_printf(line, "\\%c",
                                   *text == '\n'   ? 'n'
                                   : *text == '\t' ? 't'
                                   : *text == '\r' ? 'r'
                                                   : *text);
        } else {
            g_string_append_printf(line, "\\x%02x", (uint8_t)*text);
        }
        text += size;
    }
}

void append_safe(GString *line, const char *text)
{
    append_escaped(line, text, strlen(text), BARE);
}

void append_quoted(GString *line, const char *text, size_t length)
{
    append_escaped(g_string_append_c(line, '"'), text, length, IN_QUOTES);
    g_string_append_c(line, '"');
}

void append_coloured(GString *line, enum colour colour, const char *text)
{
    static const char *const codes[] = {[COLOUR_DIM] = "\033[2m",
                                        [COLOUR_NAME] = "\033[1m",
                                        [COLOUR_NUMBER] = "\033[34m",
                                        [COLOUR_GOOD] = "\033[32m",
                                        [COLOUR_BAD] = "\033[31m"};
    bool is_coloured = output.has_colour && colour != COLOUR_NONE;
    if (is_coloured)
        g_string_append(line, codes[colour]);
    append_safe(line, text);
    if (is_coloured)
        g_string_append(line, "\033[0m");
}

void print_built(GString *text)
{
    output_begin();
    if (!output.failure && fwrite_unlocked(text->str, 1, text->len, output.file) != text->len)
        output.failure = errno;
    g_string_truncate(text, 0);
}

void print_json(json_object *object)
{
    g_autoptr(GString) line = g_string_sized_new(256);
    append_json(line, object);
    print_built(g_string_append_c(line, '\n'));
    json_object_put(object);
}

G_GNUC_PRINTF(1, 0) static GString *safe_line(const char *format, va_list arguments)
{
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    GString *line = g_string_new(NULL);
    append_safe(line, text);
    return g_string_append_c(line, '\n');
}

void print_line(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autoptr(GString) line = safe_line(format, arguments);
    va_end(arguments);
    print_built(line);
}

G_GNUC_PRINTF(1, 0) static void say_listed(const char *format, va_list arguments)
{
    g_autoptr(GString) line = safe_line(format, arguments);
    status_line_write_above(line->str);
}

void say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (output.verbosity != QUIET)
        say_listed(format, arguments);
    va_end(arguments);
}

void say_verbosely(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (output.verbosity == VERBOSE)
        say_listed(format, arguments);
    va_end(arguments);
}

static bool is_watched(void)
{
    return output.verbosity != QUIET && isatty(STDERR_FILENO);
}

void hint(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (is_watched())
        say_listed(format, arguments);
    va_end(arguments);
}

char *list_of_names(const GPtrArray *names)
{
    unsigned shown = output_is_verbose() ? names->len : MIN(names->len, MOST_NAMES_LISTED);
    g_autofree char *list = names_in_brief(names, shown);

    return g_strconcat(list, shown < names->len ? " (-v lists all)" : "", NULL);
}

static void point_at(struct span span)
{
    if (!span.text || strlen(span.text) > LONGEST_LINE_POINTED_AT || !g_str_is_ascii(span.text))
        return;
    hint("    %s", span.text);
    hint("    %*s^", (int)span.offset, "");
}

static void say_diagnostic(const struct diagnostic *diagnostic)
{
    g_autofree char *text = diagnostic_text(diagnostic);
    say("%s", text);
    point_at(diagnostic->span);
}

void say_diagnostics(struct diagnostics *diagnostics)
{
    /* Warnings are counted separately, so that skipped sites never hide a missing variable. */
    unsigned warnings = 0, others = 0, hidden = 0;
    if (!diagnostics->list->len)
        return;
    FOR_EACH (struct diagnostic, diagnostic, diagnostics->list) {
        unsigned *count = diagnostic->severity == SEVERITY_WARNING ? &warnings : &others;
        if (++*count <= MOST_WARNINGS || output_is_verbose())
            say_diagnostic(diagnostic);
        else
            hidden++;
    }
    if (hidden)
        say("Warning: %u more like these; -v shows them all.", hidden);
    diagnostics_truncate(diagnostics, 0);
}

int report(const GError *error)
{
    struct diagnostic diagnostic = diagnostic_of_error(error);
    say_diagnostic(&diagnostic);
    return error_is(error, ERROR_USAGE) ? EXIT_USAGE : EXIT_FAILURE;
}

void show_download_progress(const char *what, long done, long total)
{
    if (!is_watched())
        return;
    g_autoptr(GString) line = g_string_new("Downloading ");
    g_autofree char *name = g_path_get_basename(what);

    append_safe(line, name);
    g_string_append_printf(line, total > 0 ? ": %ld of %ld KiB" : "...", done >> 10, total >> 10);
    status_line_show_text(done >= 0 ? line->str : NULL);
}

void show_step(struct step step)
{
    if (is_watched())
        status_line_show_step(step);
}
