#include "../tracee.h"

#include "moved_code.h"

#include <asm/hwcap2.h>
#include <sys/auxv.h>
#include <sys/ptrace.h>

enum { CODE_SEGMENT_64 = 0x33, STUB_ALIGNMENT = 4096 };

const char *const vdso_clock_name = "__vdso_clock_gettime", *const vdso_getcpu_name =
                                                                "__vdso_getcpu";
const struct bytes system_call_code = {.data = (const uint8_t *)"\x0f\x05", .size = 2};
const bool stub_needs_salt = false;

const char *stub_why_unsupported(void)
{
    return getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE
               ? NULL
               : "It needs Linux 5.9 or later, and a CPU with the FSGSBASE instructions.";
}

bool thread_read(struct stopped_thread *thread, int tid)
{
    thread->tid = tid;
    return ptrace(PTRACE_GETREGS, tid, NULL, &thread->registers) == 0 &&
           thread->registers.cs == CODE_SEGMENT_64;
}

bool thread_write(const struct stopped_thread *thread)
{
    return ptrace(PTRACE_SETREGS, thread->tid, NULL, &thread->registers) == 0;
}

uint64_t thread_stack_pointer(const struct stopped_thread *thread)
{
    return thread->registers.rsp;
}

uint64_t thread_program_counter(const struct stopped_thread *thread)
{
    return thread->registers.rip;
}

struct system_call thread_system_call(const struct stopped_thread *thread)
{
    const struct user_regs_struct *all = &thread->registers;
    return (struct system_call){
        .number = (long)all->orig_rax,
        .arguments = {all->rdi, all->rsi, all->rdx, all->r10, all->r8, all->r9},
        .result = (long)all->rax};
}

void thread_prepare_call(struct stopped_thread *thread, uint64_t instruction,
                         struct system_call call)
{
    struct user_regs_struct *all = &thread->registers;
    unsigned long long *arguments[] = {&all->rdi, &all->rsi, &all->rdx,
                                       &all->r10, &all->r8,  &all->r9};

    all->rip = instruction;
    all->rax = call.number;
    all->orig_rax = -1;
    for (unsigned i = 0; i < CALL_ARGUMENTS; i++)
        *arguments[i] = call.arguments[i];
}

/* Only the stub has its slot in %rbx, and its own start in %r15. */
bool thread_is_writing_record(const struct stopped_thread *thread)
{
    const struct user_regs_struct *all = &thread->registers;
    uint64_t offset = all->rip - all->r15;

    return all->gs_base && all->rbx == all->gs_base && all->r15 % STUB_ALIGNMENT == 0 &&
           offset >= (uint64_t)(stub_writing - stub_start) &&
           offset < (uint64_t)(stub_written - stub_start);
}

void thread_go_to_label(struct stopped_thread *thread, const uint8_t *label)
{
    thread->registers.rip = thread->registers.r15 + (label - stub_start);
}

bool thread_leave_clock(struct stopped_thread *thread, uint64_t stub_frame)
{
    if (!stub_frame || stub_frame - thread->registers.rsp > MOST_CLOCK_STACK_BYTES)
        return false;
    thread->registers.r15 =
        thread_word_at(thread, stub_frame - sizeof(uint64_t)) & -(uint64_t)STUB_ALIGNMENT;
    thread->registers.rsp = stub_frame;
    thread_go_to_label(thread, stub_lose_anew);
    return true;
}

bool thread_leave_trampoline(struct stopped_thread *thread)
{
    uint64_t address = thread->registers.rip;
    uint64_t marker = thread_word_at(thread, address - FAULT_MARKER_BYTES);

    if (memcmp(&marker, FAULT_MARKER, strlen(FAULT_MARKER)) != 0)
        return false;
    thread->registers.rsp += (marker >> 8 * strlen(FAULT_MARKER)) * sizeof(marker);
    thread->registers.rip += (int32_t)thread_word_at(thread, address - sizeof(int32_t));
    return true;
}
