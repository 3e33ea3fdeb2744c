/* What is known of the traced tasks at the time of the event in hand, even once they have gone. */
#pragma once

#include "kernel/sampler.h"
#include "stream/event.h"

struct mapping {
    uint64_t start, end, file_offset;
    const char *path;     /* interned */
    const char *build_id; /* interned, or NULL */
    const char
        *identity; /* likewise: tells apart the files that have one path in different containers */
};

struct task {
    int pid, tid;
    unsigned space;     /* tells apart the address spaces that one process has had */
    bool borrows_space; /* from its parent, as after vfork, so that an exec leaves it in place */
    char comm[COMM_SIZE];
    /* struct mapping, shared by a process's threads; later ones hide earlier ones */
    GArray *mappings;
    bool is_in_exec; /* it has begun an exec, and has not yet mapped the new program */
    int last_child;
};

typedef struct tasks Tasks;

enum task_detail { TASK_NAMES, TASK_NAMES_AND_MAPPINGS };

/* Starts from the tasks of one process, or with 0 of all. */
struct tasks *tasks_new(int pid, enum task_detail detail);
void tasks_add_process(struct tasks *tasks, int pid);
void tasks_free(struct tasks *tasks);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tasks, tasks_free)

void tasks_note(struct tasks *tasks, const struct task_note *note);
struct task *tasks_get(struct tasks *tasks, int pid, int tid);
/* NULL for a task that has not been heard of. */
struct task *tasks_find(const struct tasks *tasks, int tid);
/* The process that this task has just started has the same memory. */
void tasks_share_memory(struct tasks *tasks, const struct task *parent);

/*
 * Notes are missing at this time, so names and mappings are unknown from here on. They are read
 * afresh by tasks_catch_up(), and count again once tasks_advance() has passed that moment.
 */
void tasks_doubt(struct tasks *tasks);
void tasks_catch_up(struct tasks *tasks);
void tasks_advance(struct tasks *tasks, uint64_t time);

const struct mapping *task_mapping_at(const struct task *task, uint64_t address);
