/* Tracks the names and mappings that tasks had at the time of the current event. */
#pragma once

#include "kernel/sampler.h"
#include "stream/event.h"

struct mapping {
    uint64_t start, end, file_offset;
    const char *path;     /* interned */
    const char *build_id; /* interned, or NULL */
    const char *identity; /* interned; distinguishes files with one path in different containers */
};

struct task {
    int pid, tid;
    unsigned space;     /* numbers the address spaces that one process has had */
    bool borrows_space; /* It shares its parent's, as after vfork, so an exec keeps that space. */
    char comm[COMM_SIZE];
    /* struct mapping, shared by a process's threads; later ones hide earlier ones */
    GArray *mappings;
    bool is_in_exec; /* It has begun an exec, and has not yet mapped the new program. */
    int last_child;
    uint64_t since; /* the time of its start or its exec; 0 if that was before the recording */
    struct task *earlier; /* the same thread before that exec; or NULL */
};

typedef struct tasks Tasks;

enum task_detail { TASK_NAMES, TASK_NAMES_AND_MAPPINGS };

/* Reads the current tasks of one process, or of all processes if `pid` is 0. */
struct tasks *tasks_new(int pid, enum task_detail detail);
void tasks_add_process(struct tasks *tasks, int pid);
void tasks_free(struct tasks *tasks);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tasks, tasks_free)

void tasks_note(struct tasks *tasks, const struct task_note *note);
struct task *tasks_get(struct tasks *tasks, int pid, int tid);
/*
 * Returns the task with the program that it ran at an earlier time. If that is no longer known, the
 * result has no name or mappings, and is valid until the next call.
 */
struct task *tasks_get_earlier(struct tasks *tasks, int pid, int tid, uint64_t time);
/* Returns NULL for an unknown task. */
struct task *tasks_find(const struct tasks *tasks, int tid);
/* Notes that the parent's newest child process shares its memory. */
void tasks_share_memory(struct tasks *tasks, const struct task *parent);

/*
 * Task records were lost at this point, so names and mappings become unknown. tasks_catch_up()
 * reads them again, and they apply once tasks_advance() has passed the time of that reading.
 */
void tasks_doubt(struct tasks *tasks);
void tasks_catch_up(struct tasks *tasks);
void tasks_advance(struct tasks *tasks, uint64_t time);

const struct mapping *task_mapping_at(const struct task *task, uint64_t address);
