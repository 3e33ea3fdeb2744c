/* The program that a recording watches, and its libraries. */
#pragma once

#include "targets_private.h"

struct workload_file {
    char *name; /* its path as the workload sees it */
    char *path; /* one that leads to it from here */
};

/* The struct workload_files, the program first; none if no workload is watched. The targets own the
 * array. */
const GPtrArray *workload_files(struct targets *targets);
/* The same for a program that the command may go on to run. The array is the caller's. */
GPtrArray *files_of_program(const char *path);
