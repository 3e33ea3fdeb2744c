/* Reads probe files, which have one spec on each line. */
#include "spec/spec.h"

#include "spec/literal.h"

#include <errno.h>
#include <fcntl.h>

static void clear_line(void *line)
{
    g_free(((struct probe_line *)line)->text);
}

/*
 * Returns the length of a literal in single quotes at `at`, or 0. A quote may also begin a Rust
 * lifetime, so it counts only around one character, or after a comparison operator.
 */
static size_t single_quoted_length(const char *line, const char *at)
{
    size_t length = *at == '\'' ? literal_length(at) : 0;
    const char *before = at;
    while (length && before > line && before[-1] == ' ')
        before--;
    return length == strlen("'c'") || (before > line && strchr("=~", before[-1])) ? length : 0;
}

/* A '#' inside quotes or braces does not start a comment. For example, "{closure#0}" is a name. */
static size_t length_before_comment(const char *line, size_t length)
{
    bool is_quoted = false, is_in_braces = false;
    for (size_t i = 0; i < length; i++) {
        size_t literal = is_quoted ? 0 : single_quoted_length(line, line + i);
        if (literal && i + literal <= length)
            i += literal - 1;
        else if (line[i] == '\\')
            i++;
        else if (line[i] == '"')
            is_quoted = !is_quoted;
        else if (strchr("{} ", line[i]))
            is_in_braces = line[i] == '{';
        else if (line[i] == '#' && !is_quoted && !is_in_braces)
            return i;
    }
    return length;
}

GArray *probe_file_parse(const char *contents, size_t size, GError **error)
{
    if (memchr(contents, '\0', size))
        return FAIL_NULL(error, ERROR_FAILED,
                         "it holds NUL bytes. If it is UTF-16, save it as UTF-8.");
    g_autoptr(GString) text = g_string_new_len(contents, (ssize_t)size);
    GArray *lines = ARRAY_OF(struct probe_line);
    unsigned number = 1;

    g_array_set_clear_func(lines, clear_line);
    for (const char *at = text->str; *at; number++) {
        size_t length = strcspn(at, "\r\n");
        GString *line = g_string_new_len(at, (ssize_t)length_before_comment(at, length));
        g_string_replace(line, "\xef\xbb\xbf", "", 0); /* a byte-order mark */
        g_string_replace(line, "\xc2\xa0", " ", 0);    /* a no-break space */
        struct probe_line entry = {.number = number,
                                   .text = g_strstrip(g_string_free(line, false))};
        if (*entry.text)
            g_array_append_val(lines, entry);
        else
            g_free(entry.text);
        at += length;
        at += g_str_has_prefix(at, "\r\n") ? 2 : *at != '\0';
    }
    return lines;
}

GArray *probe_file_read(const char *path, GError **error)
{
    /* A pipe such as <(...) is allowed, but a FIFO with no writer must not block the open. */
    AUTO_CLOSE int fd =
        strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    g_autofree char *contents = g_malloc(MOST_PROBE_FILE_BYTES + 1);
    size_t size = 0;
    ssize_t length = fd < 0 || fcntl(fd, F_SETFL, 0) != 0 ? -1 : 1;

    while (length > 0 && size <= MOST_PROBE_FILE_BYTES &&
           (length = read(fd, contents + size, MOST_PROBE_FILE_BYTES + 1 - size)) > 0)
        size += length;
    if (length < 0)
        return FAIL_NULL(error, ERROR_FAILED, "Cannot read %s: %s.", path, g_strerror(errno));
    if (size > MOST_PROBE_FILE_BYTES)
        return FAIL_NULL(error, ERROR_FAILED, "%s is over the limit of 16 MiB for a probe file.",
                         path);

    g_autoptr(GArray) lines = probe_file_parse(contents, size, error);
    if (!lines)
        g_prefix_error(error, "Cannot read %s: ", path);
    else if (!lines->len)
        return FAIL_NULL(error, ERROR_FAILED, "%s holds no specs.", path);
    return g_steal_pointer(&lines);
}
