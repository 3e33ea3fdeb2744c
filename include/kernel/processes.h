/* A process, as /proc shows it. */
#pragma once

#include "base/base.h"

/* The ids (int) of a process's threads; none if it is gone. */
GArray *threads_of(int pid);
/* The same for several processes (int), or with NULL for none. */
GArray *threads_of_all(const GArray *pids);
/* The live processes (int) that descend from those, and are not among them. */
GArray *descendants_of(const GArray *pids);
/* The status that wait() would give. False unless it has ended, and has not been waited for. */
bool zombie_status(int pid, int *status);
/* Once the first thread has exited, only the others show the process's memory in /proc. */
int live_thread_of(int pid);

/* Whether a thread is gone. For a process's id, whether all of its threads are. */
bool task_has_ended(int id);

struct mapped_code {
    uint64_t start, end, file_offset, inode;
    char *path; /* as the process sees it, with " (deleted)" if it is gone; or such as "[vdso]", or
                   "" */
};

/* Its executable mappings (struct mapped_code), whose paths the array owns. */
GArray *process_code(int pid);
/* A path that leads to the file that is mapped there while the process lives, for the caller to
 * free. */
char *process_file_link(int pid, uint64_t start, uint64_t end);
/* Whether the file is setuid or setgid, or has capabilities. */
bool program_gains_privileges(const char *path);
/* Whether some of its memory is supplied by a userfaultfd. */
bool process_uses_userfaultfd(int pid);
/* Whether any process but those (int) has code from a file with that inode number. */
bool others_run_file(uint64_t inode, const GArray *pids);
