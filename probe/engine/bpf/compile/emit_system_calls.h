/*
 * Emits code that finds a system call's number, name and arguments. The programs for system calls
 * run on the tracepoints sys_enter and sys_exit, and dispatch on the number.
 */
#pragma once

#include "emit_probe.h"

/*
 * Loads R0 with the current call's index in the table of names, which for a native call is its
 * number. `buffer` is a word of the stack. This clobbers R9.
 */
void emit_system_call_index(struct assembly *code, struct host *host, const struct probe *probe,
                            struct cell buffer, struct label fail);
/* These load R0 with a register as resolve/tracepoints.h numbers them, and with a name's address.
 */
void emit_system_call_register(struct emitter *emitter, unsigned number, struct label fail);
void emit_system_call_name(struct emitter *emitter);
