/* The state of a BPF engine, and the operations that have files of their own. */
#pragma once

#include "compile/program_packing.h"
#include "kernel/bpf_links.h"
#include "runtime/span_sweeper.h"
#include "runtime/watchpoints.h"

struct loaded_program {
    struct program *program;
    unsigned number;      /* as in a struct dispatch_key */
    unsigned point_count; /* How many of the program's attach points it is attached to. */
    bool has_copies;      /* The program is loaded several times. */
    int descriptor;
    struct shared_link *link; /* NULL if the program is attached to tracefs probes. */
    /* The link is closed, but some of its attach points are to be restored. */
    bool is_withdrawn;
};

struct bpf_engine {
    struct engine engine;
    struct bpf_engine_options options;
    struct engine *tracefs_engine;
    struct host host;
    struct arena *arena;
    /* A sentence on the first value that a plan had to omit, and tracefs could record; or NULL. */
    const char *limitation;
    GPtrArray *probes; /* struct probe. After attach(), the index is the probe's number. */
    /* The kind of span of each probe that saves a call's entry, keyed by its place and code. */
    GHashTable *saves;
    unsigned opening_bytes;         /* The size of the largest record that opens a span. */
    unsigned span_kinds;            /* How many kinds of span have been numbered. */
    struct existing_events *events; /* The tracepoints that specs name; or NULL. */

    /* These exist from attach() until detach(). */
    const struct attachment *attachment;
    struct maps maps;
    struct span_sweeper sweeper;
    uint64_t stop_time;
    GArray *programs; /* struct loaded_program */
    GArray *links;    /* int: the descriptors of the task tracker's links. */
    GArray *timers;   /* int: the descriptors of the CPU clock's perf events. */
    struct ring_reader *ring_reader;
    struct fprobe_fallback *fprobe_fallback; /* or NULL */
    struct watchpoints *watchpoints;         /* or NULL */
    struct diagnostics *diagnostics;
};

static inline struct bpf_engine *bpf_engine_of(const struct engine *engine)
{
    return (struct bpf_engine *)engine;
}

static inline void bpf_keep_probe(struct bpf_engine *own, struct probe probe)
{
    struct site site = {
        .target = probe.target, .address = probe.address, .is_return = probe.is_return};

    probe.trap = probe_is_in_code(&probe) ? load_of_watched_site(&site, &probe.watch)
                                          : load_of_function_hook();
    if (probe.sampler == SAMPLER_WATCHPOINT)
        probe.trap = load_of_watchpoint();
    g_ptr_array_add(own->probes, arena_copy(own->arena, &probe, sizeof(probe)));
}

/* These are in bpf_sites.c. */
bool bpf_can_capture(const struct capabilities *capabilities, const struct site *site,
                     const struct capture *capture, GError **error);
bool bpf_add_site(struct engine *engine, const struct site *site, const struct watch *watch,
                  GError **error);
void bpf_add_event(struct engine *engine, const struct existing_event *event,
                   const struct watch *watch);
bool bpf_add_return_addresses(struct engine *engine, const struct watch *watch, GError **error);

/* These are in bpf_tracepoints.c. */

/* Chooses where the site's probe attaches, and adapts its shapes and its request to that. */
void bpf_prepare_tracepoint(struct bpf_engine *own, const struct site *site, struct probe *probe,
                            GPtrArray *shapes, struct lowering_request *request);
/* Moves a copy of a tracepoint's probe to the place where its saved values are read. */
void bpf_place_save(struct bpf_engine *own, struct probe *save);
/* Keeps a system call's probe, and any others that it needs. */
void bpf_add_system_call(struct bpf_engine *own, struct probe probe);
/* Returns the kind of span for one more probe that saves a system call's entry with this code. */
unsigned bpf_kind_of_system_call(struct bpf_engine *own, uint64_t address, const char *digest);

/* These are in bpf_inside.c. They do nothing without --inside. */
bool bpf_prepare_inside(struct bpf_engine *own, struct scope *scope, GError **error);
void bpf_report_inside(struct bpf_engine *own, const struct hit_sink *sink);

/* These are in bpf_waits.c. The first does nothing without a wait_plan. */
bool bpf_start_waits(struct bpf_engine *own, GError **error);
void bpf_stop_samplers(struct bpf_engine *own);

/* This is in program_size.c. */
double bpf_size_fraction(const struct capabilities *capabilities, const struct site *site);

/* These are in bpf_overhead.c. */
void bpf_measure(struct engine *engine, struct load_reading *reading);
bool bpf_withdraw(struct engine *engine, const bool *is_off);
bool bpf_restore(struct engine *engine, const bool *is_off, const struct attachment *attachment,
                 GError **error);
