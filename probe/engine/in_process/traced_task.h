/*
 * One task of the supervisor. The functions here depend on the architecture, which decides how a
 * stub finds its thread's slot, and how much ptrace tells about a system call.
 */
#pragma once

#include "loading.h"

/* What arm64 must remember, because its registers no longer have it when it is needed. */
struct task_memory {
    uint64_t first_argument;   /* of the latest system call */
    uint64_t interrupted_at;   /* the address after that call, if it has failed with EINTR; or 0 */
    uint64_t rseq, rseq_owner; /* as in its slot */
    bool is_restarted, has_new_space, awaits_vfork;
};

struct traced_task {
    int pid, tid;               /* The pid is 0 until its parent has reported it. */
    struct traced_space *space; /* or NULL */
    struct thread_slot *slot;   /* or NULL */
    struct range stack;         /* the memory that is certain to be there; or empty */
    struct task_memory remembered;
    bool is_new;      /* It has not run yet. */
    int first_status; /* of a new task that has stopped; or 0 */
    bool is_in_exec;
    bool is_leaving;     /* It is to be detached at its next stop. */
    bool awaits_leavers; /* It stays stopped until the other threads have been detached. */
};

/* Whether task_note_call() must see each system call of a process that has an area. */
extern const bool tasks_need_all_calls;

/* Makes the stubs use the task's slot, or count its hits as lost if it has none. */
void task_bind_slot(struct traced_task *task, struct stopped_thread *thread);
void task_unbind_slot(struct traced_task *task, struct stopped_thread *thread);
/* The child has its space, and has not run yet. */
void task_note_clone(struct traced_task *parent, struct traced_task *child, uint64_t flags);
/* This comes first at each stop in a system call, and completes what `thread` says of that. */
void task_note_call(struct traced_task *task, struct stopped_thread *thread);

/*
 * Returns whether a signal has made the task's system call fail with EINTR. This undoes the restart
 * for an earlier signal, if the call has not begun again.
 */
bool task_was_interrupted(const struct traced_task *task, struct stopped_thread *thread);
/* Changes the copy of the registers, so that the call is made again. */
void task_restart_call(struct traced_task *task, struct stopped_thread *thread);
