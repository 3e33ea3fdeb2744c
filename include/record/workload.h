/* What a recording watches, and when it ends. */
#pragma once

#include "base/interrupts.h"
#include "kernel/exit_watch.h"
#include "kernel/memory_budget.h"

/* In percent. A limit of 100 is none. */
enum { OVERHEAD_BY_DEFAULT = 0, USUAL_MOST_OVERHEAD = 50 };

struct workload_options {
    char **command;     /* or NULL */
    const GArray *pids; /* int: running processes; perhaps none */
    int pid;            /* the first of those; or 0 */
    bool has_children;  /* Their descendants are among them. */
    GArray *killed;     /* It gains a struct killed_process for each that a signal ends. */
    bool whole_system;
    const char *comm;               /* the only name of the tasks that count; or NULL */
    int cgroup;                     /* likewise, an open folder; or 0 */
    double seconds;                 /* 0 for no limit */
    double most_overhead;           /* the percentage of the tasks' CPU time that probes may take */
    int output_fd;                  /* the recording ends when nobody reads this any more */
    struct buffer_size buffer_size; /* for each CPU; zeros for a default */
};

/* `path` is a cgroup's folder, or its name as /proc/PID/cgroup has it. A command then only sets how
 * long. */
bool workload_choose_cgroup(struct workload_options *options, const char *path, GError **error);
/* Whether a task of this name counts. The kernel keeps only the start of a long one. */
bool workload_takes_comm(const struct workload_options *options, const char *comm);

/* The live processes (int) that descend from those, less cprobe's own. */
GArray *workload_descendants(const GArray *pids);

/* The name of a command's process until its exec. No program's name has a slash. */
#define WAITING_COMMAND_NAME "cprobe/command"

typedef struct workload {
    struct workload_options options;
    int child;            /* the command's process, or 0 */
    GArray *watched_pids; /* int: the processes to record; NULL for the whole system */
    int watched;          /* the first of those; or 0 */
    struct exit_watch *exits;
    int gate;
    int end_fd;      /* readable once the recording should end */
    bool has_exited; /* The recording has ended because the command or the processes have. */
    int64_t deadline;
    int status; /* to pass on */
    /* A thread of its own waits for the end, as the main one may be stuck writing the output. */
    GThread *watcher;
    void (*take_off)(void *state);
    void *state;
} Workload;

/* The command is forked, but waits to be released. */
struct workload *workload_new(const struct workload_options *options, GError **error);
/* Fails if a stop signal has come. */
bool workload_may_begin(GError **error);
/*
 * Starts the command, unless a stop signal has come. From here on such a signal ends the recording.
 * When the recording should end, `take_off` (may be NULL) is called on another thread to remove the
 * probes, and then a command that is still running is asked to end.
 */
bool workload_release(struct workload *workload, void (*take_off)(void *state), void *state,
                      GError **error);
/* Waits a moment, or until `fd` (may be -1) is readable. False once the recording should end. */
bool workload_continues(struct workload *workload, int fd);
/*
 * Ends the recording, if nothing else has, and waits for all that. Returns the status to pass on.
 * A stop signal after this ends the process, whatever part of its report is still to come.
 */
int workload_finish(struct workload *workload);
void workload_free(struct workload *workload);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Workload, workload_free)
