#include "emit_scope.h"

#include "emit_inside.h"
#include "interrupt_level.h"

#include <sys/stat.h>
#include <sys/sysmacros.h>

enum { MOST_CGROUP_DEPTH = 16, COMM_BYTES = 16, KERNEL_MINOR_BITS = 20 };

#define PID_CELL CELL(R_FRAME, -(int)sizeof(uint32_t), sizeof(uint32_t))
#define TASK_CELL CELL(R_FRAME, -2 * WORD_BYTES, WORD_BYTES)
#define COMM_CELL(word) CELL(R_FRAME, -SCOPE_STACK_BYTES + (word)*WORD_BYTES, WORD_BYTES)

/* The ids are those of cprobe's PID namespace. A task in any other namespace gets zeros. */
static void emit_ids(struct assembly *code, const struct scope *scope)
{
    struct stat namespace = {0};
    if (scope->shares_pids) {
        put_call(code, BPF_FUNC_get_current_pid_tgid);
        return put_store(code, IDS_CELL, R0);
    }
    stat("/proc/self/ns/pid", &namespace);
    put_constant(code, R1,
                 (uint64_t)major(namespace.st_dev) << KERNEL_MINOR_BITS | minor(namespace.st_dev));
    put_constant(code, R2, namespace.st_ino);
    put_address(code, R3, R_FRAME, IDS_CELL.offset);
    put_constant(code, R4, IDS_CELL.size);
    put_call(code, BPF_FUNC_get_ns_current_pid_tgid);
}

static void take_current_task(struct assembly *code)
{
    put_call(code, BPF_FUNC_get_current_task);
    put_store(code, TASK_CELL, R0);
}

/*
 * A command is in MAP_TASKS from its exec onwards. The threads of a running process are recognized
 * by its pid.
 */
static void emit_descendant_test(struct assembly *code, const struct scope *scope,
                                 struct label outside)
{
    const struct sampler_options *options = &scope->attachment->scope;
    struct label inside = new_label(code);

    if (lists_processes(options)) {
        put_load(code, R0, PID_CELL);
        put_store(code, TASK_CELL, R0);
        put_map_call(code, BPF_FUNC_map_lookup_elem, MAP_TASKS, TASK_CELL);
        put_jump_if(code, R0, BPF_JNE, 0, inside);
    } else if (!options->from_exec) {
        put_load(code, R0, PID_CELL);
        put_jump_if(code, R0, BPF_JEQ, options->pid, inside);
    }
    take_current_task(code);
    put_map_lookup(code, MAP_TASKS, TASK_CELL, outside);
    put_label(code, inside);
}

static void emit_comm_test(struct assembly *code, const char *comm, struct label outside)
{
    uint64_t words[COMM_BYTES / WORD_BYTES] = {0};

    g_strlcpy((char *)words, comm, sizeof(words));
    put_zeros(code, COMM_CELL(0), COMM_BYTES);
    put_address(code, R1, R_FRAME, COMM_CELL(0).offset);
    put_constant(code, R2, COMM_BYTES);
    put_call(code, BPF_FUNC_get_current_comm);
    for (int i = 0; i < (int)G_N_ELEMENTS(words); i++) {
        put_load(code, R0, COMM_CELL(i));
        put_constant(code, R1, words[i]);
        put_jump_comparing(code, R0, BPF_JNE, R1, outside);
    }
}

/*
 * A cgroup's id is the inode number of its directory. Its level is not visible from inside a
 * namespace, so each level is tried.
 */
static void emit_cgroup_test(struct assembly *code, int cgroup, struct label outside)
{
    struct label inside = new_label(code);
    struct stat folder = {0};

    fstat(cgroup, &folder);
    for (int level = 0; level < MOST_CGROUP_DEPTH; level++) {
        put_constant(code, R1, level);
        put_call(code, BPF_FUNC_get_current_ancestor_cgroup_id);
        put_constant(code, R1, folder.st_ino);
        put_jump_comparing(code, R0, BPF_JEQ, R1, inside);
        put_jump_if(code, R0, BPF_JEQ, 0, outside);
    }
    put_jump(code, outside);
    put_label(code, inside);
}

/*
 * Leaves for `outside` in the command's process before its exec, and for `started` after that. Most
 * hits are in that process, so a flag spares them the test of its name.
 */
static void emit_command_test(struct assembly *code, const struct attachment *attachment,
                              struct label outside, struct label started)
{
    struct cell has_started = MEMBER_CELL(R1, struct control, command_has_started);
    struct label is_renamed = new_label(code), is_other = new_label(code);

    put_load(code, R0, PID_CELL);
    put_jump_if(code, R0, BPF_JNE, attachment->waiting_command.pid, is_other);
    put_control(code, R1);
    put_load(code, R0, has_started);
    put_jump_if(code, R0, BPF_JNE, false, started);
    emit_comm_test(code, attachment->waiting_command.comm, is_renamed);
    put_jump(code, outside);
    put_label(code, is_renamed);
    put_control(code, R1);
    put_store_constant(code, has_started, true);
    put_jump(code, started);
    put_label(code, is_other);
}

static void emit_process_test(struct assembly *code, const struct scope *scope, enum reach reach,
                              struct label outside)
{
    const struct attachment *attachment = scope->attachment;
    struct label may_descend = new_label(code), inside = new_label(code);
    bool is_of_command = attachment->scope.pid == attachment->waiting_command.pid;

    /* The command joins MAP_TASKS just before its exec renames it, and that insertion allocates. */
    if (attachment->waiting_command.pid)
        emit_command_test(code, attachment, outside, is_of_command ? inside : may_descend);
    put_label(code, may_descend);
    if (attachment->scope.pid && reach == REACH_KERNEL)
        emit_descendant_test(code, scope, outside);
    put_label(code, inside);
}

/* An interrupt that merely runs on one of cprobe's threads is not cprobe's work. */
static void emit_own_work_test(struct assembly *code, const struct scope *scope,
                               const struct probe *probe, struct label outside)
{
    struct label inside = new_label(code);

    put_load(code, R0, PID_CELL);
    if (probe_is_user(probe) || probe->watch.functions || !scope->host->preempt_count.is_known)
        return put_jump_if(code, R0, BPF_JEQ, getpid(), outside);
    put_jump_if(code, R0, BPF_JNE, getpid(), inside);
    emit_interrupt_level(code, scope->host, probe, TASK_CELL);
    put_jump_if(code, R0, BPF_JEQ, 0, outside);
    put_label(code, inside);
}

static void jump_if_kernels_own_work(struct assembly *code, const struct scope *scope,
                                     const struct probe *probe, struct label inside)
{
    enum { PF_KTHREAD = 0x00200000 };
    struct cell flags = CELL(R_FRAME, TASK_CELL.offset, sizeof(uint32_t));
    int32_t offset = host_offset(scope->host, TASK_FLAGS);
    struct label is_not = new_label(code);

    emit_interrupt_level(code, scope->host, probe, TASK_CELL);
    put_jump_if(code, R0, BPF_JNE, 0, inside);
    if (offset >= 0) {
        put_call(code, BPF_FUNC_get_current_task);
        put_probe_read(code, BPF_FUNC_probe_read_kernel, R0, offset, flags, is_not);
        put_jump_if(code, R0, BPF_JSET, PF_KTHREAD, inside);
    }
    put_label(code, is_not);
}

void emit_scope_test(struct assembly *code, const struct scope *scope, const struct probe *probe,
                     enum reach reach, struct label outside)
{
    const struct attachment *attachment = scope->attachment;

    emit_ids(code, scope);
    if (reach == REACH_EVERY_TASK)
        return;
    struct label inside = new_label(code);

    if (probe->watch.includes_kernels_work && !probe_is_user(probe))
        jump_if_kernels_own_work(code, scope, probe, inside);
    emit_own_work_test(code, scope, probe, outside);
    emit_process_test(code, scope, reach, outside);
    if (attachment->comm)
        emit_comm_test(code, attachment->comm, outside);
    if (attachment->scope.cgroup)
        emit_cgroup_test(code, attachment->scope.cgroup, outside);
    put_label(code, inside);
}

static void add_task(struct assembly *code, struct label done)
{
    put_address(code, R3, R_FRAME, TASK_CELL.offset);
    put_constant(code, R4, BPF_ANY);
    put_map_call(code, BPF_FUNC_map_update_elem, MAP_TASKS, TASK_CELL);
    put_jump_if(code, R0, BPF_JEQ, 0, done);
    emit_count(code, CONTROL_COUNTER(unfollowed_tasks));
}

/* In these three, R6 holds the tracepoint's first argument, which is a task. For a new task, R7
 * holds the clone flags. */

static void on_new_task(struct assembly *code, const struct scope *scope, struct label done)
{
    if (scope->inside)
        emit_call_inheritance(code, scope->host, scope->inside);
    if (!scope->follows_tasks)
        return;
    emit_ids(code, scope);
    emit_descendant_test(code, scope, done);
    put_store(code, TASK_CELL, R6);
    add_task(code, done);
}

static void on_freed_task(struct assembly *code, const struct scope *scope, struct label done)
{
    /* The task's address is its key in MAP_TASKS, and the only nonzero word of its gate's key. */
    struct cell key = CELL(R_FRAME, -(int)sizeof(struct span_key), WORD_BYTES);

    put_zeros(code, key, sizeof(struct span_key));
    put_store(code, key, R6);
    if (scope->follows_tasks)
        put_map_call(code, BPF_FUNC_map_delete_elem, MAP_TASKS, key);
    if (scope->has_gates)
        put_map_call(code, BPF_FUNC_map_delete_elem, MAP_SPANS, key);
    if (scope->inside)
        emit_call_cleanup(code);
}

/* An exec renames the task at the point where perf would also start to record. */
static void on_renamed_task(struct assembly *code, const struct scope *scope, struct label done)
{
    emit_ids(code, scope);
    put_load(code, R0, PID_CELL);
    put_jump_if(code, R0, BPF_JNE, scope->attachment->scope.pid, done);
    take_current_task(code);
    add_task(code, done);
}

struct assembly *task_program_assemble(const struct scope *scope, enum task_event event)
{
    static typeof(on_new_task) *const bodies[] = {[ON_NEW_TASK] = on_new_task,
                                                  [ON_FREED_TASK] = on_freed_task,
                                                  [ON_RENAMED_TASK] = on_renamed_task};
    struct assembly *code = assembly_new();
    struct label done = new_label(code);

    put_load(code, R6, CELL(R1, 0, WORD_BYTES));
    if (event == ON_NEW_TASK)
        put_load(code, R7, CELL(R1, WORD_BYTES, WORD_BYTES));
    bodies[event](code, scope, done);
    put_label(code, done);
    put_exit(code, 0);
    return code;
}
