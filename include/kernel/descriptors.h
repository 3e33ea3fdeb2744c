/* Passing descriptors to another process over a Unix socket. */
#pragma once

#include "base/base.h"

/* This process's descriptors (int) whose closing takes probes off: perf events and BPF links. */
GArray *probe_descriptors(void);
/* Queues as many as there is room for, and never waits. A forked child may call it. */
void descriptors_send(int socket, const int *descriptors, unsigned count);
/* Takes one that was sent alone. It is -1 if the other end was closed instead. */
int descriptor_receive(int socket);
