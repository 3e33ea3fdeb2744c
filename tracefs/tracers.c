/* Checks that the machine-wide tracers exist, and that nobody is using them. */
#include "tracefs/tracers.h"

#include "tracefs_private.h"

#include <fcntl.h>
#include <sys/file.h>

bool tracefs_is(const struct tracefs *tracefs, const char *path, const char *idle_value,
                char **value)
{
    g_autofree char *text = tracefs_read(tracefs, path, NULL);
    bool is_idle = !text || strcmp(g_strchomp(text), idle_value) == 0;
    if (value && !is_idle)
        *value = g_steal_pointer(&text);
    return is_idle;
}

static bool check_idle(const struct tracefs *tracefs, GError **error)
{
    g_autoptr(GPtrArray) instances = tracefs_list(tracefs, "instances");
    g_autofree char *tracer = NULL;

    if (!tracefs_is(tracefs, "current_tracer", "nop", &tracer))
        return FAIL(
            error, ERROR_FAILED,
            "Someone else's tracer is running: current_tracer is %s. Try again when it is nop.",
            tracer);
    FOR_EACH_POINTER (char, instance, instances) {
        g_autofree char *path = g_strdup_printf("instances/%s/current_tracer", instance);
        if (!tracefs_is(tracefs, path, "nop", &tracer))
            return FAIL(error, ERROR_FAILED,
                        "Someone else's tracer is running: %s, in the instance %s.", tracer,
                        instance);
    }
    if (!tracefs_is(tracefs, "function_profile_enabled", "0", NULL))
        return FAIL(error, ERROR_FAILED,
                    "Someone else's tracer is running: function_profile_enabled is on.");
    return tracefs_is(tracefs, STACK_TRACER_SWITCH, "0", NULL) ||
           FAIL(error, ERROR_FAILED,
                "Someone else's stack tracer is running: kernel.stack_tracer_enabled is on.");
}

int tracers_claim(const struct tracefs *tracefs, GError **error)
{
    int lock = tracefs_open_file(tracefs, "README", O_RDONLY);
    if ((flock(lock, LOCK_EX | LOCK_NB) == 0 ||
         FAIL(error, ERROR_FAILED,
              "Another cprobe's tracer is running; only one can at a time.")) &&
        check_idle(tracefs, error))
        return lock;
    close_descriptor(&lock);
    return -1;
}

bool function_graph_supported(const struct tracefs *tracefs, GError **error)
{
    g_autofree char *tracers = tracefs_read(tracefs, "available_tracers", error);
    if (tracers && !strstr(tracers, "function_graph"))
        return FAIL(
            error, ERROR_FAILED,
            "This kernel has no function graph tracer: it needs CONFIG_FUNCTION_GRAPH_TRACER=y.");
    return tracers &&
           (tracefs_has(tracefs, "set_graph_function") ||
            FAIL(error, ERROR_FAILED,
                 "This kernel cannot choose what to graph: it needs CONFIG_DYNAMIC_FTRACE=y."));
}

bool stack_tracer_supported(const struct tracefs *tracefs, GError **error)
{
    return tracefs_has(tracefs, "stack_max_size") ||
           FAIL(error, ERROR_FAILED,
                "This kernel has no stack tracer: it needs CONFIG_STACK_TRACER=y.");
}
