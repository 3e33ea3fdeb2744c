/*
 * Emits reads of user memory that can fault in pages that are not resident.
 *
 * A page fault in a probe can block for ever, because the thread that serves a userfaultfd or a
 * FUSE mapping may be the one that hit the probe. Meanwhile no probe can be detached. So a failed
 * read faults its pages in only if the kernel can fill their mapping by itself.
 */
#pragma once

#include "assembler.h"
#include "host_kernel.h"

/* Copies R2 bytes from R3 to R1, in a sleepable program. R0 becomes 0 or an error. */
void emit_paging_read(struct assembly *code);
/* Appends the subprograms that those reads call, after the program's last instruction. */
void emit_paging_subprograms(struct assembly *code, struct host *host);
