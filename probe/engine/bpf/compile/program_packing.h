/*
 * Packs probes into programs. Removing a tracefs event is slow, and removing one of its sites is
 * not. So many addresses share one event and its program, which looks up the address that was hit.
 */
#pragma once

#include "emit_probe.h"
#include "emit_scope.h"

enum { PREEMPTIBLE_SLOTS = 128 };

/* An attach point is one address and the probes there. */
struct attach_point {
    const struct probe *first; /* All its probes have the same address and kind. */
    /* The probes are numbered from this, in the order in which they run. */
    unsigned first_number;
    unsigned block; /* The index of its code in the program's `blocks`. */
    /* unsigned: the group of each probe. The attach point owns the array. */
    GArray *groups;
};

struct program {
    const struct probe *first; /* All the program's probes are of this one's kind. */
    enum reach reach;
    /* struct attach_point. A linked program loses those that are withdrawn. */
    GArray *points;
    GPtrArray *blocks; /* struct assembly. Attach points with the same code share a block. */
    bool needs_function, needs_time;
    unsigned lines, steps;
    GHashTable *block_numbers, *keys;
};

enum reach probe_reach(const struct probe *probe);
/* Returns the fraction of the largest possible program that the probe would use. */
double probe_size_fraction(struct host *host, const struct probe *probe);
/*
 * Sorts the struct probes, after which a probe's index is its number. The result owns its struct
 * programs.
 */
GPtrArray *programs_of_probes(struct host *host, GPtrArray *probes, GError **error);
/* Enters the program's attach points in MAP_DISPATCH, if it has to look them up. */
bool program_fill_dispatch(struct host *host, const struct program *program, unsigned number,
                           int map);
