#include "channel_reader.h"

#include "channel_overhead.h"
#include "decode.h"
#include "kernel/leases.h"

#include <errno.h>

struct reception {
    struct channels *channels;
    struct diagnostics *diagnostics;
    struct decoder *decoder;
    struct sampler *sampler;
    struct sampler_options scope;
    struct recent_processes recent;
    uint64_t delivered, lost;      /* samples since the last reading; atomic */
    double all_delivered, waiting; /* samples, as of the last reading */
    struct leases *leases;
    GAsyncQueue *written_files;  /* paths, from the thread that watches the leases */
    const struct hit_sink *sink; /* during a delivery */
};

static void withdraw_from_file(void *state, const char *path)
{
    struct reception *reception = state;
    FOR_EACH_POINTER (struct channel, channel, reception->channels->all) {
        if (g_strcmp0(channel->file, path) != 0)
            continue;
        __atomic_store_n(&channel->is_file_written, true, __ATOMIC_SEQ_CST);
        sampler_withdraw(reception->sampler, &channel->sampled);
    }
    FOR_EACH (struct guarded_link, guarded, reception->channels->links) {
        if (strcmp(guarded->file, path) == 0)
            shared_link_end(guarded->link);
    }
    g_async_queue_push(reception->written_files, (void *)path);
}

static void warn_of_written_files(struct reception *reception)
{
    for (const char *path; (path = g_async_queue_try_pop(reception->written_files));) {
        g_autofree char *real_path = realpath(path, NULL);
        diagnostics_warn(reception->diagnostics, WARNING_MISSED_HITS,
                         "Start cprobe again to trace the new file.",
                         "%s was opened for writing, so its probes were taken off.",
                         real_path ?: path);
    }
}

/* A file system without leases is passed over: nothing better can be done there. */
static void lease_file(struct reception *reception, const char *path)
{
    if (path && leases_take(reception->leases, path) == EAGAIN)
        diagnostics_warn(
            reception->diagnostics, WARNING_SIDE_EFFECT, NULL,
            "%s is open for writing. If it changes, its probes will break whatever runs it.", path);
}

static void lease_files(struct reception *reception)
{
    reception->leases = leases_new(withdraw_from_file, reception);
    FOR_EACH_POINTER (struct channel, channel, reception->channels->all)
        lease_file(reception, channel->file);
    FOR_EACH (struct guarded_link, guarded, reception->channels->links)
        lease_file(reception, guarded->file);
}

static uint64_t slide_for(const struct channels *channels, struct kernel_names kernel)
{
    FOR_EACH_POINTER (const struct layout, layout, channels->layouts) {
        if (layout_needs_slide(layout))
            return kernel.slide(kernel.state);
    }
    return SLIDE_UNKNOWN;
}

struct reception *reception_open(struct channels *channels, const struct attachment *attachment,
                                 GError **error)
{
    g_autoptr(GPtrArray) events = g_ptr_array_new();
    struct reception *reception = g_new(struct reception, 1);

    *reception = (struct reception){
        .channels = channels,
        .diagnostics = attachment->diagnostics,
        .scope = attachment->scope,
        .decoder = decoder_new(attachment->kernel, slide_for(channels, attachment->kernel)),
        .written_files = g_async_queue_new()};
    FOR_EACH_POINTER (struct channel, channel, channels->all)
        g_ptr_array_add(events, &channel->sampled);
    /* The leases come before the probes are live, and are watched once there is a sampler. */
    lease_files(reception);
    reception->sampler = sampler_open(&attachment->scope, events, error);
    if (!reception->sampler) {
        reception_close(reception);
        return NULL;
    }
    leases_watch(reception->leases);
    return reception;
}

void reception_close(struct reception *reception)
{
    leases_free(reception->leases);
    g_clear_pointer(&reception->sampler, sampler_free);
    g_async_queue_unref(reception->written_files);
    decoder_free(reception->decoder);
    g_free(reception);
}

int reception_descriptor(const struct reception *reception)
{
    return sampler_descriptor(reception->sampler);
}

/* NULL if the record has no known site's number. */
static const struct layout *layout_of(const struct reception *reception,
                                      const struct channel *channel, struct bytes record)
{
    const GPtrArray *layouts = reception->channels->layouts;
    unsigned offset = g_array_index(channel->format->fields, struct format_field, 0).offset;
    uint64_t number = bytes_number(record, offset, sizeof(uint32_t));
    return number < layouts->len ? layouts->pdata[number] : NULL;
}

static void take_sample(void *state, const struct sample *sample)
{
    struct reception *reception = state;
    struct decoder *decoder = reception->decoder;
    struct channel *channel = sample->event->owner;
    struct hit hit = {.owner = channel->owner, .sample = sample};

    __atomic_fetch_add(&channel->delivered, 1, __ATOMIC_RELAXED);
    __atomic_fetch_add(&reception->delivered, 1, __ATOMIC_RELAXED);
    recent_processes_note(&reception->recent, sample->pid);
    if (channel->existing || channel->kind == PROBE_FUNCTIONS) {
        decode_event(decoder, channel->format, sample->record);
    } else {
        const struct layout *layout = layout_of(reception, channel, sample->record);
        if (!layout)
            return;
        decode_site(decoder, layout, channel->format, sample->record);
        hit.owner = layout->owner;
    }
    hit.fields = (void *)decoder->data->data;
    hit.field_count = decoder->data->len;
    reception->sink->hit(reception->sink->state, &hit);
}

static void take_note(void *reception, const struct task_note *note)
{
    const struct hit_sink *sink = ((struct reception *)reception)->sink;
    sink->note(sink->state, note);
}

static void take_break(void *reception, enum stream stream)
{
    const struct hit_sink *sink = ((struct reception *)reception)->sink;
    sink->broken(sink->state, stream);
}

static void take_loss(void *state, enum stream stream, uint64_t count)
{
    struct reception *reception = state;

    if (stream == STREAM_SAMPLES)
        __atomic_fetch_add(&reception->lost, count, __ATOMIC_RELAXED);
    reception->sink->lost(reception->sink->state, stream, count);
}

static void take_started_cpu(void *reception, unsigned cpu)
{
    diagnostics_warn(((struct reception *)reception)->diagnostics, WARNING_MISSED_HITS, NULL,
                     "CPU %u came online. It is recorded from now on; its first moments were not.",
                     cpu);
}

static struct sample_sink sink_for(struct reception *reception, const struct hit_sink *sink)
{
    reception->sink = sink;
    return (struct sample_sink){.sample = take_sample,
                                .note = take_note,
                                .broken = take_break,
                                .lost = take_loss,
                                .cpu_started = take_started_cpu,
                                .state = reception};
}

static void deliver(struct reception *reception, typeof(sampler_drain) *drain,
                    const struct hit_sink *sink)
{
    struct sample_sink samples = sink_for(reception, sink);
    drain(reception->sampler, &samples);
    warn_of_written_files(reception);
}

void reception_drain_until(struct reception *reception, uint64_t time, const struct hit_sink *sink)
{
    struct sample_sink samples = sink_for(reception, sink);
    sampler_drain_until(reception->sampler, time, &samples);
}

void reception_catch_up(struct reception *reception, uint64_t time, const struct hit_sink *sink)
{
    struct sample_sink samples = sink_for(reception, sink);
    sampler_catch_up(reception->sampler, time, &samples);
    warn_of_written_files(reception);
}

GArray *reception_decode(struct reception *reception, const struct event_format *format,
                         struct bytes record)
{
    decode_event(reception->decoder, format, record);
    return reception->decoder->data;
}

void reception_drain(struct reception *reception, const struct hit_sink *sink)
{
    deliver(reception, sampler_drain, sink);
}

/* How many more samples wait in the buffers than at the last reading; or fewer. */
static double growth_of_backlog(struct reception *reception, uint64_t delivered)
{
    double before = reception->waiting;
    reception->all_delivered += (double)delivered;
    reception->waiting = reception->all_delivered * sampler_backlog(reception->sampler);
    return reception->waiting - before;
}

void reception_measure(struct reception *reception, struct load_reading *reading)
{
    /* A sample that found no room, or is yet to be read, has cost its task too. Nothing says whose
     * it was. */
    uint64_t delivered = __atomic_exchange_n(&reception->delivered, 0, __ATOMIC_RELAXED);
    uint64_t lost = delivered ? __atomic_exchange_n(&reception->lost, 0, __ATOMIC_RELAXED) : 0;
    double unseen = (double)lost + (delivered ? growth_of_backlog(reception, delivered) : 0);
    double hits_per_sample = MAX(1 + unseen / (double)MAX(delivered, 1), 0);

    channels_measure(reception->channels, &reception->scope, hits_per_sample, reading);
    recent_processes_take(&reception->recent, reading->pids);
}

struct sampler *reception_sampler(const struct reception *reception)
{
    return reception->sampler;
}

uint64_t reception_stop(struct reception *reception)
{
    sampler_stop(reception->sampler);
    return channels_misses(reception->channels);
}

void reception_finish(struct reception *reception, const struct hit_sink *sink)
{
    deliver(reception, sampler_finish, sink);
}
