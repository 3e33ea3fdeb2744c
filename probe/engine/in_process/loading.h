/* Follows what one traced address space loads, and patches each probed file as it is mapped. */
#pragma once

#include "areas.h"
#include "injection.h"
#include "reports.h"

/* What the supervisor is to do. */
struct supervision {
    int command;            /* the process that is about to exec */
    const GPtrArray *files; /* struct patched_file */
    struct ring_sizes sizes;
    struct vdso_layout vdso;
    bool wants_stacks;
    /* Without perf events, the supervisor reports the tasks, and perhaps all their mappings. */
    bool wants_notes, wants_mappings;

    /* supervisor_start() sets these. The descriptor of each new area goes through the socket. */
    struct report_queue *reports;
    int socket;
};

/* It is a GLib reference-counted box. */
struct traced_space {
    const struct supervision *supervision;
    struct area_owner *area; /* or NULL */
    uint64_t vdso;
    uint64_t salt, salt_address; /* if the stub needs one */
    struct range loader;         /* the code that ran first */
    /* The probed files (struct patched_file) that it may yet map, or map again. */
    GPtrArray *awaited;
    GArray *trampolines; /* struct placed_trampolines */
    bool has_started;    /* Other code than the loader's has run, and may unload a library. */
    bool has_reported_code;
    bool may_use_ptrace; /* A task can have only one tracer, so the supervisor must make way. */
};

/* The thread must be stopped at the end of its exec. */
struct traced_space *space_of_exec(const struct supervision *supervision,
                                   struct stopped_thread *thread);
struct traced_space *space_of_fork(const struct traced_space *parent);
void space_release(struct traced_space *space);

/* Whether space_note_call() must see each system call. */
bool space_watches_calls(const struct traced_space *space);
void space_note_call(struct traced_space *space, int pid, const struct stopped_thread *thread);
/* Whether the thread is about to be traced by another task of the command. */
bool call_needs_other_tracer(const struct stopped_thread *thread);
void report_trouble(const struct supervision *supervision, int pid, const char *why);
/* Reports the code that is mapped now, unless that has been done. */
void space_report_code(struct traced_space *space, int pid);
/*
 * Under an unprivileged tracer, a setuid program starts without its privileges. If that has
 * happened, this prepares the thread to exec again, and the caller must detach from it.
 */
bool exec_needs_repeating(const struct supervision *supervision, struct stopped_thread *thread);
