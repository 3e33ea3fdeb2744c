/* The names of system calls, whose numbers depend on the ABI by which the kernel was entered. */
#pragma once

#include "base/base.h"

bool system_call_names_load(GError **error);
/* An expression for a system call's tracepoint, which is 1 in a call of the 32-bit ABI. */
const char *compat_call_expression(void);

enum system_call_abi { ABI_NATIVE, ABI_COMPAT };

/* Returns an interned name. */
const char *system_call_name(enum system_call_abi abi, int number);
