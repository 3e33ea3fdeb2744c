#include "base/open_files.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>

static struct rlimit inherited;

void open_files_raise_limit(void)
{
    if (getrlimit(RLIMIT_NOFILE, &inherited) == 0)
        setrlimit(RLIMIT_NOFILE,
                  &(struct rlimit){.rlim_cur = inherited.rlim_max, .rlim_max = inherited.rlim_max});
}

void open_files_restore_limit(void)
{
    if (inherited.rlim_max)
        setrlimit(RLIMIT_NOFILE, &inherited);
}

bool open_files_have_spare(unsigned count, GError **error)
{
    int taken[MANY_SPARE_FILES];
    unsigned spare = 0;
    struct rlimit limit = {0};

    count = MIN(count, MANY_SPARE_FILES);
    while (spare < count && (taken[spare] = open("/", O_PATH | O_CLOEXEC)) >= 0)
        spare++;
    bool has_run_out = spare < count && errno == EMFILE;
    while (spare)
        close(taken[--spare]);
    if (!has_run_out)
        return true;
    getrlimit(RLIMIT_NOFILE, &limit);
    return FAIL_WITH_HINT(error, ERROR_FAILED, "Raise it with ulimit -n.",
                          "Too many open files: the limit of %ju is too low for this run.",
                          (uintmax_t)limit.rlim_cur);
}
