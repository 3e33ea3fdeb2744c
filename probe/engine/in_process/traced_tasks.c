#include "traced_tasks.h"

#include "clone_flags.h"
#include "traced_task.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

/* The kernel keeps other mappings at least this far below a main stack. */
enum { MAIN_STACK_GAP = 128 << 20 };

struct traced_tasks {
    const struct supervision *supervision;
    GHashTable *by_tid;
    bool has_leavers;
};

static void leave_space(struct traced_task *task)
{
    if (task->slot)
        area_free_slot(task->space->area, g_steal_pointer(&task->slot));
    g_clear_pointer(&task->space, space_release);
}

static void free_task(void *task)
{
    leave_space(task);
    g_free(task);
}

static struct traced_task *task_of(struct traced_tasks *tasks, int tid)
{
    struct traced_task *task = g_hash_table_lookup(tasks->by_tid, KEY(tid));

    if (!task) {
        task = g_new(struct traced_task, 1);
        *task = (struct traced_task){.tid = tid, .is_new = true};
        g_hash_table_insert(tasks->by_tid, KEY(tid), task);
    }
    return task;
}

struct traced_tasks *traced_tasks_new(const struct supervision *supervision)
{
    struct traced_tasks *tasks = g_new(struct traced_tasks, 1);

    *tasks = (struct traced_tasks){.supervision = supervision,
                                   .by_tid = g_hash_table_new_full(NULL, NULL, NULL, free_task)};
    *task_of(tasks, supervision->command) =
        (struct traced_task){.pid = supervision->command, .tid = supervision->command};
    return tasks;
}

void traced_tasks_free(struct traced_tasks *tasks)
{
    g_hash_table_unref(tasks->by_tid);
    g_free(tasks);
}

static void report(const struct traced_tasks *tasks, const struct traced_task *task,
                   struct task_note note)
{
    note.pid = task->pid;
    note.tid = task->tid;
    if (tasks->supervision->wants_notes)
        report_queue_add(tasks->supervision->reports, REPORT_NOTE, note);
}

static void resume(const struct traced_task *task, long signal)
{
    const struct traced_space *space = task->space;
    bool watches_calls =
        task->is_in_exec ||
        (space && (space_watches_calls(space) || (tasks_need_all_calls && space->area)));
    ptrace(watches_calls ? PTRACE_SYSCALL : PTRACE_CONT, task->tid, NULL, signal);
}

/* A task without a slot must not keep its parent's. */
static void give_slot(struct traced_task *task, struct stopped_thread *thread)
{
    struct area_owner *area = task->space ? task->space->area : NULL;

    if (!area)
        return;
    task->slot = area_take_slot(area, task->pid, task->tid);
    if (task->slot) {
        task->slot->stack_start = task->stack.start;
        task->slot->stack_end = task->stack.end;
    }
    task_bind_slot(task, thread);
}

/* A new thread has no frames above its first stack pointer. A fork goes on in its parent's stack.
 */
static void start_task(const struct traced_tasks *tasks, struct traced_task *task)
{
    struct stopped_thread thread;

    task->is_new = false;
    if (!thread_read(&thread, task->tid))
        return;
    uint64_t top = thread_stack_pointer(&thread);
    if (tasks->supervision->wants_stacks && (top < task->stack.start || top > task->stack.end))
        task->stack =
            (struct range){.start = process_mapping_start(task->tid, top - 1), .end = top};
    give_slot(task, &thread);
}

static void take_stop(struct traced_tasks *tasks, struct traced_task *task, int status);

static void take_clone(struct traced_tasks *tasks, struct traced_task *parent)
{
    struct stopped_thread thread;
    unsigned long tid;

    if (ptrace(PTRACE_GETEVENTMSG, parent->tid, NULL, &tid) != 0)
        return;
    uint64_t flags = thread_read(&thread, parent->tid) ? thread_clone_flags(&thread) : 0;
    struct traced_task *child = task_of(tasks, (int)tid);

    child->pid = flags & CLONE_THREAD ? parent->pid : child->tid;
    if (!(flags & CLONE_THREAD))
        child->stack = parent->stack;
    if (parent->space)
        child->space =
            flags & CLONE_VM ? g_rc_box_acquire(parent->space) : space_of_fork(parent->space);
    task_note_clone(parent, child, flags);
    report(tasks, child,
           (struct task_note){.change = TASK_STARTED,
                              .parent_pid = parent->pid,
                              .parent_tid = parent->tid,
                              .shares_memory = flags & CLONE_VM});
    if (child->first_status)
        take_stop(tasks, child, child->first_status);
}

/* The thread that calls exec takes the id of the main thread. */
static void begin_exec(struct traced_tasks *tasks, struct traced_task *task)
{
    g_autofree char *name = thread_status_field(task->tid, "Name");
    unsigned long former;

    if (ptrace(PTRACE_GETEVENTMSG, task->tid, NULL, &former) == 0 && (int)former != task->tid) {
        report(tasks, task_of(tasks, (int)former), (struct task_note){.change = TASK_ENDED});
        g_hash_table_remove(tasks->by_tid, KEY(former));
    }
    report(tasks, task, (struct task_note){.change = TASK_EXECUTED, .text = name});
    leave_space(task);
    task->remembered = (struct task_memory){.has_new_space = true};
    task->is_in_exec = true;
}

/* Its hits count as lost from here on. It may be writing a record, so its slot stays taken. */
static void let_go(struct traced_task *task, long signal)
{
    struct stopped_thread thread;

    if (thread_read(&thread, task->tid))
        task_unbind_slot(task, &thread);
    ptrace(PTRACE_DETACH, task->tid, NULL, signal);
    task->is_leaving = task->awaits_leavers = false;
    task->first_status = 0;
}

static int is_leaving(void *tid, void *task, void *unused)
{
    return ((const struct traced_task *)task)->is_leaving;
}

static void let_go_if_waiting(void *tid, void *task, void *unused)
{
    if (((struct traced_task *)task)->awaits_leavers)
        let_go(task, 0);
}

static void settle_leavers(struct traced_tasks *tasks)
{
    tasks->has_leavers = g_hash_table_find(tasks->by_tid, is_leaving, NULL);
    if (!tasks->has_leavers)
        g_hash_table_foreach(tasks->by_tid, let_go_if_waiting, NULL);
}

static void ask_to_leave(void *tid, void *data, void *asker)
{
    struct traced_task *task = data;

    if (task != asker && task->pid == ((const struct traced_task *)asker)->pid)
        task->is_leaving = ptrace(PTRACE_INTERRUPT, task->tid, NULL, NULL) == 0;
}

static void make_way(struct traced_tasks *tasks, struct traced_task *task,
                     const struct stopped_thread *thread)
{
    if (thread_system_call(thread).number == SYS_ptrace)
        report_trouble(tasks->supervision, task->pid, "It runs under a debugger.");
    task->awaits_leavers = true;
    g_hash_table_foreach(tasks->by_tid, ask_to_leave, task);
    settle_leavers(tasks);
}

/* Returns false if the task is not to be resumed. */
static bool take_system_call(struct traced_tasks *tasks, struct traced_task *task)
{
    struct stopped_thread thread;
    bool ends_exec = task->is_in_exec;

    task->is_in_exec = false;
    if (!thread_read(&thread, task->tid))
        return true;
    task_note_call(task, &thread);
    if (!ends_exec && call_needs_other_tracer(&thread)) {
        make_way(tasks, task, &thread);
        return false;
    }
    if (!ends_exec) {
        space_note_call(task->space, task->pid, &thread);
        return true;
    }
    if (exec_needs_repeating(tasks->supervision, &thread)) {
        thread_write(&thread);
        ptrace(PTRACE_DETACH, task->tid, NULL, NULL);
        g_hash_table_remove(tasks->by_tid, KEY(task->tid));
        return false;
    }
    uint64_t top = thread_stack_pointer(&thread);
    task->space = space_of_exec(tasks->supervision, &thread);
    task->stack = (struct range){.start = top - MAIN_STACK_GAP, .end = top};
    give_slot(task, &thread);
    return true;
}

static bool is_in_signal_set(int tid, const char *field, int signal)
{
    g_autofree char *set = thread_status_field(tid, field);
    return set && g_ascii_strtoull(set, NULL, 16) >> (signal - 1) & 1;
}

static bool is_ignored(int tid, int signal)
{
    bool is_harmless = signal == SIGCHLD || signal == SIGURG || signal == SIGWINCH;
    return is_in_signal_set(tid, "SigIgn", signal) ||
           (is_harmless && !is_in_signal_set(tid, "SigCgt", signal));
}

static bool is_fault(int tid, int signal)
{
    siginfo_t cause;
    return (signal == SIGSEGV || signal == SIGBUS || signal == SIGFPE || signal == SIGILL) &&
           ptrace(PTRACE_GETSIGINFO, tid, NULL, &cause) == 0 && cause.si_code > 0;
}

/* A program can protect a page of its stack or its data. The stub then reads less, or nothing. */
static void recover_stub(const struct traced_task *task, struct stopped_thread *thread)
{
    bool can_read_less = task->slot && task->slot->stack_end;

    thread_go_to_label(thread, can_read_less ? stub_retry : stub_lose);
    if (can_read_less)
        task->slot->stack_end = 0;
}

/* Returns the signal to deliver. A handler may have hits of its own, or never return. */
static int take_signal(struct traced_task *task, int signal)
{
    struct stopped_thread thread;

    if (!thread_read(&thread, task->tid))
        return signal;
    if (task->space)
        space_report_code(task->space, task->pid);
    if (thread_is_writing_record(&thread) && is_fault(task->tid, signal)) {
        recover_stub(task, &thread);
        signal = 0;
    } else if (thread_is_writing_record(&thread)) {
        thread_go_to_label(&thread, stub_retry);
    } else if (task->slot && is_fault(task->tid, signal) &&
               thread_leave_clock(&thread, task->slot->frame)) {
        /* A thread can turn its timestamp counter off, as seccomp's strict mode does. */
        signal = 0;
    } else if (task_was_interrupted(task, &thread) && is_ignored(task->tid, signal)) {
        /* Without a tracer, the kernel would have dropped the signal before it woke the thread. */
        task_restart_call(task, &thread);
    } else if (!is_fault(task->tid, signal) || !thread_leave_trampoline(&thread)) {
        return signal;
    }
    thread_write(&thread);
    return signal;
}

static void take_stop(struct traced_tasks *tasks, struct traced_task *task, int status)
{
    int event = status >> 16, signal = WSTOPSIG(status);

    if (task->is_new && !task->pid) {
        task->first_status = status;
        return;
    }
    if (task->is_new)
        start_task(tasks, task);
    if (event == PTRACE_EVENT_EXEC)
        begin_exec(tasks, task);
    else if (event && event != PTRACE_EVENT_STOP)
        take_clone(tasks, task);
    if (task->is_leaving)
        let_go(task, event || signal == SYSTEM_CALL_STOP ? 0 : signal);
    else if (event == PTRACE_EVENT_STOP && signal != SIGTRAP)
        ptrace(PTRACE_LISTEN, task->tid, NULL, NULL);
    else if (!event && signal != SYSTEM_CALL_STOP)
        resume(task, take_signal(task, signal));
    else if (event || take_system_call(tasks, task))
        resume(task, 0);
}

void traced_tasks_take(struct traced_tasks *tasks, int tid, int status)
{
    struct traced_task *task = task_of(tasks, tid);

    if (WIFSTOPPED(status)) {
        take_stop(tasks, task, status);
    } else {
        if (task->pid)
            report(tasks, task, (struct task_note){.change = TASK_ENDED});
        g_hash_table_remove(tasks->by_tid, KEY(tid));
    }
    if (tasks->has_leavers)
        settle_leavers(tasks);
}

static void release_if_held(void *tid, void *data, void *unused)
{
    struct traced_task *task = data;

    if (task->awaits_leavers || (!task->pid && task->first_status))
        let_go(task, 0);
}

void traced_tasks_release_held(struct traced_tasks *tasks)
{
    g_hash_table_foreach(tasks->by_tid, release_if_held, NULL);
}
