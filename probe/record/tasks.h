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
    GBytes *record;
    const struct event_format *format;
};

struct task {
    int pid, tid;
    unsigned space; /* tells apart the address spaces that one process has had */
    char comm[16];
    GArray *mappings; /* shared by a process's threads; later ones hide earlier ones */
    GArray *parameters, *return_addresses; /* struct pending_call, innermost last */
};

typedef struct tasks Tasks;

/* Starts from the tasks of one process, or with 0 of all. */
struct tasks *tasks_new(int pid, bool with_mappings);
void tasks_free(struct tasks *tasks);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tasks, tasks_free)

void tasks_note(struct tasks *tasks, const struct task_note *note);
struct task *tasks_get(struct tasks *tasks, int pid, int tid);
bool tasks_has(const struct tasks *tasks, int tid);
const struct mapping *task_mapping_at(const struct task *task, uint64_t address);
/* Drops the calls whose frames lie below this address, as they have ended. */
void pending_calls_prune(GArray *calls, uint64_t frame);
