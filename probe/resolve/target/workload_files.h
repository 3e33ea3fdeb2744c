/* Lists the files of the workload: the program that a recording traces, and its libraries. */
#pragma once

#include "targets_private.h"

struct workload_file {
    char *name; /* its path as the workload sees it */
    char *path; /* a path by which cprobe can open it */
    ino_t inode;
    bool is_program;
};

/*
 * Returns the struct workload_files, with the program first. The array is empty if there is no
 * workload. `targets` owns it.
 */
const GPtrArray *workload_files(struct targets *targets);
/* Returns the same for the programs that a launcher such as `env` or `timeout` will run. */
const GPtrArray *files_of_launched_programs(struct targets *targets);
/*
 * Returns the files that are loaded once `command` has run the program, or loaded the library, at
 * `path`. The caller frees the array.
 */
GPtrArray *files_loaded_with(const char *path, const char *command);
/*
 * Returns whether the file is glibc's dynamic loader. The loader has a small allocator for its own
 * startup, which never frees.
 */
bool file_is_loader(const char *path);
