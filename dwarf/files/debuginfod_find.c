#include "debuginfod_find.h"

char *debuginfod_find_run(const char *build_id, const char *source, int64_t timeout_seconds,
                          GError **error)
{
    const char *words[] = {"debuginfod-find", source ? "source" : "debuginfo", build_id, source,
                           NULL};
    g_autofree char *timeout = g_strdup_printf("%" PRId64, timeout_seconds);
    g_auto(GStrv) environment =
        g_environ_setenv(g_get_environ(), "DEBUGINFOD_TIMEOUT", timeout, true);
    g_autofree char *path = NULL;
    g_autofree char *complaint = NULL;
    g_autoptr(GError) cause = NULL;
    int status;

    if (!g_spawn_sync(NULL, (char **)words, environment, G_SPAWN_SEARCH_PATH, NULL, NULL, &path,
                      &complaint, &status, &cause))
        return FAIL_NULL(error, ERROR_FAILED, "This build downloads with debuginfod-find: %s.",
                         cause->message);
    if (status != 0)
        return FAIL_NULL(error, ERROR_FAILED, "debuginfod-find did not supply it: %s.",
                         g_strstrip(complaint));
    return g_strchomp(g_steal_pointer(&path));
}
