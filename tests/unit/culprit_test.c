/* Which failure `why` offers to look into. */
#include "analyze/failure_groups.h"

#include <errno.h>

static void test_ranks(void)
{
    unsigned translation = failure_rank("openat", ENOENT, 6);

    g_assert_cmpuint(failure_rank("openat", EACCES, 1), >, failure_rank("unlink", ENOENT, 1));
    g_assert_cmpuint(failure_rank("statx", ENOENT, 2), >, translation);
    g_assert_cmpuint(failure_rank("openat", ENOENT, 1), >, translation);
    g_assert_cmpuint(failure_rank("openat", ENOENT, 1), >, failure_rank("access", ENOENT, 1));
    g_assert_cmpuint(failure_rank("rmdir", ENOENT, 1), >, failure_rank("ioctl", ENOTTY, 1));
    g_assert_cmpuint(translation, >, failure_rank("wait4", ECHILD, 1));
}

int main(int count, char **words)
{
    g_test_init(&count, &words, NULL);
    g_test_add_func("/culprit/ranks", test_ranks);
    return g_test_run();
}
