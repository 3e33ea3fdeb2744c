#pragma once

#include "compile/program_packing.h"
#include "kernel/bpf_links.h"
#include "runtime/span_sweeper.h"

struct loaded_program {
    struct program *program;
    int descriptor;
    struct shared_link *link; /* NULL if it hangs on tracefs's probes */
    bool is_withdrawn;        /* its link is closed, but some of its hooks are to come back */
};

struct bpf_engine {
    struct engine engine;
    struct bpf_engine_options options;
    struct engine *tracefs_engine;
    struct host host;
    struct arena *arena;
    GPtrArray *probes; /* struct probe; once attached, by number */
    GHashTable *saves; /* the struct probes that save, by all that they do */

    /* From attach() to detach(). */
    const struct attachment *attachment;
    struct maps maps;
    struct span_sweeper sweeper;
    GArray *programs; /* struct loaded_program */
    GArray *links;    /* int: of the programs that follow the tasks */
    struct delivery *delivery;
    struct fprobe_hooks *fprobe_hooks; /* or NULL */
    struct diagnostics *diagnostics;
};

static inline struct bpf_engine *bpf_engine_of(const struct engine *engine)
{
    return (struct bpf_engine *)engine;
}

/* sites.c: the engine's operations of these names. */
bool bpf_can_capture(const struct capabilities *capabilities, const struct site *site,
                     const struct capture *capture, GError **error);
struct event_set *bpf_group(const struct engine *engine, struct plan *plan, GError **error);
bool bpf_add_site(struct engine *engine, const struct site *site, const struct watch *watch,
                  GError **error);
void bpf_add_event(struct engine *engine, const struct existing_event *event,
                   const struct watch *watch);
bool bpf_add_return_addresses(struct engine *engine, const struct watch *watch, GError **error);

/* room.c: likewise. */
double bpf_room_taken(const struct capabilities *capabilities, const struct site *site);

/* throttling.c: likewise. */
void bpf_measure(struct engine *engine, struct load_reading *reading);
bool bpf_withdraw(struct engine *engine, const bool *is_off);
bool bpf_restore(struct engine *engine, const bool *is_off, const struct attachment *attachment,
                 GError **error);
