#include "tracefs_private.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

bool tracefs_has(const struct tracefs *tracefs, const char *path)
{
    return faccessat(tracefs->root, path, F_OK, 0) == 0;
}

int tracefs_open_file(const struct tracefs *tracefs, const char *path, int flags)
{
    return openat(tracefs->root, path, flags | O_CLOEXEC);
}

char *read_descriptor(int fd, size_t *size)
{
    g_autoptr(GString) text = g_string_new(NULL);
    char buffer[16384];
    ssize_t length;
    if (fd < 0)
        return NULL;
    while ((length = TEMP_FAILURE_RETRY(read(fd, buffer, sizeof(buffer)))) > 0)
        g_string_append_len(text, buffer, length);
    if (size)
        *size = text->len;
    return length < 0 ? NULL : g_string_free(g_steal_pointer(&text), false);
}

static const char *advice_for(int cause)
{
    return cause == EACCES || cause == EPERM
               ? " This needs root, on a kernel that is not locked down."
               : "";
}

char *tracefs_read(const struct tracefs *tracefs, const char *path, GError **error)
{
    AUTO_CLOSE int fd = tracefs_open_file(tracefs, path, O_RDONLY);
    char *text = read_descriptor(fd, NULL);
    int cause = errno;
    return text
               ?: FAIL_NULL(error, ERROR_FAILED, "Cannot read %s in tracefs: %s.%s", path,
                            g_strerror(cause), advice_for(cause));
}

GPtrArray *tracefs_list(const struct tracefs *tracefs, const char *path)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    int fd = tracefs_open_file(tracefs, path, O_RDONLY | O_DIRECTORY);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        if (entry->d_name[0] != '.')
            g_ptr_array_add(names, g_strdup(entry->d_name));
    }
    if (folder)
        closedir(folder);
    g_ptr_array_sort(names, compare_strings);
    return names;
}

int tracefs_write(const struct tracefs *tracefs, const char *path, int mode, const char *text)
{
    int fd = tracefs_open_file(tracefs, path, O_WRONLY | mode);
    int cause = fd < 0 ? errno : 0;
    /* A file that holds a list accepts only one word in each write, so short writes are normal. */
    for (size_t left = strlen(text); left && !cause;) {
        ssize_t written = write(fd, text, left);
        if (written <= 0) {
            cause = written ? errno : EIO;
            break;
        }
        text += written;
        left -= written;
    }
    close_descriptor(&fd);
    return cause;
}

bool tracefs_set(const struct tracefs *tracefs, const char *path, const char *value, GError **error)
{
    int cause = tracefs_write(tracefs, path, O_TRUNC, value);
    return !cause || FAIL(error, ERROR_FAILED, "Cannot write %s in tracefs: %s.%s", path,
                          g_strerror(cause), advice_for(cause));
}
