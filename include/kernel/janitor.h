/* A janitor is a forked process that releases kernel resources, even after cprobe has exited. */
#pragma once

#define JANITOR_NAME "probe-janitor"

/* Blocks all signals in the calling child, detaches it from the terminal, and renames it. */
void become_janitor(void);
/* Does the same for a process that has another name. */
void become_helper(const char *name);
