/* Downloads by build id. The library brings libcurl, so it is loaded only when a server is set. */
#include "../debug_info_private.h"

#include "base/interrupts.h"
#include "base/lazy.h"
#include "debuginfod_find.h"

#include <elfutils/debuginfod.h>
#include <errno.h>

#define DEBUGINFOD(function) LAZY(DEBUGINFOD_SONAME, function)

enum { DEFAULT_TIMEOUT_SECONDS = 15 };

bool debug_files_can_be_downloaded(void)
{
    const char *servers = g_getenv(DEBUGINFOD_URLS_ENV_VAR);
    return servers && *servers;
}

static char *path_in_cache(const char *build_id)
{
    g_autofree char *old_cache =
        g_build_filename(g_get_home_dir(), ".debuginfod_client_cache", NULL);
    g_autofree char *usual_cache =
        g_build_filename(g_get_user_cache_dir(), "debuginfod_client", NULL);
    const char *cache = g_getenv(DEBUGINFOD_CACHE_PATH_ENV_VAR)
                            ?: g_file_test(old_cache, G_FILE_TEST_IS_DIR) ? old_cache
                                                                          : usual_cache;
    return g_build_filename(cache, build_id, "debuginfo", NULL);
}

/* The library has no call that looks only in its cache. It marks a failure with an empty file. */
static char *earlier_download(const char *build_id)
{
    g_autofree char *path = path_in_cache(build_id);
    struct stat status;
    return stat(path, &status) == 0 && status.st_size ? g_steal_pointer(&path) : NULL;
}

#ifndef STATIC_BUILD
struct download {
    const struct debug_search *search;
    const char *what;
    long done;
    int64_t last_progress, stall_timeout; /* microseconds */
    bool timed_out;
    /* The library removes a partial file from its cache only if it ends the download itself. */
    bool defers_signals;
};

/*
 * The library's own timeout is long, and does not apply to a server that accepts the connection and
 * then sends nothing.
 */
static int on_progress(debuginfod_client *client, long done, long total)
{
    struct download *download = DEBUGINFOD(debuginfod_get_user_data)(client);
    int64_t now = g_get_monotonic_time();
    /* Until a server has begun to answer, `done` only counts the calls. */
    if (DEBUGINFOD(debuginfod_get_url)(client) && done != download->done) {
        download->done = done;
        download->last_progress = now;
    }
    if (download->search->progress)
        download->search->progress(download->what, download->done, MAX(total, 0));
    download->timed_out =
        download->stall_timeout > 0 && now - download->last_progress > download->stall_timeout;
    return download->timed_out || (download->defers_signals && interrupt_signal());
}

/*
 * The library caches a cancelled download as a missing file, which would make the next attempt
 * fail.
 */
static void forget_failure(const char *build_id)
{
    g_autofree char *path = path_in_cache(build_id);
    struct stat status;
    if (stat(path, &status) == 0 && !status.st_size)
        unlink(path);
}

static char *download_with_library(const struct debug_search *search, const char *build_id,
                                   const char *source, int64_t seconds, GError **error)
{
    const char *servers = g_getenv(DEBUGINFOD_URLS_ENV_VAR);

    if (!lazy_load(DEBUGINFOD_SONAME, error))
        return NULL;
    debuginfod_client *client = DEBUGINFOD(debuginfod_begin)();
    if (!client)
        return FAIL_NULL(error, ERROR_FAILED, "The debuginfod client did not start.");

    struct download download = {
        .search = search,
        .what = source ?: "debug information",
        .last_progress = g_get_monotonic_time(),
        .stall_timeout = MIN(seconds, INT_MAX) * G_USEC_PER_SEC,
        .defers_signals = interrupts_are_fatal(),
    };
    const unsigned char *id = (const unsigned char *)build_id;
    char *path = NULL;

    DEBUGINFOD(debuginfod_set_user_data)(client, &download);
    DEBUGINFOD(debuginfod_set_progressfn)(client, on_progress);
    if (download.defers_signals)
        interrupts_defer(-1);
    AUTO_CLOSE int fd = source ? DEBUGINFOD(debuginfod_find_source)(client, id, 0, source, &path)
                               : DEBUGINFOD(debuginfod_find_debuginfo)(client, id, 0, &path);
    DEBUGINFOD(debuginfod_end)(client);
    if (search->progress)
        search->progress(download.what, -1, 0);
    if (fd < 0 && !source && (download.timed_out || interrupt_signal()))
        forget_failure(build_id);
    if (download.defers_signals) {
        interrupts_resume();
        interrupts_deliver();
    }
    if (fd >= 0)
        return path;
    return FAIL_NULL(error, ERROR_FAILED, "debuginfod (%s) did not supply it: %s.", servers,
                     download.timed_out || fd == -ETIME ? "timed out (see DEBUGINFOD_TIMEOUT)"
                     : fd == -ENOENT                    ? "not found"
                                                        : g_strerror(-fd));
}
#endif

char *debuginfod_fetch(const struct debug_search *search, const char *build_id, const char *source,
                       GError **error)
{
    const char *timeout = g_getenv(DEBUGINFOD_TIMEOUT_ENV_VAR);
    int64_t seconds = timeout ? g_ascii_strtoll(timeout, NULL, 10) : DEFAULT_TIMEOUT_SECONDS;

    if (!build_id || !debug_files_can_be_downloaded())
        return NULL;
    if (search->local_only)
        return source ? NULL : earlier_download(build_id);
#ifdef STATIC_BUILD
    return debuginfod_find_run(build_id, source, seconds, error);
#else
    return download_with_library(search, build_id, source, seconds, error);
#endif
}

char *debug_file_download(const struct debug_search *search, const char *build_id, GError **error)
{
    return debuginfod_fetch(search, build_id, NULL, error);
}
