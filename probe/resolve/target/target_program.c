/* Finding a program's file, also in another mount namespace or once it has been replaced. */
#include "kernel/processes.h"
#include "libraries.h"
#include "targets_private.h"
#include "workload_files.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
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
static const char *replaced_file(struct targets *targets, const char *path)
{
    const GPtrArray *files = workload_files(targets);
    g_autofree char *wanted = g_strconcat(path, " (deleted)", NULL);
    FOR_EACH_POINTER (const struct workload_file, file, files) {
        if (strcmp(file->name, wanted) == 0)
            return file->path;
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

static bool is_same_file(const char *a, const char *b)
{
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static char *path_of_descriptor(int fd)
{
    return g_strdup_printf("/proc/self/fd/%d", fd);
}

static bool is_mapped(struct targets *targets, int fd)
{
    const GPtrArray *files = workload_files(targets);
    g_autofree char *path = path_of_descriptor(fd);
    FOR_EACH_POINTER (const struct workload_file, file, files) {
        if (is_same_file(file->path, path))
            return true;
    }
    return false;
}

/* The root that paths may be in, besides this process's; or NULL. */
static char *other_root(const struct targets *targets)
{
    if (targets->namespace_root || !targets->options.recorded_pid)
        return g_strdup(targets->namespace_root);
    return g_strdup_printf("/proc/%d/root", live_thread_of(targets->options.recorded_pid));
}

/* A name with no slash, as the workload, the shell or the loader would take it; else NULL. */
static char *find_by_name(struct targets *targets, const char *name)
{
    const GPtrArray *files = workload_files(targets);
    if (strchr(name, '/') || (!targets->namespace_root && g_file_test(name, G_FILE_TEST_EXISTS)))
        return NULL;
    /* A command is found as the shell would find it, even if the workload has one of a like name.
     */
    char *command = targets->options.recorded_pid ? NULL : g_find_program_in_path(name);
    if (command)
        return command;
    FOR_EACH_POINTER (const struct workload_file, file, files) {
        if (file_goes_by(file->name, name))
            return g_strdup(file->path);
    }
    g_autofree char *root = other_root(targets);
    return g_find_program_in_path(name) ?: library_find(root, name);
}

/* A watched process's own file comes first, unless it has mapped the one that has that path here.
 */
static int open_for_workload(struct targets *targets, const char *path)
{
    g_autofree char *root = other_root(targets);
    if (!root || g_str_has_prefix(path, "/proc/") || (*path != '/' && !targets->namespace_root))
        return open_path(NULL, path);
    if (targets->namespace_root)
        return open_path(root, path);

    int own = open_path(NULL, path);
    if (own >= 0 && is_mapped(targets, own))
        return own;
    int theirs = open_path(root, path);
    if (theirs < 0 && own >= 0)
        return own;
    close_descriptor(&own);
    return theirs;
}

/* A path that leads to the open file, or NULL: one that is deleted has none. */
static char *lasting_path(const char *by_descriptor, const char *real, const char *root)
{
    /* For a process in a chroot, the link spells out its root. */
    g_autofree char *real_root = root ? g_file_read_link(root, NULL) : NULL;
    size_t skipped =
        real_root && real_root[1] && g_str_has_prefix(real, real_root) ? strlen(real_root) : 0;
    g_autofree char *in_root = root ? g_strconcat(root, real + skipped, NULL) : NULL;

    if (in_root && is_same_file(in_root, by_descriptor))
        return g_steal_pointer(&in_root);
    return is_same_file(real, by_descriptor) ? g_strdup(real) : NULL;
}

/* It takes the descriptor. */
static bool open_found(struct targets *targets, int fd, const char *name, const char *real,
                       struct target *target, GError **error)
{
    g_autofree char *by_descriptor = path_of_descriptor(fd);
    bool is_here = !targets->namespace_root && is_same_file(real, by_descriptor);
    g_autofree char *root = is_here ? NULL : other_root(targets);
    g_autofree char *path = lasting_path(by_descriptor, real, root);
    struct debug_search search = targets->options.search;

    search.root = search.root ?: root;
    target->path = g_strdup(path ?: real);
    target->descriptor = fd;
    target->image = image_open(path ?: by_descriptor, &search, error);
    if (!target->image)
        return false;
    if (binary_kind(target->image->binary) != BINARY_PROGRAM)
        return FAIL(error, ERROR_FAILED,
                    "%s is not a program or library. Give a vmlinux with -k, and a module with -m.",
                    name);
    if (!path || !suits_kernel(path)) {
        target->probe_path = g_steal_pointer(&by_descriptor);
        return true;
    }
    target->probe_path = g_steal_pointer(&path);
    target->descriptor = -1;
    close(fd);
    return true;
}

bool open_program(struct targets *targets, const char *name, struct target *target, GError **error)
{
    const char *root = targets->namespace_root;
    g_autofree char *by_name = find_by_name(targets, name);
    int fd = open_for_workload(targets, by_name ?: name), cause = errno;
    g_autofree char *by_descriptor = path_of_descriptor(fd);
    g_autofree char *real =
        fd >= 0 ? g_file_read_link(by_descriptor, NULL) ?: g_canonicalize_filename(name, NULL)
                : path_of_missing_file(name);
    const char *still_mapped = targets->options.recorded_pid ? replaced_file(targets, real) : NULL;

    if (still_mapped) {
        close_descriptor(&fd);
        return open_program(targets, still_mapped, target, error);
    }
    if (fd < 0)
        return FAIL(error, ERROR_FAILED, "Cannot open %s%s%s: %s.", name, root ? " in " : "",
                    root ?: "", g_strerror(cause));
    return open_found(targets, fd, name, real, target, error);
}
