/*
 * Emits the test of whether the current task is recorded. A uprobe is inserted only in the recorded
 * processes, but a kernel probe runs in every task. So a few more programs keep the workload's
 * descendants in MAP_TASKS.
 */
#pragma once

#include "assembler.h"
#include "engine/engine.h"
#include "host_kernel.h"

/*
 * The scope test uses this much of a program's stack. It leaves the result of
 * bpf_get_current_pid_tgid() in IDS_CELL.
 */
enum { SCOPE_STACK_BYTES = 32 };
#define IDS_CELL CELL(R_FRAME, -(int)sizeof(uint64_t), sizeof(uint64_t))

struct probe;

struct scope {
    struct host *host;
    const struct attachment *attachment;
    bool shares_pids, follows_tasks, has_gates;
    const struct inside_plan *inside; /* or NULL */
};

enum reach {
    REACH_USER,   /* The probe is only in the recorded processes. */
    REACH_KERNEL, /* The probe runs in every task, so the program must filter. */
    REACH_EVERY_TASK
};

/*
 * Sets IDS_CELL, and jumps to `outside` unless the current task is recorded. It clobbers only R0 to
 * R5. `probe` is any of the program's.
 */
void emit_scope_test(struct assembly *code, const struct scope *scope, const struct probe *probe,
                     enum reach reach, struct label outside);

/* Whether MAP_TASKS also holds the pids of several processes. No task's address can equal a pid. */
static inline bool lists_processes(const struct sampler_options *options)
{
    return options->pid && options->pids->len > 1;
}

enum task_event { ON_NEW_TASK, ON_FREED_TASK, ON_RENAMED_TASK };

/* Returns the task tracker's program for a raw tracepoint. */
struct assembly *task_program_assemble(const struct scope *scope, enum task_event event);
