/*
 * The names of generated code, from the file /tmp/perf-PID.map that a JIT compiler may write.
 * Each line is "START SIZE NAME". The path and the id are as that process sees them.
 */
#pragma once

#include "../hits/tasks.h"

struct generated_code {
    const char *name, *map; /* Both are interned. `map` is the file's path. */
};

struct perf_maps;

/* The processes (int), if any, are examined now, since they may end before a lookup. */
struct perf_maps *perf_maps_new(const GArray *pids);
void perf_maps_free(struct perf_maps *maps);
/* Finds the code at the address at that time. Returns false if it is unknown or ambiguous. */
bool perf_maps_find(struct perf_maps *maps, const struct task *task, uint64_t address,
                    uint64_t time, struct generated_code *code);
