/* Listens for the kernel's uevents that report a CPU coming online. */
#pragma once

/* Returns a descriptor that is readable when a uevent is waiting, or -1 if there are no uevents. */
int cpu_watch_open(void);
/* Returns the next CPU that has come online, or -1. It does not block. */
int cpu_watch_next(int watch);
