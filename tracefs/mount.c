/* Finds where tracefs is mounted, and opens it. */
#include "tracefs_private.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <mntent.h>
#include <stdio.h>
#include <sys/vfs.h>

/* Returns a descriptor, or -1. It sets `denied` if the failure was a lack of permission. */
static int open_root(const char *path, bool *denied)
{
    struct statfs status;
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0 && fstatfs(fd, &status) == 0 && status.f_type == TRACEFS_MAGIC)
        return fd;
    *denied |= fd < 0 && errno == EACCES;
    close_descriptor(&fd);
    return -1;
}

static int find_root(bool *denied)
{
    int fd = open_root("/sys/kernel/tracing", denied);
    FILE *mounts = fd < 0 ? setmntent("/proc/self/mounts", "re") : NULL;
    for (struct mntent *mount; mounts && fd < 0 && (mount = getmntent(mounts));) {
        if (strcmp(mount->mnt_type, "tracefs") == 0)
            fd = open_root(mount->mnt_dir, denied);
    }
    if (mounts)
        endmntent(mounts);
    return fd < 0 ? open_root("/sys/kernel/debug/tracing", denied) : fd;
}

struct tracefs *tracefs_open(GError **error)
{
    bool denied = false;
    int root = find_root(&denied);
    if (root < 0 && (denied || geteuid() != 0))
        return FAIL_NULL(error, ERROR_FAILED,
                         "No permission to use tracefs: this needs root. Run it again with sudo "
                         "(-L, -V, -F, -D, check and report work without).");
    if (root < 0 && !g_file_test("/sys/kernel/tracing", G_FILE_TEST_EXISTS))
        return FAIL_NULL(error, ERROR_FAILED,
                         "This kernel has no tracefs: it needs CONFIG_FTRACE, and /sys mounted.");
    if (root < 0)
        return FAIL_NULL(
            error, ERROR_FAILED,
            "tracefs is not mounted. Mount it: mount -t tracefs nodev /sys/kernel/tracing");
    struct tracefs *tracefs = g_new0(struct tracefs, 1);
    tracefs->root = root;
    undo_abandoned_journals(tracefs);
    return tracefs;
}

void tracefs_close(struct tracefs *tracefs)
{
    if (tracefs)
        close(tracefs->root);
    g_free(tracefs);
}
