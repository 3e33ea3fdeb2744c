/* Making a recorder's channels in the kernel. */
#include "recorder_private.h"

#include "tracefs/running_kernel.h"

/* The kernel's default misses returns as soon as a few tasks sleep in the function. */
enum { CONCURRENT_KERNEL_RETURNS = 1024 };

static bool define_sites(struct recorder *recorder, const char *group,
                         const struct channel *channel, unsigned first, unsigned end,
                         GError **error)
{
    g_autofree char *type = !channel->is_return ? g_strdup("p")
                            : channel->kind == PROBE_USER
                                ? g_strdup("r")
                                : g_strdup_printf("r%d", CONCURRENT_KERNEL_RETURNS);
    for (unsigned i = first; i < end; i++) {
        g_autofree char *line = g_strdup_printf("%s:%s/%s %s", type, group, channel->name,
                                                (char *)channel->definitions->pdata[i]);
        if (workload_is_interrupted())
            return FAIL(error, ERROR_FAILED, "Interrupted before the recording began.");
        if (!probe_define(recorder->tracefs, channel->kind, line, error))
            return false;
    }
    return true;
}

/* The kernel finds a site's event by walking all sites in order, so each event's first goes first.
 */
static bool define_channels(struct recorder *recorder, struct undo *undo, GError **error)
{
    const char *group = undo_run_name(undo);
    unsigned number = 0;

    FOR_EACH_POINTER (struct channel, channel, recorder->channels) {
        if (!channel->definitions)
            continue;
        /* kprobe_profile lists events without their groups. */
        channel->name = g_strdup_printf("%s_%u", group, number++);
        if (!probe_note_event(undo, channel->kind, group, channel->name, error) ||
            !define_sites(recorder, group, channel, 0, 1, error) ||
            !(channel->format = event_format_read(recorder->tracefs, group, channel->name, error)))
            return false;
    }
    FOR_EACH_POINTER (struct channel, channel, recorder->channels) {
        if (channel->definitions &&
            !define_sites(recorder, group, channel, 1, channel->definitions->len, error))
            return false;
    }
    return true;
}

static uint64_t misses_of(const struct recorder *recorder, const struct channel *channel)
{
    bool is_kprobe = channel->only ? channel->only->is_kprobe : channel->kind == PROBE_KERNEL;
    return is_kprobe ? probe_misses(recorder->tracefs, channel->name) : 0;
}

/* The kernel compares with the first namespace's ids; elsewhere cprobe's own events are dropped
 * later. */
static void leave_out_own_events(struct channel *channel)
{
    g_autofree char *filter = g_steal_pointer(&channel->filter);
    if (!running_kernel_shares_pids())
        channel->filter = g_steal_pointer(&filter);
    else if (filter)
        channel->filter = g_strdup_printf("(%s) && common_pid != %d", filter, getpid());
    else
        channel->filter = g_strdup_printf("common_pid != %d", getpid());
}

GPtrArray *channels_prepare(struct recorder *recorder, struct undo *undo, bool is_system_wide,
                            GError **error)
{
    g_autoptr(GPtrArray) events = g_ptr_array_new();
    g_autofree const char **places =
        (const char **)g_hash_table_get_keys_as_array(recorder->return_places, NULL);

    for (const char **place = places; recorder->has_stacks && *place; place++) {
        if (!recorder_watch_return_address(recorder, *place, error))
            return NULL;
    }
    if (!define_channels(recorder, undo, error))
        return NULL;
    FOR_EACH_POINTER (struct channel, channel, recorder->channels) {
        if (is_system_wide && !channel->sampled.is_everywhere)
            leave_out_own_events(channel);
        channel->earlier_misses = channel->definitions ? 0 : misses_of(recorder, channel);
        channel->sampled.id = channel->format->id;
        channel->sampled.filter = channel->filter;
        g_ptr_array_add(events, &channel->sampled);
    }
    return g_steal_pointer(&events);
}

uint64_t channels_misses(const struct recorder *recorder)
{
    uint64_t misses = 0;
    FOR_EACH_POINTER (struct channel, channel, recorder->channels)
        misses += misses_of(recorder, channel) - channel->earlier_misses;
    return misses;
}
