/*
 * From probes to programs. Taking away one of tracefs's events is slow, and one of its sites is
 * not. So many addresses share an event and its program, which looks up where it is.
 */
#pragma once

#include "emit_probe.h"
#include "emit_scope.h"

enum { SLEEPERS_SLOTS = 128 };

/* The probes at one address. */
struct hook {
    const struct probe *first; /* any of them says where and how */
    unsigned first_number;     /* they are numbered from this, in the order in which they run */
    unsigned block;            /* of its program's code */
    GArray *groups;            /* unsigned: that of each probe; owned */
};

struct program {
    const struct probe *first; /* it says what kind they all are */
    enum reach reach;
    GArray *hooks;     /* struct hook; a link's loses those that come off */
    GPtrArray *blocks; /* struct assembly; hooks with the same code share one */
    bool needs_function, needs_time;
    unsigned lines, steps;
    GHashTable *block_numbers, *keys;
};

enum reach probe_reach(const struct probe *probe);
/* How much of the largest program it would take, where 1 is all of it. */
double probe_room_taken(struct host *host, const struct probe *probe);
/* It reorders the struct probes, whose index is then their number. The array owns the struct
 * programs. */
GPtrArray *programs_of_probes(struct host *host, GPtrArray *probes, GError **error);
/* Enters its hooks in MAP_DISPATCH, if it looks there. */
bool program_fill_dispatch(struct host *host, const struct program *program, unsigned number,
                           int map);
