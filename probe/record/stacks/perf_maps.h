/*
 * The names of generated code, from the file /tmp/perf-PID.map that a JIT compiler may write.
 * Each line is "START SIZE NAME". The path and the id are as that process sees them.
 */
#pragma once

#include "../hits/tasks.h"

struct generated_code {
    const char *name, *map; /* both interned; `map` is the file's path */
};

struct perf_maps;

/* The processes (int), if any, are looked at now, since they may end before their code is met. */
struct perf_maps *perf_maps_new(const GArray *pids);
void perf_maps_free(struct perf_maps *maps);
/* What was at the address at that time. False if no line says, or if several may. */
bool perf_maps_find(struct perf_maps *maps, const struct task *task, uint64_t address,
                    uint64_t time, struct generated_code *code);
