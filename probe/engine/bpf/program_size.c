/* Estimates whether a site's values fit in one BPF program, for the planner. */
#include "bpf_engine_private.h"

/* Values within these limits always fit, so most sites need no trial compilation. */
enum { FEW_NODES = 100, FEW_BYTES = 4096 };
/* The recorder adds a stack and fields of its own, which the planner does not know about. */
static const double FRACTION_FOR_VALUES = 0.95;

static void count_nodes(const struct expr *expr, void *count)
{
    *(uint64_t *)count += expr->size;
}

static uint64_t memory_read_by(const struct shape *shape)
{
    uint64_t bytes = shape->size;
    for (unsigned i = 0; i < shape->part_count; i++)
        bytes += shape->size + memory_read_by(&shape->parts[i]);
    return bytes;
}

static bool is_small(const struct site *site)
{
    uint64_t nodes = 0, bytes = 0;

    site_each_expr(site, count_nodes, &nodes);
    FOR_EACH (struct capture, capture, site->captures)
        bytes += memory_read_by(capture_shape(site, capture));
    return nodes <= FEW_NODES && bytes <= FEW_BYTES;
}

double bpf_size_fraction(const struct capabilities *capabilities, const struct site *site)
{
    if (is_small(site))
        return 0;
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GPtrArray) shapes = g_ptr_array_new();
    g_autoptr(GByteArray) constants = g_byte_array_new();
    struct host trial = bpf_engine_of((const struct engine *)capabilities)->host;
    struct probe probe = {
        .target = site->target, .address = site->address, .is_return = site_has_return_probe(site)};

    if (site->tracepoint && site->tracepoint->is_system_call) {
        probe.system_call = site->tracepoint;
        probe.phase = PHASE_ENTRY;
    }
    trial.constants = constants;
    /* `check` also plans for files of another architecture. */
    trial.arch = binary_arch(site->target->image->binary);
    FOR_EACH (struct capture, capture, site->captures)
        g_ptr_array_add(shapes, (void *)capture_shape(site, capture));
    probe.layout = record_layout_new(&(struct lowering_request){.arena = arena,
                                                                .shapes = shapes,
                                                                .test = site->test,
                                                                .watch = &probe.watch,
                                                                .is_user = probe_is_user(&probe)});
    double fraction = probe_size_fraction(&trial, &probe);
    if (probe.layout->entry.inputs->len) {
        probe.is_save = true;
        probe.is_return = false;
        probe.link = (struct entry_link){.frame_there = expr_constant(arena, 0)};
        double at_entry = probe_size_fraction(&trial, &probe);
        fraction = MAX(fraction, at_entry);
    }
    return fraction / FRACTION_FOR_VALUES;
}
