/* A janitor is a forked process that tidies up in the kernel, even once cprobe has ended. */
#pragma once

#define JANITOR_NAME "probe-janitor"

/* Makes the calling child deaf to signals and to the terminal. */
void become_janitor(void);
