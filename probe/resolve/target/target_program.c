/* Opens a program or library, even in another mount namespace or after its file was replaced. */
#include "kernel/processes.h"
#include "libraries.h"
#include "targets_private.h"
#include "workload_files.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

enum { MOST_SYMLINKS = 40 };

/* Symbolic links must resolve inside the other process's root, not this one's. */
static int open_path(const char *root, const char *path)
{
    if (!root)
        return open(path, O_PATH | O_CLOEXEC);
    AUTO_CLOSE int folder = open(root, O_PATH | O_CLOEXEC);
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
    return folder < 0 ? -1 : (int)syscall(SYS_openat2, folder, path, &how, sizeof(how));
}

static bool is_valid_in_tracefs(const char *path)
{
    for (; *path; path++) {
        /* The kernel's isspace() accepts 0xa0, a byte that occurs in many UTF-8 characters. */
        if ((uint8_t)*path <= ' ' || strchr("#\x7f\xa0", *path))
            return false;
    }
    return true;
}

/*
 * Returns the /proc link to a file that the process has mapped, and that has since been deleted
 * from `path`. Returns NULL if there is none.
 */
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

/*
 * Works like realpath() for a missing file: it follows symbolic links as far as they still exist.
 */
static char *path_of_missing_file(const char *name)
{
    char *path = g_canonicalize_filename(name, NULL);
    for (unsigned links = 0; links < MOST_SYMLINKS && strcmp(path, "/") != 0; links++) {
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

/* Returns the root directory of the traced process or of the chosen mount namespace, or NULL. */
static char *other_root(const struct targets *targets)
{
    if (targets->namespace_root || !targets->options.recorded_pid)
        return g_strdup(targets->namespace_root);
    return g_strdup_printf("/proc/%d/root", live_thread_of(targets->options.recorded_pid));
}

/*
 * Looks up a name without a slash among the workload's files, in PATH and in the library path.
 * Returns NULL if it is not found, or if the name should be used as a path.
 */
static char *find_by_name(struct targets *targets, const char *name)
{
    const GPtrArray *files = workload_files(targets);
    if (strchr(name, '/') || (!targets->namespace_root && g_file_test(name, G_FILE_TEST_EXISTS)))
        return NULL;
    /*
     * Unless a running process is traced, PATH comes first, even if the workload has a file with a
     * similar name.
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

/*
 * Prefers the file under the traced process's root. The exception is when that process has mapped
 * the file that has this path in cprobe's own root.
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

/*
 * Returns a path to the open file that does not depend on the descriptor. A deleted file has none.
 */
static char *stable_path(const char *by_descriptor, const char *real, const char *root)
{
    /* For a process in a chroot, the link's target begins with that root directory. */
    g_autofree char *real_root = root ? g_file_read_link(root, NULL) : NULL;
    size_t skipped =
        real_root && real_root[1] && g_str_has_prefix(real, real_root) ? strlen(real_root) : 0;
    g_autofree char *in_root = root ? g_strconcat(root, real + skipped, NULL) : NULL;

    if (in_root && is_same_file(in_root, by_descriptor))
        return g_steal_pointer(&in_root);
    return is_same_file(real, by_descriptor) ? g_strdup(real) : NULL;
}

/* Takes ownership of the descriptor. */
static bool open_found(struct targets *targets, int fd, const char *name, const char *real,
                       struct target *target, GError **error)
{
    g_autofree char *by_descriptor = path_of_descriptor(fd);
    bool is_here = !targets->namespace_root && is_same_file(real, by_descriptor);
    g_autofree char *root = is_here ? NULL : other_root(targets);
    g_autofree char *path = stable_path(by_descriptor, real, root);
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
    if (targets->allows_vectors)
        binary_allow_vectors(target->image->binary);
    if (!path || !is_valid_in_tracefs(path)) {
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
