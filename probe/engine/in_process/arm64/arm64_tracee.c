#include "../tracee.h"

#include "arm64_encoding.h"
#include "arm64_frame.h"

#include <elf.h>
#include <errno.h>
#include <sys/uio.h>

enum { NUMBER_REGISTER = 8 };
/* These are the stub's registers. */
enum {
    SLOT_REGISTER = 19,
    RECIPE_REGISTER = 21,
    STUB_START_REGISTER = 23,
    STUB_CHECK_REGISTER = 24
};

const char *const vdso_clock_name = "__kernel_clock_gettime", *const vdso_getcpu_name = NULL;
const struct bytes system_call_code = {.data = (const uint8_t *)"\x01\x00\x00\xd4",
                                       .size = INSTRUCTION_SIZE};
const bool stub_needs_salt = true;

const char *stub_why_unsupported(void)
{
    return NULL;
}

/* A 32-bit task has fewer registers. */
bool thread_read(struct stopped_thread *thread, int tid)
{
    struct iovec all = {.iov_base = &thread->registers, .iov_len = sizeof(thread->registers)};

    thread->tid = tid;
    if (ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &all) != 0 ||
        all.iov_len != sizeof(thread->registers))
        return false;
    thread->first_argument = thread->registers.regs[0];
    return true;
}

bool thread_write(const struct stopped_thread *thread)
{
    struct iovec all = {.iov_base = (void *)&thread->registers,
                        .iov_len = sizeof(thread->registers)};
    return ptrace(PTRACE_SETREGSET, thread->tid, NT_PRSTATUS, &all) == 0;
}

uint64_t thread_stack_pointer(const struct stopped_thread *thread)
{
    return thread->registers.sp;
}

uint64_t thread_program_counter(const struct stopped_thread *thread)
{
    return thread->registers.pc;
}

struct system_call thread_system_call(const struct stopped_thread *thread)
{
    const unsigned long long *all = thread->registers.regs;
    int number = -1;

    ptrace(PTRACE_GETREGSET, thread->tid, NT_ARM_SYSTEM_CALL,
           &(struct iovec){.iov_base = &number, .iov_len = sizeof(number)});
    return (struct system_call){
        .number = number,
        .arguments = {thread->first_argument, all[1], all[2], all[3], all[4], all[5]},
        .result = thread_is_entering_call(thread) ? -ENOSYS : (long)all[0]};
}

void thread_prepare_call(struct stopped_thread *thread, uint64_t instruction,
                         struct system_call call)
{
    thread->registers.pc = instruction;
    thread->registers.regs[NUMBER_REGISTER] = call.number;
    for (unsigned i = 0; i < CALL_ARGUMENTS; i++)
        thread->registers.regs[i] = call.arguments[i];
}

/* Only the stub has its own start in one register, and the complement of that in another. */
bool thread_is_writing_record(const struct stopped_thread *thread)
{
    const unsigned long long *all = thread->registers.regs;
    uint64_t offset = thread->registers.pc - all[STUB_START_REGISTER];

    return all[STUB_CHECK_REGISTER] == ~all[STUB_START_REGISTER] &&
           offset >= (uint64_t)(stub_writing - stub_start) &&
           offset < (uint64_t)(stub_written - stub_start);
}

void thread_go_to_label(struct stopped_thread *thread, const uint8_t *label)
{
    thread->registers.pc = thread->registers.regs[STUB_START_REGISTER] + (label - stub_start);
}

bool thread_leave_clock(struct stopped_thread *thread, uint64_t stub_frame)
{
    unsigned long long *all = thread->registers.regs;

    if (!stub_frame || stub_frame - thread->registers.sp > MOST_CLOCK_STACK_BYTES)
        return false;
    all[SLOT_REGISTER] = thread_word_at(thread, stub_frame + FRAME_SLOT * sizeof(*all));
    all[RECIPE_REGISTER] = thread_word_at(thread, stub_frame + FRAME_RECIPE * sizeof(*all));
    all[STUB_START_REGISTER] = thread_word_at(thread, stub_frame + FRAME_STUB_START * sizeof(*all));
    thread->registers.sp = stub_frame;
    thread_go_to_label(thread, stub_lose);
    return true;
}

bool thread_leave_trampoline(struct stopped_thread *thread)
{
    uint64_t jump_address = thread->registers.pc + INSTRUCTION_SIZE;
    uint64_t following = thread_word_at(thread, jump_address);
    uint32_t jump = (uint32_t)following;

    if (following >> 32 != FAULT_MARKER || (jump & BRANCH_MASK) != OPCODE_B)
        return false;
    thread->registers.pc =
        jump_address + (signed_field(jump, 0, BRANCH_BITS) - 1) * INSTRUCTION_SIZE;
    return true;
}
