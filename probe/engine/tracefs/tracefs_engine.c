/* Implements the operations of engine.h with tracefs and perf. */
#include "tracefs_engine_private.h"

#include "binary/arch.h"
#include "channel_overhead.h"
#include "channel_reader.h"
#include "planning.h"
#include "probe_definitions.h"

/*
 * In a uprobe, dereferencing a number as if it were a pointer could fault in the program's memory.
 */
static enum guard_method guard_method_for(struct tracefs_engine *own, const struct layout *layout,
                                          enum probe_kind kind)
{
    if (kind == PROBE_USER || !layout->fallible->len || !own->features.has_user_access)
        return GUARD_BY_STRING;
    if (!own->has_tried_chains)
        own->marks_broken_chains = tracefs_try_broken_chain(own->options.tracefs);
    own->has_tried_chains = true;
    return own->marks_broken_chains ? GUARD_BY_CHAIN : GUARD_BY_STRING;
}

static const char *why_unsuitable(const struct engine *engine, const GError *cause)
{
    return error_is(cause, ERROR_NEEDS_BPF) ? cause->message : NULL;
}

static bool can_compute_on(const struct engine *engine, const struct existing_event *event,
                           enum stack_mode stack_mode)
{
    return false;
}

static bool add_site(struct engine *engine, const struct site *site, const struct watch *watch,
                     GError **error)
{
    struct tracefs_engine *own = tracefs_engine_of(engine);
    g_autofree char *text = site_address_text(site);
    struct probe_address address = {.kind = probe_kind_of(site->target),
                                    .text = text,
                                    .is_return = site_has_return_probe(site),
                                    .trap = load_of_watched_site(site, watch)};
    g_autoptr(Layout) layout = layout_new(watch, own->channels->layouts->len);
    g_autoptr(Arena) arena = site->test ? arena_new() : NULL;
    struct watch filtered = *watch;

    layout_add_site(layout, &own->features, site, watch);
    if (!layout_finish(layout, guard_method_for(own, layout, address.kind), watch, error))
        return false;
    filtered.filter = site->test ? layout_filter(layout, site->test, arena) : NULL;
    channels_add_site(own->channels, &address, g_steal_pointer(&layout), &filtered);
    return true;
}

static void add_event(struct engine *engine, const struct existing_event *event,
                      const struct watch *watch)
{
    channels_add_event(tracefs_engine_of(engine)->channels, event, watch);
}

static bool add_return_addresses(struct engine *engine, const struct watch *watch, GError **error)
{
    struct channels *channels = tracefs_engine_of(engine)->channels;
    const struct arch *arch = arch_of_host();
    g_autofree char *link = arch->link_register < 0
                                ? g_strdup("$stack0")
                                : g_strconcat("%", arch->register_names[arch->link_register], NULL);
    g_autofree const char **entries =
        (const char **)g_hash_table_get_keys_as_array(channels->user_returns, NULL);

    for (const char **entry = entries; *entry; entry++) {
        struct probe_address address = {.kind = PROBE_USER, .text = *entry};
        g_autoptr(Layout) layout = layout_new(watch, channels->layouts->len);
        layout_add_word(layout, "address", link);
        layout_add_word(layout, "cprobe_frame", "$stack");
        if (!layout_finish(layout, GUARD_BY_STRING, watch, error))
            return false;
        channels_add_site(channels, &address, g_steal_pointer(&layout), watch);
    }
    return true;
}

void tracefs_engine_add_program(struct engine *engine, const struct program_probes *probes)
{
    channels_add_program(tracefs_engine_of(engine)->channels, probes);
}

void tracefs_engine_add_fprobes(struct engine *engine, const struct fprobes *fprobes)
{
    channels_add_fprobes(tracefs_engine_of(engine)->channels, fprobes);
}

void tracefs_engine_lease_link(struct engine *engine, const char *path, struct shared_link *link)
{
    struct leased_link leased = {.file = path, .link = link};
    g_array_append_val(tracefs_engine_of(engine)->channels->links, leased);
}

void tracefs_engine_drain_until(struct engine *engine, uint64_t time, const struct hit_sink *sink)
{
    channel_reader_drain_until(tracefs_engine_of(engine)->reader, time, sink);
}

void tracefs_engine_catch_up(struct engine *engine, uint64_t time, const struct hit_sink *sink)
{
    channel_reader_catch_up(tracefs_engine_of(engine)->reader, time, sink);
}

GArray *tracefs_engine_decode(struct engine *engine, const struct event_format *format,
                              struct bytes record)
{
    return channel_reader_decode(tracefs_engine_of(engine)->reader, format, record);
}

static bool attach(struct engine *engine, const struct attachment *attachment, GError **error)
{
    struct tracefs_engine *own = tracefs_engine_of(engine);
    if (!channels_define(own->channels, attachment, error))
        return false;
    own->reader = channel_reader_open(own->channels, attachment, error);
    return own->reader;
}

static int descriptor(const struct engine *engine)
{
    return channel_reader_descriptor(tracefs_engine_of(engine)->reader);
}

static void drain(struct engine *engine, const struct hit_sink *sink)
{
    channel_reader_drain(tracefs_engine_of(engine)->reader, sink);
}

static void measure(struct engine *engine, struct load_reading *reading)
{
    channel_reader_measure(tracefs_engine_of(engine)->reader, reading);
}

static bool withdraw(struct engine *engine, const bool *is_off)
{
    struct tracefs_engine *own = tracefs_engine_of(engine);
    return channels_withdraw(own->channels, channel_reader_sampler(own->reader), is_off);
}

static bool restore(struct engine *engine, const bool *is_off, const struct attachment *attachment,
                    GError **error)
{
    struct tracefs_engine *own = tracefs_engine_of(engine);
    return channels_restore(own->channels, channel_reader_sampler(own->reader), is_off, attachment,
                            error);
}

static uint64_t stop(struct engine *engine)
{
    return channel_reader_stop(tracefs_engine_of(engine)->reader);
}

static void finish(struct engine *engine, const struct hit_sink *sink)
{
    channel_reader_finish(tracefs_engine_of(engine)->reader, sink);
}

static void detach(struct engine *engine)
{
    g_clear_pointer(&tracefs_engine_of(engine)->reader, channel_reader_close);
}

static void free_engine(struct engine *engine)
{
    channels_free(tracefs_engine_of(engine)->channels);
    g_free(engine);
}

static const struct engine_operations operations = {
    .reconsider = tracefs_reconsider,
    .why_unsuitable = why_unsuitable,
    .can_compute_on = can_compute_on,
    .group = tracefs_group,
    .add_site = add_site,
    .add_event = add_event,
    .add_return_addresses = add_return_addresses,
    .attach = attach,
    .descriptor = descriptor,
    .drain = drain,
    .measure = measure,
    .withdraw = withdraw,
    .restore = restore,
    .stop = stop,
    .finish = finish,
    .detach = detach,
    .free = free_engine,
};

struct engine *tracefs_engine_new(const struct tracefs_engine_options *options)
{
    struct tracefs_engine *own = g_new(struct tracefs_engine, 1);
    struct capabilities capabilities = {
        .can_capture = tracefs_can_capture,
        .size_fraction = tracefs_size_fraction,
        /*
         * The kernel refuses a duplicate site. In a recording, the sites' numbers make them all
         * differ.
         */
        .merges = options->is_recording ? NULL : tracefs_merges,
        .most_captures = MOST_FETCHES,
        .is_recording = options->is_recording,
        .why_no_programs = options->why_no_programs,
    };
    *own = (struct tracefs_engine){
        .engine = {.capabilities = capabilities, .name = "tracefs", .operations = &operations},
        .options = *options,
        .features = options->tracefs ? tracefs_features(options->tracefs) : ALL_KERNEL_FEATURES,
        .channels = channels_new(options->tracefs),
    };
    return &own->engine;
}
