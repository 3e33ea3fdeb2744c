/* What a recording watches, and when it ends. */
#pragma once

#include "base/interrupts.h"
#include "kernel/exit_watch.h"
#include "kernel/memory_budget.h"

/* These are percentages. A limit of 100 means no limit. */
enum { OVERHEAD_BY_DEFAULT = 0, USUAL_MOST_OVERHEAD = 50 };

struct workload_options {
    char **command;     /* or NULL */
    const GArray *pids; /* int: running processes; perhaps none */
    int pid;            /* the first of those; or 0 */
    bool has_children;  /* Their descendants are among them. */
    GArray *killed;     /* It gains a struct killed_process for each that a signal ends. */
    bool whole_system;
    bool lets_helper_trace; /* Another child of cprobe may follow the command with ptrace. */
    const char *comm;       /* record only tasks with this name; or NULL */
    int cgroup;             /* record only this cgroup (an open directory); or 0 */
    double seconds;         /* 0 for no limit */
    double most_overhead;   /* the percentage of the tasks' CPU time that probes may take */
    int output_fd;          /* The recording ends when this has no reader any more. */
    struct buffer_size buffer_size; /* for each CPU; zeros for a default */
};

/*
 * `path` is a cgroup's directory, or its name as in /proc/PID/cgroup. With a cgroup, a command only
 * determines how long the recording lasts.
 */
bool workload_choose_cgroup(struct workload_options *options, const char *path, GError **error);
/* Whether a task with this name is recorded. The kernel truncates long names. */
bool workload_takes_comm(const struct workload_options *options, const char *comm);

/* Returns the live descendants (int) of those processes, except cprobe and its own. */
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
    int status; /* the exit status for cprobe to use */
    /* A separate thread waits for the end, since the main one may be blocked on the output. */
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
/* Waits briefly, or until `fd` (may be -1) is readable. Returns false when it is time to end. */
bool workload_continues(struct workload *workload, int fd);
/*
 * Ends the recording if it is still running, and waits for the cleanup. Returns the exit status to
 * use. After this, a stop signal kills cprobe, even if its report is unfinished.
 */
int workload_finish(struct workload *workload);
void workload_free(struct workload *workload);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Workload, workload_free)
