/* On x86-64 a thread's GS base points to its slot, and the registers keep a whole system call. */
#include "../traced_task.h"

#include <errno.h>

enum { KERNEL_ERESTARTNOHAND = 514 };

const bool tasks_need_all_calls = false;

void task_bind_slot(struct traced_task *task, struct stopped_thread *thread)
{
    thread->registers.gs_base = task->slot ? area_slot_address(task->space->area, task->slot) : 0;
    thread_write(thread);
}

void task_unbind_slot(struct traced_task *task, struct stopped_thread *thread)
{
    thread->registers.gs_base = 0;
    thread_write(thread);
}

void task_note_clone(struct traced_task *parent, struct traced_task *child, uint64_t flags)
{
}

void task_note_call(struct traced_task *task, struct stopped_thread *thread)
{
}

bool task_was_interrupted(const struct traced_task *task, struct stopped_thread *thread)
{
    struct system_call call = thread_system_call(thread);
    return call.number >= 0 && call.result == -EINTR;
}

void task_restart_call(struct traced_task *task, struct stopped_thread *thread)
{
    thread->registers.rax = -KERNEL_ERESTARTNOHAND;
}
