/*
 * arm64 has no register to spare for a thread's slot. So the stub looks its key up in the area:
 * its thread pointer, plus a salt for its process. A C library sets the thread pointer without the
 * kernel, but makes a system call straight after, so the key is renewed at each call.
 */
#include "../traced_task.h"

#include "arm64_encoding.h"

#include <elf.h>
#include <errno.h>
#include <sched.h>
#include <sys/syscall.h>
#include <sys/uio.h>

const bool tasks_need_all_calls = true;

static uint64_t thread_pointer_of(int tid)
{
    uint64_t pointer = 0;

    ptrace(PTRACE_GETREGSET, tid, NT_ARM_TLS,
           &(struct iovec){.iov_base = &pointer, .iov_len = sizeof(pointer)});
    return pointer;
}

static void renew_key(struct traced_task *task)
{
    uint64_t key = thread_pointer_of(task->tid) + task->space->salt;

    /* The supervisor may not have seen the child's exec or exit yet. */
    if (task->remembered.awaits_vfork)
        area_revoke_key(task->space->area, key);
    task->remembered.awaits_vfork = false;
    area_claim_key(task->space->area, task->slot, key);
    task->slot->rseq = task->remembered.rseq;
    task->slot->rseq_owner = task->remembered.rseq_owner;
}

/* A fork starts with the salt 0, which matches no key. The factor spreads the ids over all bits. */
void task_bind_slot(struct traced_task *task, struct stopped_thread *thread)
{
    if (task->remembered.has_new_space) {
        task->space->salt = (uint64_t)task->pid * UINT64_C(0x9e3779b97f4a7c15);
        ptrace(PTRACE_POKEDATA, task->tid, task->space->salt_address, task->space->salt);
    }
    if (task->slot)
        renew_key(task);
}

void task_unbind_slot(struct traced_task *task, struct stopped_thread *thread)
{
    if (task->slot)
        area_claim_key(task->space->area, task->slot, 0);
}

/* The child of a vfork has its parent's key, while the parent waits. */
void task_note_clone(struct traced_task *parent, struct traced_task *child, uint64_t flags)
{
    if (!(flags & CLONE_VM)) {
        child->remembered = (struct task_memory){.rseq = parent->remembered.rseq,
                                                 .rseq_owner = parent->remembered.rseq_owner,
                                                 .has_new_space = true};
    } else if (flags & CLONE_VFORK) {
        parent->remembered.awaits_vfork = true;
        task_unbind_slot(parent, NULL);
    }
}

static void note_result(struct traced_task *task, const struct stopped_thread *thread)
{
    enum { RSEQ_FLAGS = 2 };
    struct system_call call = thread_system_call(thread);

    if (call.result == -EINTR && call.number >= 0)
        task->remembered.interrupted_at = thread->registers.pc;
    if (call.number == SYS_rseq && call.result == 0) {
        task->remembered.rseq = call.arguments[RSEQ_FLAGS] ? 0 : *call.arguments;
        task->remembered.rseq_owner = thread_pointer_of(task->tid);
    }
}

void task_note_call(struct traced_task *task, struct stopped_thread *thread)
{
    task->remembered.interrupted_at = 0;
    task->remembered.is_restarted = false;
    if (thread_is_entering_call(thread))
        task->remembered.first_argument = thread->first_argument;
    thread->first_argument = task->remembered.first_argument;
    /* A new thread may get this one's thread pointer before the supervisor has seen it end. */
    if (thread_system_call(thread).number == SYS_exit)
        task_unbind_slot(task, thread);
    if (thread_is_entering_call(thread))
        return;
    note_result(task, thread);
    if (task->slot)
        renew_key(task);
}

bool task_was_interrupted(const struct traced_task *task, struct stopped_thread *thread)
{
    struct user_regs_struct *all = &thread->registers;
    uint64_t address = task->remembered.interrupted_at;

    if (task->remembered.is_restarted && all->pc == address - INSTRUCTION_SIZE) {
        all->pc = address;
        all->regs[0] = -EINTR;
        thread_write(thread);
    }
    return address && all->pc == address && all->regs[0] == (uint64_t)-EINTR;
}

void task_restart_call(struct traced_task *task, struct stopped_thread *thread)
{
    task->remembered.is_restarted = true;
    thread->registers.regs[0] = task->remembered.first_argument;
    thread->registers.pc -= INSTRUCTION_SIZE;
}
