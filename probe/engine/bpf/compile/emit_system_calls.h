/*
 * Emits the code that is special to system calls. Their programs run on the raw tracepoints
 * sys_enter and sys_exit, and dispatch on the call's number.
 *
 * Those programs cannot sleep, so they fail to read a page that is not resident. The system call
 * then faults that page in itself. So a probe whose read has failed keeps its values in a span, and
 * a second probe, its retry, reads the missing ones when the call returns. An exec has its retry
 * earlier, just before it replaces the memory.
 */
#pragma once

#include "emit_probe.h"

/* The function that commits an exec. The arguments and the environment have been copied by then. */
#define EXEC_COMMIT_FUNCTION "begin_new_exec"

/*
 * Loads R0 with the current call's index in the table of names, which for a native call is its
 * number. `buffer` is a word of the stack. This clobbers R9.
 */
void emit_system_call_index(struct assembly *code, struct host *host, enum call_phase phase,
                            struct cell buffer, struct label fail);
/* These load R0 with a register as resolve/tracepoints.h numbers them, and with a name's address.
 */
void emit_system_call_register(struct emitter *emitter, unsigned number, struct label fail);
void emit_system_call_name(struct emitter *emitter);

/* Jumps to `replaced` at the return of an exec that has succeeded. */
void emit_unless_memory_is_replaced(struct emitter *emitter, const struct probe *probe,
                                    struct label replaced);

/* Returns whether the tree has the same value at the return as it had at the entry. */
bool expr_can_be_retried(const struct tracepoint *call, const struct expr *expr);
bool input_can_be_retried(const struct tracepoint *call, const struct input *input);
