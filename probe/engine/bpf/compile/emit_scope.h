/*
 * Which tasks' hits count. A uprobe is only in the processes that are watched, but a program in the
 * kernel runs for every task. So a few more keep the set of those that descend from the workload.
 */
#pragma once

#include "assembler.h"
#include "engine/engine.h"

/* The part of a program's stack that these use; and where they leave the ids, as the helper has
 * them. */
enum { SCOPE_STACK_BYTES = 32 };
#define IDS_CELL CELL(R_FRAME, -(int)sizeof(uint64_t), sizeof(uint64_t))

struct scope {
    const struct attachment *attachment;
    bool shares_pids, follows_tasks, has_gates;
};

enum reach {
    REACH_USER,   /* it is only in the processes that are watched */
    REACH_KERNEL, /* it runs for every task, and must tell which of them count */
    REACH_EVERY_TASK
};

/* Sets IDS_CELL, and goes to `outside` unless the current task counts. It spoils no register past
 * R5. */
void emit_scope_test(struct assembly *code, const struct scope *scope, enum reach reach,
                     struct label outside);

/* So that another process that gets the same id is not recorded. `map` is MAP_TASKS, or -1. */
void scope_drop_ended_processes(const struct sampler_options *options, int map);
/* Starts those other programs, and appends their descriptors (int). */
bool scope_follow_tasks(const struct scope *scope, const int maps[static MAP_COUNT],
                        GArray *descriptors, GError **error);
