#include "watchpoints.h"

#include "kernel/breakpoints.h"
#include "kernel/processes.h"
#include "present_addresses.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

/* A process that cprobe did not start must not stall for long, even if cprobe gets no CPU. */
enum { MOST_HOLD_MILLISECONDS = 50, MOST_HOLD_MILLISECONDS_OF_COMMAND = 2000 };

struct watchpoints {
    struct watchpoint_options options;
    struct watch_table *table;
    struct core_memory *core;
    GArray *descriptors[WATCH_SLOTS]; /* int */
    struct bpf_ring doorbell;
    int stop;
    GThread *thread;

    uint64_t ended, refused;
    GError *refusal; /* of the first of those */
    /* The objects whose thread did not wait for the arming, and those that changed before it. */
    uint64_t unheld, changed_early, longest_delay;
};

struct watchpoints *watchpoints_new(const struct watchpoint_options *options)
{
    struct watchpoints *watchpoints = g_new(struct watchpoints, 1);

    *watchpoints = (struct watchpoints){.options = *options,
                                        .table = &options->maps->control->watches,
                                        .stop = eventfd(0, EFD_CLOEXEC)};
    for (unsigned i = 0; i < WATCH_SLOTS; i++)
        watchpoints->descriptors[i] = ARRAY_OF(int);
    return watchpoints;
}

static struct present_memory memory_of(struct watchpoints *watchpoints, int pid)
{
    if (!pid && !watchpoints->core)
        watchpoints->core = core_memory_open();
    return (struct present_memory){.pid = pid, .core = watchpoints->core};
}

static uint64_t state_of(const struct watch_slot *slot)
{
    return __atomic_load_n(&slot->state, __ATOMIC_SEQ_CST);
}

static void free_slot(struct watchpoints *watchpoints, unsigned index)
{
    FOR_EACH (const int, descriptor, watchpoints->descriptors[index])
        close(*descriptor);
    g_array_set_size(watchpoints->descriptors[index], 0);
    __atomic_store_n(&watchpoints->table->slots[index].state, SLOT_FREE, __ATOMIC_SEQ_CST);
}

/* Returns whether the object had changed. After a trap, the slot has a newer value than this one.
 */
static bool refresh_value(struct watchpoints *watchpoints, struct watch_slot *slot)
{
    unsigned size = watchpoints->options.watched->size;
    uint8_t present[MOST_WATCHED_BYTES];

    if (!present_memory_read(memory_of(watchpoints, (int)slot->pid), slot->address, present,
                             size) ||
        __atomic_load_n(&slot->has_trapped, __ATOMIC_SEQ_CST))
        return false;
    bool has_changed = slot->has_value && memcmp(slot->value, present, size) != 0;

    memcpy(slot->value, present, size);
    slot->has_value = true;
    return has_changed;
}

/*
 * The value is read just before the watchpoint is set, for a trap that comes at once, and again
 * after it, for a write in between.
 */
static bool arm_slot(struct watchpoints *watchpoints, unsigned index, GError **error)
{
    const struct watched_object *watched = watchpoints->options.watched;
    struct watch_slot *slot = &watchpoints->table->slots[index];
    struct breakpoint_request request = {
        .program = watchpoints->options.program,
        .bytes = {.start = slot->address, .end = slot->address + watched->size},
        .pid = (int)slot->pid,
        .includes_reads = watched->includes_reads};
    bool has_changed = refresh_value(watchpoints, slot);
    uint64_t expected = SLOT_REQUESTED;

    if (!breakpoints_set(&request, watchpoints->descriptors[index], error)) {
        free_slot(watchpoints, index);
        return false;
    }
    has_changed |= refresh_value(watchpoints, slot);
    if (slot->time) {
        uint64_t delay = g_get_monotonic_time() * NANOSECONDS_PER_MICROSECOND - slot->time;
        bool is_held = __atomic_load_n(&slot->is_held, __ATOMIC_SEQ_CST);

        watchpoints->changed_early += has_changed;
        watchpoints->unheld += !is_held;
        watchpoints->longest_delay = MAX(watchpoints->longest_delay, is_held ? 0 : delay);
    }
    __atomic_compare_exchange_n(&slot->state, &expected, SLOT_ARMED, false, __ATOMIC_SEQ_CST,
                                __ATOMIC_SEQ_CST);
    return true;
}

/* An ended watch gives up its debug registers before a new one asks for them. */
static void answer_slots(struct watchpoints *watchpoints)
{
    struct watch_slot *slots = watchpoints->table->slots;
    bool is_requested[WATCH_SLOTS];

    for (unsigned i = 0; i < WATCH_SLOTS; i++)
        is_requested[i] = state_of(&slots[i]) == SLOT_REQUESTED;
    for (unsigned i = 0; i < WATCH_SLOTS; i++) {
        uint64_t state = state_of(&slots[i]);

        watchpoints->ended += state == SLOT_ENDED;
        if (state == SLOT_ENDED && !watchpoints->descriptors[i]->len) {
            watchpoints->unheld++;
            watchpoints->longest_delay =
                MAX(watchpoints->longest_delay,
                    g_get_monotonic_time() * NANOSECONDS_PER_MICROSECOND - slots[i].time);
        }
        if (state == SLOT_ENDED ||
            (state == SLOT_ARMED && slots[i].pid && task_has_ended((int)slots[i].pid))) {
            free_slot(watchpoints, i);
            is_requested[i] = false;
        }
    }
    for (unsigned i = 0; i < WATCH_SLOTS; i++) {
        if (is_requested[i] &&
            !arm_slot(watchpoints, i, watchpoints->refusal ? NULL : &watchpoints->refusal))
            watchpoints->refused++;
    }
}

static void *serve(void *data)
{
    enum { HIGHEST_PRIORITY = -20, POLL_MILLISECONDS = 100 };
    struct watchpoints *watchpoints = data;
    struct pollfd waits[] = {
        {.fd = watchpoints->stop, .events = POLLIN},
        {.fd = watchpoints->options.maps->descriptors[MAP_DOORBELL], .events = POLLIN}};

    setpriority(PRIO_PROCESS, gettid(), HIGHEST_PRIORITY);
    while (!waits[0].revents) {
        poll(waits, G_N_ELEMENTS(waits), POLL_MILLISECONDS);
        for (uint64_t position = *watchpoints->doorbell.tail;
             position != __atomic_load_n(watchpoints->doorbell.head, __ATOMIC_ACQUIRE) &&
             bpf_ring_read(&watchpoints->doorbell, &position).data;)
            bpf_ring_release(&watchpoints->doorbell, position);
        answer_slots(watchpoints);
    }
    return NULL;
}

static bool watch_existing(struct watchpoints *watchpoints, unsigned index, int pid, GError **error)
{
    const struct watched_object *watched = watchpoints->options.watched;
    struct watch_slot *slot = &watchpoints->table->slots[index];
    struct present_place place = {.memory = memory_of(watchpoints, pid),
                                  .host = watchpoints->options.host,
                                  .target = watched->target};

    if (pid && !present_bias(pid, watched->target, &place.bias, error))
        return false;
    if (!present_address(&place, watched->address, &slot->address) || slot->address < PAGE_BYTES)
        return FAIL(
            error, ERROR_FAILED,
            "'%s' has no address now: a pointer on the way to it is null or cannot be read.",
            watched->text);
    if (watched->holder)
        present_address(&place, watched->holder, &slot->holder);
    slot->pid = (int64_t)slot->address < 0 ? 0 : pid;
    slot->bias = place.bias;
    if (!slot->pid && (int64_t)slot->address >= 0)
        return FAIL(error, ERROR_FAILED, "'%s' is not in the kernel's memory.", watched->text);
    __atomic_store_n(&slot->state, SLOT_REQUESTED, __ATOMIC_SEQ_CST);
    watchpoints->table->chosen++;
    return arm_slot(watchpoints, index, error);
}

static bool watch_all_existing(struct watchpoints *watchpoints, GError **error)
{
    const GArray *pids = watchpoints->options.scope->pids;

    if (!target_is_program(watchpoints->options.watched->target))
        return watch_existing(watchpoints, 0, 0, error);
    if (pids->len > WATCH_SLOTS)
        return FAIL(error, ERROR_FAILED, "watch takes at most %d processes.", WATCH_SLOTS);
    for (unsigned i = 0; i < pids->len; i++) {
        if (!watch_existing(watchpoints, i, g_array_index(pids, int, i), error))
            return false;
    }
    return true;
}

bool watchpoints_start(struct watchpoints *watchpoints, GError **error)
{
    const struct watchpoint_options *options = &watchpoints->options;

    if (!options->host->support.is_modern)
        return FAIL(error, ERROR_FAILED, "watch needs Linux 6.0 or later.");
    if (watchpoints->stop < 0)
        return FAIL(error, ERROR_FAILED, "Cannot start watching: %s.", g_strerror(errno));
    if (!breakpoints_are_safe(error) ||
        !bpf_ring_map(&watchpoints->doorbell, options->maps->descriptors[MAP_DOORBELL],
                      sysconf(_SC_PAGESIZE), error) ||
        (options->watched->address && !watch_all_existing(watchpoints, error)))
        return false;
    watchpoints->table->most_hold_nanoseconds =
        (uint64_t)(options->scope->from_exec ? MOST_HOLD_MILLISECONDS_OF_COMMAND
                                             : MOST_HOLD_MILLISECONDS) *
        NANOSECONDS_PER_MILLISECOND;
    watchpoints->thread = g_thread_new("cprobe", serve, watchpoints);
    return true;
}

/* A slot that is never freed keeps the probes from choosing more objects. */
void watchpoints_stop(struct watchpoints *watchpoints)
{
    watchpoints->table->most_hold_nanoseconds = 0;
    eventfd_write(watchpoints->stop, 1);
    g_clear_pointer(&watchpoints->thread, g_thread_join);
    for (unsigned i = 0; i < WATCH_SLOTS; i++) {
        free_slot(watchpoints, i);
        watchpoints->table->slots[i].state = SLOT_CLAIMED;
    }
}

static const char *objects(uint64_t count)
{
    return count == 1 ? "object was" : "objects were";
}

void watchpoints_report(const struct watchpoints *watchpoints, struct diagnostics *diagnostics)
{
    const struct watch_table *table = watchpoints->table;
    const struct watched_object *watched = watchpoints->options.watched;
    const char *text = watched->text;

    if (table->crowded_out)
        diagnostics_warn(diagnostics, WARNING_MISSED_HITS,
                         "--if chooses objects, and --until ends their watches.",
                         "%" PRIu64 " %s not watched, because the %d debug registers were in use.",
                         table->crowded_out, objects(table->crowded_out), DEBUG_REGISTERS);
    if (watchpoints->refused)
        diagnostics_warn(diagnostics, WARNING_MISSED_HITS, watchpoints->refusal->message,
                         "%" PRIu64 " %s not watched.", watchpoints->refused,
                         objects(watchpoints->refused));
    if (table->unreadable)
        diagnostics_warn(diagnostics, WARNING_MISSED_HITS, NULL,
                         "'%s' had no address at %" PRIu64
                         " of the hits of --at: a pointer was null or unreadable.",
                         text, table->unreadable);
    if (watchpoints->unheld)
        diagnostics_warn(diagnostics, WARNING_MISSED_HITS, NULL,
                         "%" PRIu64 " %s unwatched for up to %" PRIu64 " us after being chosen, so "
                         "writes in that time are missing. The thread could not be held meanwhile.",
                         watchpoints->unheld, objects(watchpoints->unheld),
                         watchpoints->longest_delay / NANOSECONDS_PER_MICROSECOND);
    if (watchpoints->changed_early)
        diagnostics_warn(diagnostics, WARNING_MISSED_HITS, NULL,
                         "%" PRIu64
                         " %s changed before the watchpoint was set, by a write that is not shown.",
                         watchpoints->changed_early, objects(watchpoints->changed_early));
    if (watchpoints->ended && watched->address && (watched->holder || watched->is_in_module)) {
        g_autofree char *message =
            g_strdup_printf("the watch of '%s' ended early: the object was freed, its module was "
                            "unloaded, or --until was reached.",
                            text);
        diagnostics_add(diagnostics, (struct diagnostic){.severity = SEVERITY_NOTE,
                                                         .code = WARNING_MISSED_HITS,
                                                         .message = message});
    }
    if (!table->chosen && !table->unreadable)
        diagnostics_warn(diagnostics, WARNING_MISSED_HITS, NULL,
                         "'%s' was never watched, because no hit began its watch.", text);
}

void watchpoints_free(struct watchpoints *watchpoints)
{
    watchpoints_stop(watchpoints);
    for (unsigned i = 0; i < WATCH_SLOTS; i++)
        g_array_unref(watchpoints->descriptors[i]);
    bpf_ring_unmap(&watchpoints->doorbell);
    close_descriptor(&watchpoints->stop);
    g_clear_pointer(&watchpoints->core, core_memory_close);
    g_clear_error(&watchpoints->refusal);
    g_free(watchpoints);
}
