/* The state and the helpers that the files in this folder share. */
#pragma once

#include "tracefs/probes.h"

struct tracefs {
    int root;
};

/* Writes the text to a file. `mode` is O_APPEND or O_TRUNC. Returns 0 or an errno. */
int tracefs_write(const struct tracefs *tracefs, const char *path, int mode, const char *text);
/*
 * Reads to the end of the file, since files in /proc and /sys do not report their size. Returns
 * NULL and sets errno on failure.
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

/*
 * Returns whether a setting has `idle_value` or does not exist. Otherwise its actual value is
 * stored in `value`, which may be NULL.
 */
bool tracefs_is(const struct tracefs *tracefs, const char *path, const char *idle_value,
                char **value);
