#pragma once

#include "tracefs/probes.h"

struct tracefs {
    int root;
};

/* One write of the text to a file opened with O_APPEND or O_TRUNC. Returns 0 or an errno. */
int tracefs_write(const struct tracefs *tracefs, const char *path, int mode, const char *text);
/* Reads to the end, which files in /proc and /sys do not announce. NULL with errno set on failure.
 */
char *read_descriptor(int fd, size_t *size);
void undo_abandoned_journals(const struct tracefs *tracefs);

static inline const char *probe_file(enum probe_kind kind)
{
    if (kind == PROBE_FUNCTIONS)
        return "dynamic_events";
    return kind == PROBE_KERNEL ? "kprobe_events" : "uprobe_events";
}

#define STACK_TRACER_SWITCH "/proc/sys/kernel/stack_tracer_enabled"

/* Whether a setting has this value, or does not exist. If not, `value` (may be NULL) gets its own.
 */
bool tracefs_is(const struct tracefs *tracefs, const char *path, const char *idle_value,
                char **value);
