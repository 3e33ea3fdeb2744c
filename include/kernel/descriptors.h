/* Passes file descriptors to another process over a Unix socket (SCM_RIGHTS). */
#pragma once

#include "base/base.h"

/* Lists this process's descriptors (int) that keep probes attached: perf events and BPF links. */
GArray *probe_descriptors(void);
/*
 * Sends as many descriptors as fit in the socket's buffer, without blocking. It is safe to call in
 * a forked child. Returns whether it sent them all.
 */
bool descriptors_send(int socket, const int *descriptors, unsigned count);
/*
 * Receives a descriptor that was sent on its own. Returns -1 if the peer closed the socket instead.
 */
int descriptor_receive(int socket);
