/*
 * Reading a program's memory, with the pages that are not resident.
 *
 * A page fault in a probe can wait for ever: the thread that would serve a userfaultfd or a FUSE
 * mapping may be the very one that has hit the probe. Meanwhile no probe can be detached. So a read
 * that fails brings its pages in only if their mapping is one that the kernel fills by itself.
 */
#pragma once

#include "assembler.h"
#include "host_kernel.h"

/* For a sleepable program: R2 bytes at R3, to R1. R0 is then 0, or an error. */
void emit_paging_read(struct assembly *code);
/* Appends what those reads call, after the program's last instruction. */
void emit_paging_subprograms(struct assembly *code, struct host *host);
