#include "interrupt_support.h"

#include "../compile/interrupt_level.h"

/* A recording of the whole system must separate cprobe's own work from interrupts on its threads.
 */
static bool needs_level(const struct probe *probe, const struct attachment *attachment)
{
    return probe->watch.inside || probe->watch.wait || probe->watch.includes_kernels_work ||
           (!attachment->scope.pid && !probe->watch.functions);
}

static const struct probe *probe_that_needs_level(const GPtrArray *probes,
                                                  const struct attachment *attachment)
{
    FOR_EACH_POINTER (const struct probe, probe, probes) {
        if (!probe_is_user(probe) && needs_level(probe, attachment))
            return probe;
    }
    return NULL;
}

/* The kernel looks a variable up in kallsyms, which has none without CONFIG_KALLSYMS_ALL. */
void interrupt_support_find(struct host *host, const GPtrArray *probes,
                            const struct attachment *attachment)
{
    const struct probe *probe = probe_that_needs_level(probes, attachment);
    if (!probe)
        return;
    g_autoptr(Assembly) code = assembly_new();
    int no_maps[MAP_COUNT] = {0};

    host_find_preempt_count(host);
    emit_interrupt_level(code, host, probe, CELL(R_FRAME, -WORD_BYTES, WORD_BYTES));
    put_exit(code, 0);
    g_autoptr(GArray) instructions = assembly_finish(code, no_maps);
    struct bpf_program_request request = {.type = BPF_PROG_TYPE_KPROBE,
                                          .instructions = instructions};
    AUTO_CLOSE int program = bpf_load_program(&request, NULL);
    host->preempt_count.is_known &= program >= 0;
}
