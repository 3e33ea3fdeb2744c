/* Reads the threads, children, state and mappings of processes from /proc. */
#pragma once

#include "base/base.h"

/* Returns the ids (int) of a process's threads. The array is empty if the process is gone. */
GArray *threads_of(int pid);
/* Returns the thread ids of several processes (int). `pids` may be NULL. */
GArray *threads_of_all(const GArray *pids);
/* Returns the live descendants (int) of `pids`, leaving out `pids` themselves. */
GArray *descendants_of(const GArray *pids);
/* Gets the status that wait() would report. Returns false unless the process is a zombie. */
bool zombie_status(int pid, int *status);
/*
 * Returns a thread that is still running, or else `pid`. Once the main thread has exited, /proc
 * shows the process's memory only under the other threads.
 */
int live_thread_of(int pid);

/* Returns the value of a line of /proc/TID/status, such as "Name", or NULL. The caller frees it. */
char *thread_status_field(int tid, const char *name);
/* Whether seccomp restricts a descendant more than this process. */
bool thread_has_own_filter(int tid);
/* Returns whether a thread has exited. For a process id, all of its threads must have exited. */
bool task_has_ended(int id);

/* What a thread is doing at this moment. */
struct thread_status {
    bool is_blocked;
    /* The rest is known only for a blocked thread, and may be empty even then. */
    char **kernel_frames; /* "function+0xOFFSET/0xSIZE", innermost first */
    uint64_t stack_pointer, program_counter;
    uint8_t *stack; /* a copy, from the stack pointer on */
    size_t stack_size;
};

/* Returns false, with nothing to clear, if the thread has exited. It copies at most `stack_bytes`.
 */
bool thread_status_read(int tid, size_t stack_bytes, struct thread_status *status);
void thread_status_clear(struct thread_status *status);

struct mapped_code {
    uint64_t start, end, file_offset, inode;
    /*
     * The path as the process sees it, ending in " (deleted)" if the file is gone. A mapping
     * without a file has a name such as "[vdso]", or "".
     */
    char *path;
};

/* Returns a process's executable mappings (struct mapped_code). The array owns their paths. */
GArray *process_code(int pid);
/*
 * Returns the /proc/PID/map_files link for a mapping, which opens the mapped file for as long as
 * the process lives. The caller frees it.
 */
char *process_file_link(int pid, uint64_t start, uint64_t end);
/* Returns where the mapping that contains an address begins, or UINT64_MAX if there is none. */
uint64_t process_mapping_start(int tid, uint64_t address);
/* Returns whether a userfaultfd handles page faults in any of the process's memory. */
bool process_uses_userfaultfd(int pid);
/* Returns whether a process outside `pids` (int) maps code from a file with this inode number. */
bool others_run_file(uint64_t inode, const GArray *pids);
