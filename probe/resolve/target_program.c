/* Finding a program's file, also in another mount namespace or once it has been replaced. */
#include "targets_private.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>

enum { MOST_LINKS = 40 };

/* Symbolic links must resolve inside the other process's root, not this one's. */
static int open_path(const char *root, const char *path)
{
    if (!root)
        return open(path, O_PATH | O_CLOEXEC);
    AUTO_CLOSE int folder = open(root, O_PATH | O_CLOEXEC);
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
    return folder < 0 ? -1 : (int)syscall(SYS_openat2, folder, path, &how, sizeof(how));
}

static bool suits_kernel(const char *path)
{
    for (; *path; path++) {
        /* The kernel takes 0xa0, a part of many UTF-8 letters, for a blank. */
        if ((uint8_t)*path <= ' ' || strchr("#\x7f\xa0", *path))
            return false;
    }
    return true;
}

/* The process's link to a file that it has mapped, and that no longer has this path; or NULL. */
static char *replaced_file_in(int pid, const char *path)
{
    g_autofree char *folder = g_strdup_printf("/proc/%d/map_files", pid);
    g_autofree char *wanted = g_strconcat(path, " (deleted)", NULL);
    g_autoptr(GDir) mappings = pid ? g_dir_open(folder, 0, NULL) : NULL;

    for (const char *name; mappings && (name = g_dir_read_name(mappings));) {
        g_autofree char *link = g_build_filename(folder, name, NULL);
        g_autofree char *mapped = g_file_read_link(link, NULL);
        if (g_strcmp0(mapped, wanted) == 0)
            return g_steal_pointer(&link);
    }
    return NULL;
}

/* What realpath() would have given: symbolic links are followed as far as they still exist. */
static char *path_of_missing_file(const char *name)
{
    char *path = g_canonicalize_filename(name, NULL);
    for (unsigned links = 0; links < MOST_LINKS && strcmp(path, "/") != 0; links++) {
        g_autofree char *folder = g_path_get_dirname(path);
        g_autofree char *real_folder = realpath(folder, NULL) ?: path_of_missing_file(folder);
        g_autofree char *last = g_path_get_basename(path);
        g_autofree char *link = g_file_read_link(path, NULL);
        g_free(path);
        path = g_canonicalize_filename(link ?: last, real_folder);
        if (!link)
            break;
    }
    return path;
}

bool open_program(struct targets *targets, const char *name, struct target *target, GError **error)
{
    const char *root = targets->namespace_root;
    bool is_command = !strchr(name, '/') && !g_file_test(name, G_FILE_TEST_EXISTS);
    g_autofree char *on_path = is_command ? g_find_program_in_path(name) : NULL;
    AUTO_CLOSE int fd = open_path(root, on_path ?: name);
    if (fd < 0) {
        int cause = errno;
        g_autofree char *gone = cause == ENOENT && !root ? path_of_missing_file(name) : NULL;
        g_autofree char *still_mapped =
            !gone ? NULL : replaced_file_in(targets->options.recorded_pid, gone);
        return still_mapped ? open_program(targets, still_mapped, target, error)
                            : FAIL(error, ERROR_FAILED, "Cannot open %s%s%s: %s.", name,
                                   root ? " in " : "", root ?: "", g_strerror(cause));
    }

    g_autofree char *by_descriptor = g_strdup_printf("/proc/self/fd/%d", fd);
    g_autofree char *real =
        g_file_read_link(by_descriptor, NULL) ?: g_canonicalize_filename(name, NULL);
    g_autofree char *in_process = replaced_file_in(targets->options.recorded_pid, real);
    if (in_process && !root)
        return open_program(targets, in_process, target, error);

    /* For a process in a chroot, the link spells out its root. */
    g_autofree char *real_root = root ? g_file_read_link(root, NULL) : NULL;
    size_t skipped =
        real_root && real_root[1] && g_str_has_prefix(real, real_root) ? strlen(real_root) : 0;
    struct debug_search search = targets->options.search;

    target->path = g_strconcat(root ?: "", real + skipped, NULL);
    search.root = search.root ?: root;
    /* A deleted file, reached through /proc/PID/exe, has no path of its own. */
    bool has_path = g_file_test(target->path, G_FILE_TEST_EXISTS);
    target->image = image_open(has_path ? target->path : name, &search, error);
    if (!target->image)
        return false;
    if (binary_kind(target->image->binary) != BINARY_PROGRAM)
        return FAIL(error, ERROR_FAILED,
                    "%s is not a program or library. Give a vmlinux with -k, and a module with -m.",
                    name);
    if (has_path && suits_kernel(target->path)) {
        target->probe_path = g_strdup(target->path);
    } else {
        target->probe_path = g_steal_pointer(&by_descriptor);
        target->descriptor = fd;
        fd = -1;
    }
    return true;
}
