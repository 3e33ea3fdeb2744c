/*
 * An engine places the probes of a plan and delivers their hits. It does not interpret the hits:
 * the recorder builds call trees, unwinds stacks and names tasks.
 *
 * The order of use is: plan, add, place, attach, drain until stopped, finish, detach.
 */
#pragma once

#include "base/hit_counts.h"
#include "engine/captured_data.h"
#include "engine/event_set.h"
#include "engine/existing_events.h"
#include "engine/function_set.h"
#include "engine/loads.h"
#include "kernel/sampler.h"
#include "resolve/inside_plan.h"
#include "resolve/object_probes.h"
#include "resolve/span_ends.h"
#include "resolve/wait_plan.h"
#include "tracefs/undo.h"

/* How to record the hits of one site or existing event. */
struct watch {
    const char *name;  /* It is used in messages. */
    const void *owner; /* It is passed back with each hit. */
    enum stack_mode stack_mode;
    unsigned stack_bytes;
    bool is_everywhere; /* A kernel event is recorded in every task, whatever the scope. */
    /* The hits only support other events, so their losses are not counted. */
    bool is_hidden;
    /*
     * The site is one of very many. Unless the engine marks failed reads, none of its captures may
     * be behind a pointer.
     */
    bool is_one_of_many;
    unsigned group; /* The sites of a group are measured together, and removed together. */
    /* The group shares no kernel object with others, so it can be removed alone. */
    bool is_apart;
    const char *filter; /* An existing event's filter, as kernel_filter.h prints it; or NULL. */

    /* Only the BPF engine uses the remaining members. */
    const struct function_set *functions; /* The functions that the site stands for; or NULL. */
    /*
     * The end of a span that the site is; or NULL. Opening sites must be added first. Their hits
     * are delivered only with a closing hit, or as still open.
     */
    const struct span_end *span;
    /* Hits count only during the calls that this plan follows; or NULL. */
    const struct inside_plan *inside;
    bool marks_outside;           /* The other hits are delivered too, with `is_outside` set. */
    const struct call_edge *edge; /* The site is this edge of that plan; or NULL. */
    /* The edge has a hit whenever it opens or closes a call. Otherwise it has none. */
    bool reports_edge;
    const struct wait_probe *wait;     /* The site is this one's; or NULL. */
    const struct object_probe *object; /* The site is this one's; or NULL. */
    bool includes_kernels_work;        /* as in a struct subscription */
    /* An event may have a test and shapes if can_compute_on() allows it. */
    const struct expr *test;
    /* const struct shape: extra fields, which follow the event's own. */
    const GPtrArray *shapes;
    /*
     * If `is_tallied` is set, the engine may count the hits instead of delivering them. The last
     * fields are then the keys, followed by the amount if there is one.
     */
    bool is_tallied, has_amount;
    unsigned key_count;
};

/* The cost of one hit of a site, before any handler runs. */
struct load load_of_watched_site(const struct site *site, const struct watch *watch);

/* A hit is valid only during the call that delivers it. */
struct hit {
    const void *owner;
    const struct sample *sample; /* The time, CPU, task and stack. */
    bool is_outside;             /* See `marks_outside` in struct watch. */
    /* What a patched site's hit took from its thread. It is 0 for a hit from the kernel. */
    uint64_t stub_nanoseconds;
    struct datum *fields; /* One for each capture or field. The sink may change them. */
    unsigned field_count;
    const struct hit *opening; /* The hit that opened the span that this one closes; or NULL. */
};

/*
 * A summary of the hits that have the same keys and, if they have an amount, the same bucket.
 * String keys may be truncated.
 */
struct tally {
    const void *owner;
    struct datum *keys;
    unsigned key_count;
    uint64_t count;
    bool has_amount, is_signed;
    __int128 sum;
    uint64_t least, most;
};

/* Receives what an engine delivers. `note`, `broken` and `lost` are as in struct sample_sink. */
struct hit_sink {
    void (*hit)(void *state, const struct hit *hit);
    void (*note)(void *state, const struct task_note *note);
    void (*broken)(void *state, enum stream stream);
    void (*lost)(void *state, enum stream stream, uint64_t count);
    void (*tally)(void *state, const struct tally *tally);
    /* Hits that were lost because the table was full. */
    void (*untallied)(void *state, uint64_t count);
    /* At the end, the opening hit of each span that is to be listed, with its age. */
    void (*still_open)(void *state, const struct hit *opening, uint64_t age);
    /* An engine that evaluates conditions or pairs calls reports its counts at the end. */
    void (*counted)(void *state, const void *owner, const struct hit_counts *counts);
    void *state;
};

#define SLIDE_UNKNOWN UINT64_MAX

/*
 * Queries that need the running kernel's symbols. Those are slow to read, so an engine asks only
 * when it has to.
 */
struct kernel_names {
    /* Returns the KASLR offset, or SLIDE_UNKNOWN. */
    uint64_t (*slide)(void *state);
    /* Returns "name" or "name+0x1c", for the caller to free; or NULL. */
    char *(*symbol)(void *state, uint64_t address);
    void *state;
};

struct attachment {
    struct sampler_options scope;
    const char *comm; /* Only tasks with this name are recorded; or NULL. */
    /*
     * Until its exec, a command's process is a fork of cprobe with this name. Its hits do not count
     * yet.
     */
    struct {
        int pid; /* or 0 */
        const char *comm;
    } waiting_command;
    bool names_user_code; /* Stacks or fields need the tasks' mappings. */
    /* The journal of changes to tracefs, which the caller reverts after stop(); or NULL. */
    struct undo *undo;
    struct kernel_names kernel;
    struct diagnostics *diagnostics; /* The engine adds to these until finish(). */
};

/* How an engine that patches code has placed its sites. */
struct site_placement {
    unsigned patched, trapped, unplaced;
    /* A flag for each group, which is set if the engine cannot place all of the group's sites. */
    bool *is_left_out;
    const char *why_left_out;  /* a sentence */
    bool lacks_pointed_values; /* for the same reason */
};

struct engine;

struct engine_operations {
    /*
     * Tests any kernel feature that the plan relies on and the engine has only assumed. Returns
     * true if the plan must be made again.
     */
    bool (*reconsider)(struct engine *engine, const struct plan *plan);
    /*
     * Returns why the other engine should run the plans so far, or NULL if it would not help.
     * `cause` is the error with which planning failed, or NULL.
     */
    const char *(*why_unsuitable)(const struct engine *engine, const GError *cause);
    /* Whether add_event() can take a watch with a `test` and `shapes` for this event. */
    bool (*can_compute_on)(const struct engine *engine, const struct existing_event *event,
                           enum stack_mode stack_mode);
    /* Groups the plan's sites into events, and takes ownership of the plan. */
    struct event_set *(*group)(const struct engine *engine, struct plan *plan, GError **error);

    /*
     * A capture with no expression is delivered as unread. So is one from the entry, unless the
     * engine pairs calls.
     */
    bool (*add_site)(struct engine *engine, const struct site *site, const struct watch *watch,
                     GError **error);
    /*
     * The event must outlive the run. If it is added twice, the later watch replaces the earlier.
     */
    void (*add_event)(struct engine *engine, const struct existing_event *event,
                      const struct watch *watch);
    /*
     * Probes the entry of each function that has a uretprobe so far, since that will replace the
     * return address. The two fields are the return address and the stack pointer.
     */
    bool (*add_return_addresses)(struct engine *engine, const struct watch *watch, GError **error);

    /* It follows the last add_site(). It is NULL if every site becomes a probe of the kernel's. */
    bool (*place)(struct engine *engine, struct site_placement *placement, GError **error);

    bool (*attach)(struct engine *engine, const struct attachment *attachment, GError **error);
    /* The descriptor becomes readable when drain() should be called early. */
    int (*descriptor)(const struct engine *engine);
    /* Delivers hits in time order, up to the point where no earlier hit can still arrive. */
    void (*drain)(struct engine *engine, const struct hit_sink *sink);
    /* Delivers the tallies so far, and resets them. It is NULL if the engine keeps none. */
    void (*collect)(struct engine *engine, const struct hit_sink *sink);

    /*
     * These three never run concurrently, and the first two may run on any thread. `is_off` has a
     * flag for each group. The kernel removes only whole events, so withdraw() may also remove
     * sites of other groups. It returns whether it did, and restore() then puts those back.
     */
    void (*measure)(struct engine *engine, struct load_reading *reading);
    bool (*withdraw)(struct engine *engine, const bool *is_off);
    bool (*restore)(struct engine *engine, const bool *is_off, const struct attachment *attachment,
                    GError **error);

    /* Stops the probes, and may run on any thread. Returns how many hits the kernel missed. */
    uint64_t (*stop)(struct engine *engine);
    /* Delivers the remaining hits and losses. */
    void (*finish)(struct engine *engine, const struct hit_sink *sink);
    /* It must follow attach(), even if that failed. */
    void (*detach)(struct engine *engine);
    void (*free)(struct engine *engine);
};

/* An engine embeds this at the start of its own state. */
typedef struct engine {
    struct capabilities capabilities;
    const char *name;
    /* What the engine does badly on this kernel, completing "it ..."; or NULL. */
    const char *shortfall;
    /* What it has attached in place of kprobes or uprobes, such as "a kprobe session"; or NULL. */
    const char *mechanism;
    /*
     * A plan makes the engine dereference a user pointer in a way that can block on a page fault
     * indefinitely.
     */
    bool may_wait_for_pages;
    const struct engine_operations *operations;
} Engine;

void engine_free(struct engine *engine);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Engine, engine_free)

/* Plans a spec with this engine's capabilities, ignoring those in the request. */
struct event_set *engine_plan(struct engine *engine, struct targets *targets,
                              struct plan_request request, GError **error);
