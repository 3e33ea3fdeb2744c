#include "analyze/culprit.h"

#include <errno.h>

enum { RANK_ROUTINE, RANK_SEARCH, RANK_SINGLE_OPEN, RANK_MISSING_FILE, RANK_UNEXPECTED };

unsigned failure_rank(const char *syscall, unsigned error, uint64_t repeats)
{
    /* The loader and the C library search by these, and a search fails many times over. */
    static const char *const searching[] = {"open", "openat", "access", "faccessat", NULL};

    switch (error) {
    case ENOENT:
        if (!g_strv_contains(searching, syscall))
            return RANK_MISSING_FILE;
        return repeats == 1 && g_str_has_prefix(syscall, "open") ? RANK_SINGLE_OPEN : RANK_SEARCH;
    case ENOTTY:
    case ESPIPE:
    case EAGAIN:
    case EINTR:
    case ECHILD:
    case EINPROGRESS:
        return RANK_ROUTINE;
    default:
        return RANK_UNEXPECTED;
    }
}
