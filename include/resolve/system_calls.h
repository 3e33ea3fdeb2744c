/*
 * The names of system calls, whose numbers depend on the ABI by which the kernel was entered, and
 * where the running kernel keeps a call's number and arguments.
 */
#pragma once

#include "base/base.h"

/* Every ABI's numbers are below MOST_SYSTEM_CALLS. A name's size includes its terminating zero. */
enum { SYSTEM_CALL_ARGUMENTS = 6, MOST_SYSTEM_CALLS = 512, SYSTEM_CALL_NAME_BYTES = 40 };

struct system_call_registers {
    /* These are offsets in struct pt_regs. The arguments are still there at the return. */
    int32_t arguments[SYSTEM_CALL_ARGUMENTS], number;
    /* In a call of the 32-bit ABI, this member of task_struct has the flag. */
    const char *compat_member;
    int32_t compat_flag;
};

extern const struct system_call_registers system_call_registers;

bool system_call_names_load(GError **error);
/* An expression for a system call's tracepoint, which is 1 in a call of the 32-bit ABI. */
const char *compat_call_expression(void);

enum system_call_abi { ABI_NATIVE, ABI_COMPAT };

/* Returns an interned name. */
const char *system_call_name(enum system_call_abi abi, int number);
/* Returns an interned name, or NULL if the number has none. */
const char *native_system_call_name(unsigned number);
