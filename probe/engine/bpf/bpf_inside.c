/* Prepares the probes of --inside, and reports the calls that it could not follow. */
#include "bpf_engine_private.h"

static unsigned hash_place(const void *probe)
{
    return ((const struct probe *)probe)->address;
}

static int is_same_place(const void *a, const void *b)
{
    const struct probe *first = a, *second = b;
    return first->target == second->target && first->address == second->address &&
           first->is_return == second->is_return;
}

static const struct probe *first_edge(const struct bpf_engine *own)
{
    FOR_EACH_POINTER (const struct probe, probe, own->probes) {
        if (probe->watch.edge)
            return probe;
    }
    return NULL;
}

/* A uretprobe fires after the function's last instruction, when its span is closed. */
static bool is_own_uretprobe(GHashTable *places, const struct probe *probe)
{
    const struct probe *at_entry = g_hash_table_lookup(
        places, &(struct probe){.target = probe->target, .address = probe->address});
    return probe->is_return && probe_is_user(probe) && at_entry &&
           at_entry->watch.edge->kind == EDGE_ENTRY && !at_entry->watch.edge->is_inlined;
}

bool bpf_prepare_inside(struct bpf_engine *own, struct scope *scope, GError **error)
{
    const struct probe *edge = first_edge(own);
    if (!edge)
        return true;
    g_autoptr(GHashTable) places = g_hash_table_new(hash_place, is_same_place);
    bool has_kernel_probes = false;

    scope->inside = edge->watch.inside;
    if (host_offset(&own->host, TASK_EXEC_COUNT) < 0)
        return FAIL(error, ERROR_FAILED,
                    "%s needs the kernel's BTF (CONFIG_DEBUG_INFO_BTF), which this kernel lacks.",
                    scope->inside->follower);
    if (scope->inside->go.layout.is_in_register && !own->host.support.is_modern)
        return FAIL(error, ERROR_FAILED, "On arm64, %s needs Linux 6.0 or later to follow Go.",
                    scope->inside->follower);
    FOR_EACH_POINTER (struct probe, probe, own->probes) {
        if (probe->watch.edge)
            g_hash_table_add(places, probe);
    }
    FOR_EACH_POINTER (struct probe, probe, own->probes) {
        if (is_own_uretprobe(places, probe))
            probe->watch.inside = NULL;
        probe->is_at_edge = probe->watch.inside && g_hash_table_contains(places, probe);
        has_kernel_probes |= probe->watch.inside && !probe_is_user(probe);
    }
    if (has_kernel_probes && !own->host.preempt_count.is_known)
        diagnostics_warn(own->diagnostics, WARNING_EXTRA_HITS,
                         "That needs CONFIG_KALLSYMS_ALL, and per-CPU variables in its BTF.",
                         "%s cannot recognize interrupts on this kernel, so their hits count "
                         "as those of the interrupted thread.",
                         scope->inside->follower);
    return true;
}

G_GNUC_PRINTF(3, 4)
static void add_note(struct diagnostics *diagnostics, const char *hint, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    diagnostics_add(diagnostics, (struct diagnostic){.severity = SEVERITY_NOTE,
                                                     .code = WARNING_MISSED_HITS,
                                                     .message = message,
                                                     .hint = hint});
}

static uint64_t count_dropped_calls(const struct bpf_engine *own)
{
    uint64_t dropped = own->maps.control->inside.uninherited;

    for (unsigned number = 0; number < own->probes->len; number++) {
        if (((const struct probe *)own->probes->pdata[number])->watch.edge)
            dropped += own->maps.counters[number].counts.dropped;
    }
    return dropped;
}

void bpf_report_inside(struct bpf_engine *own, const struct hit_sink *sink)
{
    const struct probe *edge = first_edge(own);
    if (!edge)
        return;
    const struct inside_counts *counts = &own->maps.control->inside;
    const char *names = edge->watch.inside->names;
    const char *follower = edge->watch.inside->follower;
    uint64_t dropped = count_dropped_calls(own);
    g_autofree char *blindness =
        g_strdup_printf("%s does not see a call that was already open.", follower);

    sink->counted(sink->state, edge->watch.owner,
                  &(struct hit_counts){.dropped = counts->uninherited});
    if (!counts->calls)
        add_note(own->diagnostics, own->attachment->scope.from_exec ? NULL : blindness,
                 "no call of %s began during the recording.", names);
    /* The return of a dropped call finds no span either, and that loss has its own warning. */
    if (counts->unseen && !dropped)
        add_note(own->diagnostics, NULL,
                 "%" PRIu64 " call%s of %s began before the recording or switched stacks, so "
                 "%s left out some or all of %s events.",
                 counts->unseen, counts->unseen == 1 ? "" : "s", names, follower,
                 counts->unseen == 1 ? "its" : "their");
    if (counts->cut_short)
        diagnostics_warn(own->diagnostics, WARNING_MISSED_HITS,
                         "Name the target of the tail call too.",
                         "%" PRIu64 " call%s of %s ended in an indirect tail call that cannot be "
                         "followed, so %s left out the events after it.",
                         counts->cut_short, counts->cut_short == 1 ? "" : "s", names, follower);
}
