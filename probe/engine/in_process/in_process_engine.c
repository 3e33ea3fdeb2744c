/* Implements the operations of engine.h with patches, and merges their hits with the uprobes'. */
#include "engine/in_process_engine.h"

#include "base/units.h"
#include "engine/bpf_engine.h"
#include "kernel/descriptors.h"
#include "placement.h"
#include "supervisor.h"

#include <poll.h>
#include <sys/timerfd.h>

/* A thread can be delayed between reading the clock and finishing its record. */
enum { USUAL_DELAY_NANOSECONDS = 100000000, SHORT_DELAY_NANOSECONDS = 200000 };
/* The stub makes no system call, so cprobe has to look for its records. */
enum { IDLE_POLL_NANOSECONDS = 4000000, BUSY_POLL_NANOSECONDS = 200000 };
enum { USUAL_RING_BYTES = 4 << 20, RINGS_IN_BUDGET = 6 };

struct in_process_engine {
    struct engine engine;
    struct engine *bpf; /* or NULL */
    const char *why_no_uprobes;
    struct arena *arena;
    GArray *sites;    /* struct engine_site */
    GPtrArray *files; /* struct patched_file; NULL until the sites are placed */

    /* These exist from attach() until detach(). */
    const struct attachment *attachment;
    struct supervisor supervisor;
    struct stub_decoder *decoder;
    struct ring_merger *merger;
    int timer;
    bool is_stopping, has_lost_supervisor;
    unsigned unpatched_processes;
    const struct hit_sink *sink; /* It is set during a delivery. */
};

static struct in_process_engine *own_of(const struct engine *engine)
{
    return (struct in_process_engine *)engine;
}

static bool can_capture(const struct capabilities *capabilities, const struct site *site,
                        const struct capture *capture, GError **error)
{
    const struct in_process_engine *own = own_of((const struct engine *)capabilities);

    if (own->bpf)
        return own->bpf->capabilities.can_capture(&own->bpf->capabilities, site, capture, error);
    return !raw_needs_of_capture(site, capture).kernel ||
           FAIL_WITH_HINT(error, ERROR_UNAVAILABLE, own->why_no_uprobes, "needs a uprobe");
}

static double size_fraction(const struct capabilities *capabilities, const struct site *site)
{
    const struct engine *bpf = own_of((const struct engine *)capabilities)->bpf;
    return bpf ? bpf->capabilities.size_fraction(&bpf->capabilities, site) : 0;
}

static bool reconsider(struct engine *engine, const struct plan *plan)
{
    return false;
}

static const char *why_unsuitable(const struct engine *engine, const GError *cause)
{
    return NULL;
}

static bool can_compute_on(const struct engine *engine, const struct existing_event *event,
                           enum stack_mode stack_mode)
{
    return false;
}

static bool add_site(struct engine *engine, const struct site *site, const struct watch *watch,
                     GError **error)
{
    struct in_process_engine *own = own_of(engine);
    struct engine_site added = {.site = *site, .watch = *watch};

    if (!target_is_program(site->target) && !own->bpf)
        return FAIL(error, ERROR_FAILED, "Cannot probe the kernel. %s", own->why_no_uprobes);
    added.layout = raw_layout_new(own->arena, site, watch);
    g_array_ref(site->captures);
    g_array_append_val(own->sites, added);
    return true;
}

static void add_event(struct engine *engine, const struct existing_event *event,
                      const struct watch *watch)
{
    struct engine *bpf = own_of(engine)->bpf;
    bpf->operations->add_event(bpf, event, watch);
}

static bool add_return_addresses(struct engine *engine, const struct watch *watch, GError **error)
{
    struct engine *bpf = own_of(engine)->bpf;
    return !bpf || bpf->operations->add_return_addresses(bpf, watch, error);
}

static bool place(struct engine *engine, struct site_placement *placement, GError **error)
{
    struct in_process_engine *own = own_of(engine);

    own->files = sites_patch(own->sites, own->bpf ? WITH_UPROBES : WITHOUT_UPROBES);
    placement->why_left_out = own->why_no_uprobes;
    FOR_EACH (struct engine_site, site, own->sites) {
        placement->patched += site->is_patched;
        placement->lacks_pointed_values |= site->is_patched && site->layout.unmet.pointers;
        if (site->is_patched)
            continue;
        placement->unplaced += !own->bpf;
        if (!own->bpf)
            placement->is_left_out[site->watch.group] = true;
        else if (site_add_as_uprobe(own->bpf, site, error))
            placement->trapped++;
        else
            return false;
    }
    return true;
}

static bool describe_rings(const struct in_process_engine *own, struct supervision *supervision,
                           GError **error)
{
    const struct sampler_options *scope = &own->attachment->scope;
    struct buffer_size size = {.chosen = scope->ring_size.chosen, .usual = USUAL_RING_BYTES};
    size_t bytes = memory_budget_fit_buffers(scope->budget, size, RINGS_IN_BUDGET, error);

    supervision->sizes = (struct ring_sizes){.first = (size_t)1 << g_bit_storage(bytes - !!bytes),
                                             .largest_record = sizeof(struct stub_record)};
    FOR_EACH (struct engine_site, site, own->sites) {
        const struct recipe *recipe = &site->layout.recipe;
        if (!site->is_patched)
            continue;
        supervision->sizes.largest_record =
            MAX(supervision->sizes.largest_record, recipe->bytes + recipe->stack_bytes);
        supervision->wants_stacks |= recipe->stack_bytes > 0;
    }
    return bytes;
}

static void poll_again(const struct in_process_engine *own, long nanoseconds)
{
    timerfd_settime(own->timer, 0, &(struct itimerspec){.it_value = {.tv_nsec = nanoseconds}},
                    NULL);
}

static bool attach(struct engine *engine, const struct attachment *attachment, GError **error)
{
    struct in_process_engine *own = own_of(engine);
    struct supervision supervision = {.command = attachment->waiting_command.pid,
                                      .files = own->files,
                                      .wants_notes = !own->bpf,
                                      .wants_mappings = !own->bpf && attachment->names_user_code};

    own->attachment = attachment;
    if (!describe_rings(own, &supervision, error))
        return false;
    vdso_layout_find(&supervision.vdso);
    own->decoder = stub_decoder_new(own->sites);
    own->merger = ring_merger_new(supervision.sizes, stub_decoder_sink(own->decoder, &own->sink));
    own->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    poll_again(own, BUSY_POLL_NANOSECONDS);
    return (!own->files->len || supervisor_start(&own->supervisor, supervision, error)) &&
           (!own->bpf || own->bpf->operations->attach(own->bpf, attachment, error));
}

static int descriptor(const struct engine *engine)
{
    return own_of(engine)->timer;
}

static void warn_of_unpatched_process(struct in_process_engine *own, const struct task_note *note)
{
    enum { MOST_WARNINGS = 8 };

    if (++own->unpatched_processes <= MOST_WARNINGS)
        diagnostics_warn(own->attachment->diagnostics, WARNING_MISSED_HITS, note->text,
                         "process %d was not patched, so any events of it are missing.", note->pid);
    if (own->unpatched_processes == MOST_WARNINGS + 1)
        diagnostics_warn(own->attachment->diagnostics, WARNING_MISSED_HITS, NULL,
                         "there were more such failures to patch.");
}

static void take_areas(struct in_process_engine *own)
{
    struct pollfd socket = {.fd = own->supervisor.socket, .events = POLLIN};

    while (own->supervisor.reports && !own->has_lost_supervisor && poll(&socket, 1, 0) > 0) {
        int area = descriptor_receive(socket.fd);

        own->has_lost_supervisor = area < 0;
        if (area >= 0 && !ring_merger_add_area(own->merger, area))
            diagnostics_warn(own->attachment->diagnostics, WARNING_MISSED_HITS, NULL,
                             "a program's buffers could not be mapped, so its events are missing.");
        if (area < 0 && !__atomic_load_n(&own->is_stopping, __ATOMIC_SEQ_CST))
            diagnostics_warn(own->attachment->diagnostics, WARNING_MISSED_HITS, NULL,
                             "the process probe-patcher has ended, so later events are missing.");
    }
    if (own->has_lost_supervisor)
        ring_merger_stop(own->merger);
}

/* Delivers the stubs' hits and the supervisor's reports. */
static void deliver_until(struct in_process_engine *own, uint64_t time)
{
    struct report_queue *queue = own->supervisor.reports;
    const struct hit_sink *sink = own->sink;

    for (const struct report *report;
         queue && (report = report_queue_peek(queue)) && report->note.time <= time;
         report_queue_drop(queue)) {
        ring_merger_deliver_until(own->merger, report->note.time);
        if (report->kind == REPORT_NOTE)
            sink->note(sink->state, &report->note);
        else if (report->kind == REPORT_CODE)
            stub_decoder_note_code(own->decoder, &report->note);
        else
            warn_of_unpatched_process(own, &report->note);
    }
    if (queue && queue->lost && !report_queue_peek(queue)) {
        sink->broken(sink->state, STREAM_NOTES);
        sink->lost(sink->state, STREAM_NOTES,
                   __atomic_exchange_n(&queue->lost, 0, __ATOMIC_RELAXED));
    }
    ring_merger_deliver_until(own->merger, time);
}

static void pass_hit(void *state, const struct hit *hit)
{
    struct in_process_engine *own = state;

    deliver_until(own, hit->sample->time);
    own->sink->hit(own->sink->state, hit);
}

static void pass_note(void *state, const struct task_note *note)
{
    struct in_process_engine *own = state;

    deliver_until(own, note->time);
    own->sink->note(own->sink->state, note);
}

static void pass_gap(void *state, enum stream stream)
{
    const struct hit_sink *sink = ((struct in_process_engine *)state)->sink;
    sink->broken(sink->state, stream);
}

static void pass_loss(void *state, enum stream stream, uint64_t count)
{
    const struct hit_sink *sink = ((struct in_process_engine *)state)->sink;
    sink->lost(sink->state, stream, count);
}

/* The recorder applies the conditions and pairs the calls, so it has these counts already. */
static void drop_counts(void *state, const void *owner, const struct hit_counts *counts)
{
}

static struct hit_sink merging_sink(struct in_process_engine *own)
{
    return (struct hit_sink){.hit = pass_hit,
                             .note = pass_note,
                             .broken = pass_gap,
                             .lost = pass_loss,
                             .counted = drop_counts,
                             .state = own};
}

static void drain(struct engine *engine, const struct hit_sink *sink)
{
    struct in_process_engine *own = own_of(engine);
    struct hit_sink merging = merging_sink(own);
    uint64_t now = monotonic_nanoseconds();

    own->sink = sink;
    take_areas(own);
    bool is_busy = ring_merger_look(own->merger) || (own->bpf && bpf_engine_is_filling(own->bpf));
    uint64_t limit = now - (is_busy ? SHORT_DELAY_NANOSECONDS : USUAL_DELAY_NANOSECONDS);

    poll_again(own, is_busy ? BUSY_POLL_NANOSECONDS : IDLE_POLL_NANOSECONDS);
    deliver_until(own, own->bpf ? bpf_engine_drain_until(own->bpf, limit, &merging) : limit);
    ring_merger_end_round(own->merger);
}

static void measure(struct engine *engine, struct load_reading *reading)
{
    struct in_process_engine *own = own_of(engine);

    FOR_EACH (struct engine_site, site, own->sites) {
        uint64_t hits = __atomic_load_n(&site->hits, __ATOMIC_RELAXED);
        reading->groups[site->watch.group].nanoseconds +=
            (double)((hits - site->measured_hits) * stub_decoder_hit_nanoseconds(own->decoder));
        site->measured_hits = hits;
    }
    if (own->bpf)
        own->bpf->operations->measure(own->bpf, reading);
}

static uint64_t stop(struct engine *engine)
{
    struct in_process_engine *own = own_of(engine);

    __atomic_store_n(&own->is_stopping, true, __ATOMIC_SEQ_CST);
    supervisor_stop(&own->supervisor);
    return own->bpf ? own->bpf->operations->stop(own->bpf) : 0;
}

static void finish(struct engine *engine, const struct hit_sink *sink)
{
    struct in_process_engine *own = own_of(engine);
    struct hit_sink merging = merging_sink(own);

    own->sink = sink;
    take_areas(own);
    ring_merger_look(own->merger);
    if (own->bpf)
        own->bpf->operations->finish(own->bpf, &merging);
    deliver_until(own, UINT64_MAX);
    ring_merger_end_round(own->merger);
    uint64_t hits = ring_merger_hits_without_slot(own->merger);
    if (hits)
        diagnostics_warn(own->attachment->diagnostics, WARNING_MISSED_HITS,
                         "A larger buffer would not help, but --engine bpf would.",
                         "%" PRIu64 " of the lost events were in threads that had no buffer.",
                         hits);
}

static void detach(struct engine *engine)
{
    struct in_process_engine *own = own_of(engine);

    supervisor_clear(&own->supervisor);
    g_clear_pointer(&own->merger, ring_merger_free);
    g_clear_pointer(&own->decoder, stub_decoder_free);
    close_descriptor(&own->timer);
    if (own->bpf)
        own->bpf->operations->detach(own->bpf);
}

static void free_engine(struct engine *engine)
{
    struct in_process_engine *own = own_of(engine);

    engine_free(own->bpf);
    g_clear_pointer(&own->files, g_ptr_array_unref);
    g_array_unref(own->sites);
    arena_free(own->arena);
    g_free(own);
}

/* A patch cannot come off while threads run, so the engine takes no overhead limit. */
static const struct engine_operations operations = {
    .reconsider = reconsider,
    .why_unsuitable = why_unsuitable,
    .can_compute_on = can_compute_on,
    .group = bpf_group,
    .add_site = add_site,
    .add_event = add_event,
    .add_return_addresses = add_return_addresses,
    .place = place,
    .attach = attach,
    .descriptor = descriptor,
    .drain = drain,
    .measure = measure,
    .stop = stop,
    .finish = finish,
    .detach = detach,
    .free = free_engine,
};

const char *in_process_why_unsupported(void)
{
    struct vdso_layout vdso;
    return stub_why_unsupported() ?: vdso_layout_find(&vdso) ? NULL : "It needs the kernel's vDSO.";
}

struct engine *in_process_engine_new(const struct in_process_options *options)
{
    struct in_process_engine *own = g_new(struct in_process_engine, 1);
    struct capabilities capabilities = {
        .can_capture = can_capture,
        .size_fraction = size_fraction,
        .most_captures = MOST_ARGUMENTS,
        .is_recording = true,
        .reads_aggregates = true,
        .runs_walks = options->bpf && options->bpf->capabilities.runs_walks,
        .marks_failed_reads = true,
        .why_no_programs = options->why_no_uprobes ?: "Leave out --engine in-process.",
    };

    *own = (struct in_process_engine){
        .engine = {.capabilities = capabilities, .name = "in-process", .operations = &operations},
        .bpf = options->bpf,
        .why_no_uprobes = options->why_no_uprobes,
        .arena = arena_new(),
        .sites = ARRAY_OF(struct engine_site),
        .timer = -1};
    g_array_set_clear_func(own->sites, site_clear);
    return &own->engine;
}
