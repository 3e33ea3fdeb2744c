/* Hearing from the kernel when a CPU comes online. */
#pragma once

/* A descriptor that is readable when there may be news; -1 if the kernel offers none. */
int cpu_watch_open(void);
/* The next CPU that has come online, or -1. It does not wait. */
int cpu_watch_next(int watch);
