/* The program that a recording watches, and its libraries. */
#pragma once

#include "targets_private.h"

struct workload_file {
    char *name; /* its path as the workload sees it */
    char *path; /* one that leads to it from here */
    ino_t inode;
    bool is_program;
};

/* The struct workload_files, the program first; none if no workload is watched. The targets own the
 * array. */
const GPtrArray *workload_files(struct targets *targets);
/* Likewise, those of the programs that a command such as `env` or `timeout` is going to run. */
const GPtrArray *files_of_launched_programs(struct targets *targets);
/* The same once the command has run this program or loaded this library. The array is the caller's.
 */
GPtrArray *files_loaded_with(const char *path, const char *command);
/* Whether it is glibc's loader. That has a small allocator for its own start, which never frees. */
bool file_is_loader(const char *path);
