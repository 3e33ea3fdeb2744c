/* Operations on a thread that the supervisor has stopped with ptrace. They depend on the
 * architecture. */
#pragma once

#include "base/bytes.h"
#include "stub.h"

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/user.h>

enum { CALL_ARGUMENTS = 6, SYSTEM_CALL_STOP = SIGTRAP | 0x80, MOST_CLOCK_STACK_BYTES = 512 };

enum {
    TRACE_OPTIONS = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC | PTRACE_O_TRACECLONE |
                    PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK
};

struct stopped_thread {
    int tid;
    struct user_regs_struct registers;
    uint64_t first_argument; /* On arm64, a system call's result replaces that in the registers. */
};

/* The system call that a thread is in, or has just made. */
struct system_call {
    long number;
    uint64_t arguments[CALL_ARGUMENTS];
    long result; /* -ENOSYS before the call has run */
};

/* Returns why this machine cannot run the stub, as a sentence; or NULL. */
const char *stub_why_unsupported(void);
/* The names of the stub's functions in the vDSO. The second may be NULL. */
extern const char *const vdso_clock_name, *const vdso_getcpu_name;
extern const struct bytes system_call_code;
/* Whether the stub tells processes apart by a word that a fork does not inherit. */
extern const bool stub_needs_salt;

/* Returns false if the thread is gone, or runs another architecture's code. */
bool thread_read(struct stopped_thread *thread, int tid);
bool thread_write(const struct stopped_thread *thread);
uint64_t thread_stack_pointer(const struct stopped_thread *thread);
uint64_t thread_program_counter(const struct stopped_thread *thread);
struct system_call thread_system_call(const struct stopped_thread *thread);

static inline uint64_t thread_word_at(const struct stopped_thread *thread, uint64_t address)
{
    return ptrace(PTRACE_PEEKDATA, thread->tid, address, NULL);
}

/* These change the copy of the registers. */
void thread_prepare_call(struct stopped_thread *thread, uint64_t instruction,
                         struct system_call call);
bool thread_is_writing_record(const struct stopped_thread *thread);
/* The thread must be writing a record. */
void thread_go_to_label(struct stopped_thread *thread, const uint8_t *label);
/* Makes the stub give up, if the thread is in its call of the clock. Returns whether it was. */
bool thread_leave_clock(struct stopped_thread *thread, uint64_t stub_frame);
/* Moves a thread that is at a moved instruction back to its window's start. Returns whether it was.
 */
bool thread_leave_trampoline(struct stopped_thread *thread);
