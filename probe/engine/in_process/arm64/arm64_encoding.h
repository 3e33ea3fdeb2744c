/* What the trampolines and the supervisor both need to know about arm64's instructions. */
#pragma once

#include "../tracee.h"
#include "binary/arm64_words.h"

enum { BRANCH_BITS = 26 };

#define OPCODE_B UINT32_C(0x14000000)
#define OPCODE_BL UINT32_C(0x94000000)
#define BRANCH_MASK UINT32_C(0xfc000000)

/*
 * This permanently undefined instruction follows the jump back from a moved instruction that can
 * simply be run again from its own address.
 */
#define FAULT_MARKER UINT32_C(0x0000c9b3)

/* At a stop in a system call, the kernel shows in x7 which of the two stops it is. */
static inline bool thread_is_entering_call(const struct stopped_thread *thread)
{
    return thread->registers.regs[7] == 0;
}
