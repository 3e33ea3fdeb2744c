#include "channel_reader.h"

#include "channel_overhead.h"
#include "decode.h"
#include "kernel/leases.h"

#include <errno.h>

struct channel_reader {
    struct channels *channels;
    struct diagnostics *diagnostics;
    struct decoder *decoder;
    struct sampler *sampler;
    struct sampler_options scope;
    struct recent_processes recent;
    /* Samples since the last reading. They are accessed atomically. */
    uint64_t delivered, lost;
    double all_delivered, waiting; /* Samples, as of the last reading. */
    struct leases *leases;
    GAsyncQueue *written_files;  /* Paths, from the thread that watches the leases. */
    const struct hit_sink *sink; /* It is set during a delivery. */
};

static void withdraw_from_file(void *state, const char *path)
{
    struct channel_reader *reader = state;
    FOR_EACH_POINTER (struct channel, channel, reader->channels->all) {
        if (g_strcmp0(channel->file, path) != 0)
            continue;
        __atomic_store_n(&channel->is_file_written, true, __ATOMIC_SEQ_CST);
        sampler_withdraw(reader->sampler, &channel->sampled);
    }
    FOR_EACH (struct leased_link, leased, reader->channels->links) {
        if (strcmp(leased->file, path) == 0)
            shared_link_end(leased->link);
    }
    g_async_queue_push(reader->written_files, (void *)path);
}

static void warn_of_written_files(struct channel_reader *reader)
{
    for (const char *path; (path = g_async_queue_try_pop(reader->written_files));) {
        g_autofree char *real_path = realpath(path, NULL);
        diagnostics_warn(
            reader->diagnostics, WARNING_MISSED_HITS, "Start cprobe again to trace the new file.",
            "%s was opened for writing, so its probes were taken off.", real_path ?: path);
    }
}

/* A file system without leases is skipped, as there is no other way to notice a writer. */
static void lease_file(struct channel_reader *reader, const char *path)
{
    if (path && leases_take(reader->leases, path) == EAGAIN)
        diagnostics_warn(
            reader->diagnostics, WARNING_SIDE_EFFECT, NULL,
            "%s is open for writing. If it changes, its probes will break whatever runs it.", path);
}

static void lease_files(struct channel_reader *reader)
{
    reader->leases = leases_new(withdraw_from_file, reader);
    FOR_EACH_POINTER (struct channel, channel, reader->channels->all)
        lease_file(reader, channel->file);
    FOR_EACH (struct leased_link, leased, reader->channels->links)
        lease_file(reader, leased->file);
}

static uint64_t slide_for(const struct channels *channels, struct kernel_names kernel)
{
    FOR_EACH_POINTER (const struct layout, layout, channels->layouts) {
        if (layout_needs_slide(layout))
            return kernel.slide(kernel.state);
    }
    return SLIDE_UNKNOWN;
}

struct channel_reader *channel_reader_open(struct channels *channels,
                                           const struct attachment *attachment, GError **error)
{
    g_autoptr(GPtrArray) events = g_ptr_array_new();
    struct channel_reader *reader = g_new(struct channel_reader, 1);

    *reader = (struct channel_reader){
        .channels = channels,
        .diagnostics = attachment->diagnostics,
        .scope = attachment->scope,
        .decoder = decoder_new(attachment->kernel, slide_for(channels, attachment->kernel)),
        .written_files = g_async_queue_new()};
    FOR_EACH_POINTER (struct channel, channel, channels->all)
        g_ptr_array_add(events, &channel->sampled);
    /* The leases are taken before the probes are armed, and are watched once the sampler exists. */
    lease_files(reader);
    reader->sampler = sampler_open(&attachment->scope, events, error);
    if (!reader->sampler) {
        channel_reader_close(reader);
        return NULL;
    }
    leases_watch(reader->leases);
    return reader;
}

void channel_reader_close(struct channel_reader *reader)
{
    leases_free(reader->leases);
    g_clear_pointer(&reader->sampler, sampler_free);
    g_async_queue_unref(reader->written_files);
    decoder_free(reader->decoder);
    g_free(reader);
}

int channel_reader_descriptor(const struct channel_reader *reader)
{
    return sampler_descriptor(reader->sampler);
}

/* Returns NULL if the record's site number is unknown. */
static const struct layout *layout_of(const struct channel_reader *reader,
                                      const struct channel *channel, struct bytes record)
{
    const GPtrArray *layouts = reader->channels->layouts;
    unsigned offset = g_array_index(channel->format->fields, struct format_field, 0).offset;
    uint64_t number = bytes_number(record, offset, sizeof(uint32_t));
    return number < layouts->len ? layouts->pdata[number] : NULL;
}

static void take_sample(void *state, const struct sample *sample)
{
    struct channel_reader *reader = state;
    struct decoder *decoder = reader->decoder;
    struct channel *channel = sample->event->owner;
    struct hit hit = {.owner = channel->owner, .sample = sample};

    __atomic_fetch_add(&channel->delivered, 1, __ATOMIC_RELAXED);
    __atomic_fetch_add(&reader->delivered, 1, __ATOMIC_RELAXED);
    recent_processes_note(&reader->recent, sample->pid);
    if (channel->existing || channel->kind == PROBE_FUNCTIONS) {
        decode_event(decoder, channel->format, sample->record);
    } else {
        const struct layout *layout = layout_of(reader, channel, sample->record);
        if (!layout)
            return;
        decode_site(decoder, layout, channel->format, sample->record);
        hit.owner = layout->owner;
    }
    hit.fields = (void *)decoder->data->data;
    hit.field_count = decoder->data->len;
    reader->sink->hit(reader->sink->state, &hit);
}

static void take_note(void *reader, const struct task_note *note)
{
    const struct hit_sink *sink = ((struct channel_reader *)reader)->sink;
    sink->note(sink->state, note);
}

static void take_break(void *reader, enum stream stream)
{
    const struct hit_sink *sink = ((struct channel_reader *)reader)->sink;
    sink->broken(sink->state, stream);
}

static void take_loss(void *state, enum stream stream, uint64_t count)
{
    struct channel_reader *reader = state;

    if (stream == STREAM_SAMPLES)
        __atomic_fetch_add(&reader->lost, count, __ATOMIC_RELAXED);
    reader->sink->lost(reader->sink->state, stream, count);
}

static void take_started_cpu(void *reader, unsigned cpu)
{
    diagnostics_warn(((struct channel_reader *)reader)->diagnostics, WARNING_MISSED_HITS, NULL,
                     "CPU %u came online. It is recorded from now on; its first moments were not.",
                     cpu);
}

static struct sample_sink sink_for(struct channel_reader *reader, const struct hit_sink *sink)
{
    reader->sink = sink;
    return (struct sample_sink){.sample = take_sample,
                                .note = take_note,
                                .broken = take_break,
                                .lost = take_loss,
                                .cpu_started = take_started_cpu,
                                .state = reader};
}

static void deliver(struct channel_reader *reader, typeof(sampler_drain) *drain,
                    const struct hit_sink *sink)
{
    struct sample_sink samples = sink_for(reader, sink);
    drain(reader->sampler, &samples);
    warn_of_written_files(reader);
}

void channel_reader_drain_until(struct channel_reader *reader, uint64_t time,
                                const struct hit_sink *sink)
{
    struct sample_sink samples = sink_for(reader, sink);
    sampler_drain_until(reader->sampler, time, &samples);
}

void channel_reader_catch_up(struct channel_reader *reader, uint64_t time,
                             const struct hit_sink *sink)
{
    struct sample_sink samples = sink_for(reader, sink);
    sampler_catch_up(reader->sampler, time, &samples);
    warn_of_written_files(reader);
}

GArray *channel_reader_decode(struct channel_reader *reader, const struct event_format *format,
                              struct bytes record)
{
    decode_event(reader->decoder, format, record);
    return reader->decoder->data;
}

void channel_reader_drain(struct channel_reader *reader, const struct hit_sink *sink)
{
    deliver(reader, sampler_drain, sink);
}

/* Returns the change, since the last reading, in the number of samples that wait in the buffers. */
static double growth_of_backlog(struct channel_reader *reader, uint64_t delivered)
{
    double before = reader->waiting;
    reader->all_delivered += (double)delivered;
    reader->waiting = reader->all_delivered * sampler_backlog(reader->sampler);
    return reader->waiting - before;
}

void channel_reader_measure(struct channel_reader *reader, struct load_reading *reading)
{
    /*
     * Lost and unread samples have cost their tasks time too. Their channels are unknown, so they
     * are shared out in proportion.
     */
    uint64_t delivered = __atomic_exchange_n(&reader->delivered, 0, __ATOMIC_RELAXED);
    uint64_t lost = delivered ? __atomic_exchange_n(&reader->lost, 0, __ATOMIC_RELAXED) : 0;
    double unseen = (double)lost + (delivered ? growth_of_backlog(reader, delivered) : 0);
    double hits_per_sample = MAX(1 + unseen / (double)MAX(delivered, 1), 0);

    channels_measure(reader->channels, &reader->scope, hits_per_sample, reading);
    recent_processes_take(&reader->recent, reading->pids);
}

struct sampler *channel_reader_sampler(const struct channel_reader *reader)
{
    return reader->sampler;
}

uint64_t channel_reader_stop(struct channel_reader *reader)
{
    sampler_stop(reader->sampler);
    return channels_misses(reader->channels);
}

void channel_reader_finish(struct channel_reader *reader, const struct hit_sink *sink)
{
    deliver(reader, sampler_finish, sink);
}
