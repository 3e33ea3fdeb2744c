/* What is known of the traced tasks at the time of the event in hand, even once they have gone. */
#pragma once

#include "tracefs/sampler.h"

struct mapping {
    uint64_t start, end, file_offset;
    const char *path;     /* interned */
    const char *build_id; /* interned, or NULL */
};

/* Something saved when a function was entered, until its frame is gone. */
struct pending_call {
    uint64_t frame;
    const void *binding;
    uint64_t return_address;
    GBytes *record; /* NULL if --where has turned the call down */
    const struct event_format *format;
};

struct task {
    int pid, tid;
    unsigned space; /* tells apart the address spaces that one process has had */
    char comm[16];
    GArray *mappings; /* shared by a process's threads; later ones hide earlier ones */
    GArray *parameters, *return_addresses; /* struct pending_call, innermost last */
    unsigned gaps_heeded;                  /* see pairing_heed_gaps() */
    int last_child;
};

typedef struct tasks Tasks;

/* Starts from the tasks of one process, or with 0 of all. */
struct tasks *tasks_new(int pid, bool with_mappings);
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
/* Drops the calls whose frames lie below this address, as they have ended. */
void pending_calls_prune(GArray *calls, uint64_t frame);
