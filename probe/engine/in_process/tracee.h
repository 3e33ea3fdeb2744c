/* Operations on a thread that the supervisor has stopped with ptrace. They depend on the
 * architecture. */
#pragma once

#include "stub.h"

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/user.h>

enum { CALL_ARGUMENTS = 6, SYSTEM_CALL_STOP = SIGTRAP | 0x80 };

enum {
    TRACE_OPTIONS = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC | PTRACE_O_TRACECLONE |
                    PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK
};

struct stopped_thread {
    int tid;
    struct user_regs_struct registers;
};

/* The system call that a thread is in, or has just made. */
struct system_call {
    long number;
    uint64_t arguments[CALL_ARGUMENTS];
    long result; /* -ENOSYS before the call has run */
};

/* Returns why this machine cannot run the stub, as a sentence; or NULL. */
const char *stub_why_unsupported(void);
/* The names of the stub's functions in the vDSO, and the bytes of a system call instruction. */
extern const char vdso_clock_name[], vdso_getcpu_name[], system_call_code[];

/* Returns false if the thread is gone, or runs another architecture's code. */
bool thread_read(struct stopped_thread *thread, int tid);
bool thread_write(const struct stopped_thread *thread);
uint64_t thread_stack_pointer(const struct stopped_thread *thread);
uint64_t thread_program_counter(const struct stopped_thread *thread);
struct system_call thread_system_call(const struct stopped_thread *thread);
/* Returns the flags that the thread's fork or clone amounts to. */
uint64_t thread_clone_flags(const struct stopped_thread *thread);

/* These change the copy of the registers. */
void thread_prepare_call(struct stopped_thread *thread, uint64_t instruction,
                         struct system_call call);
void thread_restart_call(struct stopped_thread *thread);
void thread_set_slot(struct stopped_thread *thread, uint64_t address);
bool thread_is_writing_record(const struct stopped_thread *thread);
/* The thread must be writing a record. */
void thread_go_to_label(struct stopped_thread *thread, const uint8_t *label);
/* Makes the stub give up, if the thread is in its call of the clock. Returns whether it was. */
bool thread_leave_clock(struct stopped_thread *thread, uint64_t stub_frame);
/* Moves a thread that is at a moved instruction back to its window's start. Returns whether it was.
 */
bool thread_leave_trampoline(struct stopped_thread *thread);
