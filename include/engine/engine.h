/*
 * An engine makes plans real, and delivers what their probes see. It knows nothing of what a hit
 * means: pairing calls, walking stacks and naming tasks are the recorder's.
 *
 * The order is: plan, add, attach, drain until stopped, finish, detach.
 */
#pragma once

#include "engine/datum.h"
#include "engine/event_set.h"
#include "engine/existing_events.h"
#include "engine/function_set.h"
#include "engine/hit_counts.h"
#include "engine/loads.h"
#include "kernel/sampler.h"
#include "tracefs/undo.h"

/* How the hits of one site or event are to be taken. */
struct watch {
    const char *name;  /* for messages */
    const void *owner; /* comes back with each hit */
    enum stack_mode stack_mode;
    unsigned stack_bytes;
    bool is_everywhere; /* a kernel event is taken in every task, whatever the scope */
    bool is_hidden;     /* it serves other events, so its losses are not counted */
    /* It is one of very many probes. With tracefs, none of its captures is behind a pointer. */
    bool is_one_of_many;
    unsigned group; /* of the sites whose cost is measured together, and that come off together */
    bool is_apart;  /* it shares nothing in the kernel with other groups, so they can come off alone
                     */
    const char *filter; /* of an existing event, as kernel_filter.h prints it; or NULL */

    /* The rest is only for an engine that runs programs. */
    const struct function_set *functions; /* that a site stands for; or NULL */
    /* A tracepoint may have these two: */
    const struct expr *test;
    const GPtrArray *shapes; /* const struct shape: more fields, after its own */
    /* If `is_tallied`, it may count the hits in place of delivering them: by the last fields, which
     * are the keys and then perhaps an amount. */
    bool is_tallied, has_amount;
    unsigned key_count;
};

/* The cost of one hit of a site, before any handler runs. */
struct load load_of_watched_site(const struct site *site, const struct watch *watch);

/* It is valid only during the call that delivers it. */
struct hit {
    const void *owner;
    const struct sample *sample; /* when, where, in which task, and with what stack */
    struct datum *fields;        /* one for each capture or field, which the sink may change */
    unsigned field_count;
};

/* Hits with the same keys, and if they have an amount, with about the same. Texts may be cut. */
struct tally {
    const void *owner;
    struct datum *keys;
    unsigned key_count;
    uint64_t count;
    bool has_amount, is_signed;
    __int128 sum;
    uint64_t least, most;
};

/* `note`, `broken` and `lost` are as in a struct sample_sink. */
struct hit_sink {
    void (*hit)(void *state, const struct hit *hit);
    void (*note)(void *state, const struct task_note *note);
    void (*broken)(void *state, enum stream stream);
    void (*lost)(void *state, enum stream stream, uint64_t count);
    void (*tally)(void *state, const struct tally *tally);
    void (*untallied)(void *state, uint64_t count); /* for want of room */
    /* At the end, from an engine that itself tests conditions and joins returns with entries. */
    void (*counted)(void *state, const void *owner, const struct hit_counts *counts);
    void *state;
};

#define SLIDE_UNKNOWN UINT64_MAX

/* What takes the running kernel's symbols to tell. They are slow to read, so it is asked as needed.
 */
struct kernel_names {
    /* Its addresses less its vmlinux's, or SLIDE_UNKNOWN. */
    uint64_t (*slide)(void *state);
    /* "name" or "name+0x1c", for the caller to free; or NULL. */
    char *(*symbol)(void *state, uint64_t address);
    void *state;
};

struct attachment {
    struct sampler_options scope;
    const char *comm; /* the only name of the tasks that count; or NULL */
    /* A command's process is a copy of cprobe, whose hits do not count, while it has this name. */
    struct {
        int pid; /* or 0 */
        const char *comm;
    } waiting_command;
    struct undo *undo; /* for changes to tracefs, which the caller reverts after stop() */
    struct kernel_names kernel;
    struct diagnostics *diagnostics; /* gains some until finish() */
};

struct engine;

struct engine_operations {
    /* Tries out what it has only assumed for this plan. True if the plan must be made again. */
    bool (*reconsider)(struct engine *engine, const struct plan *plan);
    /*
     * Returns why the other engine should run the plans so far, or NULL if it would not help.
     * `cause` is the error with which planning failed, or NULL.
     */
    const char *(*why_unsuitable)(const struct engine *engine, const GError *cause);
    /* Whether add_event() can take a watch with a `test` and `shapes` for this event. */
    bool (*can_compute_on)(const struct engine *engine, const struct existing_event *event,
                           enum stack_mode stack_mode);
    /* It takes the plan. */
    struct event_set *(*group)(const struct engine *engine, struct plan *plan, GError **error);

    /* Captures with nothing to read are unread, as are those from the entry without programs. */
    bool (*add_site)(struct engine *engine, const struct site *site, const struct watch *watch,
                     GError **error);
    /* The event must outlive the engine's run. Given twice, the later watch counts. */
    void (*add_event)(struct engine *engine, const struct existing_event *event,
                      const struct watch *watch);
    /*
     * Watches the entry of each function whose return address a uprobe so far will replace. The
     * two fields are that address and the stack pointer.
     */
    bool (*add_return_addresses)(struct engine *engine, const struct watch *watch, GError **error);

    bool (*attach)(struct engine *engine, const struct attachment *attachment, GError **error);
    /* Readable when drain() should not wait for its turn. */
    int (*descriptor)(const struct engine *engine);
    /* Delivers, in time order, what is old enough that nothing older will come. */
    void (*drain)(struct engine *engine, const struct hit_sink *sink);
    /* Delivers the tallies so far, and starts afresh. NULL if the engine keeps none. */
    void (*collect)(struct engine *engine, const struct hit_sink *sink);

    /*
     * No two of these three run at once, and the first two may run on any thread. `is_off` has
     * a flag for each group. The kernel removes only whole events, so withdraw() may take other
     * groups' sites off too. It returns whether it has, and restore() then puts those back.
     */
    void (*measure)(struct engine *engine, struct load_reading *reading);
    bool (*withdraw)(struct engine *engine, const bool *is_off);
    bool (*restore)(struct engine *engine, const bool *is_off, const struct attachment *attachment,
                    GError **error);

    /* From any thread: lets go of the probes. Returns how many hits the kernel could not take. */
    uint64_t (*stop)(struct engine *engine);
    /* Delivers all that is left, and the last losses. */
    void (*finish)(struct engine *engine, const struct hit_sink *sink);
    /* Follows attach(), whether that succeeded or not. */
    void (*detach)(struct engine *engine);
    void (*free)(struct engine *engine);
};

/* An engine embeds this at the start of its own state. */
typedef struct engine {
    struct capabilities capabilities;
    const char *name;
    /* What the engine does badly on this kernel, completing "it ..."; or NULL. */
    const char *shortfall;
    /* A plan has had to do without something that the tracefs engine can do, which this says. */
    const char *lack;
    /* A plan has it follow a program's pointer, which waits for the page however long that takes.
     */
    bool may_wait_for_pages;
    const struct engine_operations *operations;
} Engine;

void engine_free(struct engine *engine);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Engine, engine_free)

/* Plans a spec with this engine's capabilities, whatever the request's own are. */
struct event_set *engine_plan(struct engine *engine, struct targets *targets,
                              struct plan_request request, GError **error);
