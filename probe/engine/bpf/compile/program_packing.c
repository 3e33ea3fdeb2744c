#include "program_packing.h"

#include "binary/symbols.h"
#include "emit_waits.h"

/* A jump spans at most 32,767 instructions, and the verifier processes at most a million. */
enum {
    MOST_LINES = 28000,
    USUAL_LINES = 12000,
    MOST_VERIFIED = 700000,
    USUAL_VERIFIED = 200000,
    MOST_ATTACH_POINTS = 4096
};
/* x86 moves a kprobe past a function's first instruction, if that is endbr64. */
enum { LANDING_PAD_BYTES = 4 };

static void free_program(void *data)
{
    struct program *program = data;
    g_hash_table_unref(program->block_numbers);
    g_hash_table_unref(program->keys);
    g_array_unref(program->points);
    g_ptr_array_unref(program->blocks);
    g_free(program);
}

enum reach probe_reach(const struct probe *probe)
{
    /*
     * The kernel runs a uretprobe's program in any process where another tracer has that uretprobe.
     */
    if (probe_is_user(probe))
        return probe->is_linked || probe->is_return ? REACH_KERNEL : REACH_USER;
    return probe->watch.is_everywhere ? REACH_EVERY_TASK : REACH_KERNEL;
}

/* Probes can share a kernel event only if they have the same number here. */
static unsigned event_number_of(const struct probe *probe)
{
    if (probe->is_at_edge)
        return UINT_MAX;
    return probe->watch.is_apart ? probe->watch.group : 0;
}

/*
 * Probes that compare equal can share a program. That includes probes in the kernel and in its
 * modules.
 */
static int compare_kinds(const struct probe *a, const struct probe *b)
{
    const struct target *first = probe_is_user(a) ? a->target : NULL,
                        *second = probe_is_user(b) ? b->target : NULL;
    return COMPARE((uintptr_t)a->tracepoint, (uintptr_t)b->tracepoint)
               ?: COMPARE((uintptr_t)a->raw_tracepoint, (uintptr_t)b->raw_tracepoint)
               ?: COMPARE((unsigned)a->sampler, (unsigned)b->sampler)
               ?: COMPARE(a->phase == PHASE_EXEC, b->phase == PHASE_EXEC)
               ?: COMPARE((uintptr_t)a->watch.functions, (uintptr_t)b->watch.functions)
               ?: COMPARE((uintptr_t)a->fentry, (uintptr_t)b->fentry)
               ?: COMPARE((uintptr_t)first, (uintptr_t)second)
               ?: COMPARE(a->is_in_session, b->is_in_session) ?: COMPARE(a->is_return && !a->is_in_session, b->is_return && !b->is_in_session) ?: COMPARE(a->is_linked, b->is_linked)
               ?: COMPARE(event_number_of(a), event_number_of(b))
               ?: COMPARE(probe_needs_waiting_thread(a), probe_needs_waiting_thread(b))
               ?: COMPARE(a->watch.includes_kernels_work, b->watch.includes_kernels_work) ?: COMPARE(probe_reach(a) == REACH_EVERY_TASK, probe_reach(b) == REACH_EVERY_TASK);
}

static int compare_places(const struct probe *a, const struct probe *b)
{
    return compare_kinds(a, b) ?: COMPARE((uintptr_t)a->target, (uintptr_t)b->target) ?: COMPARE(a->address, b->address);
}

/* A call's first and last instructions are inside it, and the instruction after it is not. */
static int rank_at_address(const struct probe *probe)
{
    enum { EARLIER_CALL_ENDS, CALL_BEGINS, RETRY_OF_SAVE, RETRY, SAVE, HIT, CALL_ENDS };
    const struct call_edge *edge = probe->watch.edge;

    if (probe->is_retry)
        return probe->is_save ? RETRY_OF_SAVE : RETRY;
    if (!edge)
        return probe->is_save ? SAVE : HIT;
    if (edge->kind == EDGE_ENTRY)
        return CALL_BEGINS;
    return edge->kind == EDGE_RETURN || edge->kind == EDGE_TAIL_CALL ? CALL_ENDS
                                                                     : EARLIER_CALL_ENDS;
}

static int compare_probes(const void *a, const void *b)
{
    const struct probe *first = *(struct probe *const *)a, *second = *(struct probe *const *)b;
    return compare_places(first, second)
               ?: COMPARE(rank_at_address(first), rank_at_address(second));
}

/*
 * As in the kernel, the newest probe at an address runs first. But retries, and then probes that
 * save an entry, run before the others. The edges of --inside surround them all.
 */
static void sort_probes(GPtrArray *probes)
{
    for (unsigned i = 0, last = probes->len - 1; i < probes->len / 2; i++) {
        void *probe = probes->pdata[i];
        probes->pdata[i] = probes->pdata[last - i];
        probes->pdata[last - i] = probe;
    }
    g_ptr_array_sort(probes, compare_probes);
}

/*
 * Returns the number of dispatch keys by which a program can recognize this probe's address. It is
 * 0 if the program cannot.
 */
static unsigned keys_of(struct host *host, const struct probe *probe, uint64_t keys[static 2])
{
    keys[0] = probe->address;
    if (!probe_is_in_code(probe))
        return probe->system_call && probe->phase != PHASE_EXEC;
    struct binary *binary = probe->target->image->binary;
    if (probe_is_user(probe))
        return host_can_identify_uprobes(host) && binary_file_offset(binary, probe->address, keys);
    keys[0] = probe->is_return && !host->support.is_modern
                  ? 0
                  : host_address(host, probe->target, probe->address);
    keys[1] = keys[0] + LANDING_PAD_BYTES;
    const struct symbol *function = keys[0] ? symbol_at(binary, probe->address) : NULL;
    return !keys[0] ? 0 : function && function->address == probe->address ? 2 : 1;
}

static bool take_keys(struct host *host, struct program *program, const struct probe *probe)
{
    uint64_t keys[2];
    unsigned count = keys_of(host, probe, keys);

    for (unsigned i = 0; i < count; i++) {
        if (g_hash_table_contains(program->keys, KEY(keys[i])))
            return false;
    }
    for (unsigned i = 0; i < count; i++)
        g_hash_table_add(program->keys, KEY(keys[i]));
    return count;
}

static unsigned steps_of(const struct assembly *code)
{
    return 4 * code->lines->len + code->repeated;
}

/* The code of an attach point, while its probes are being added. */
struct draft {
    struct attach_point point;
    struct assembly *code;
    unsigned count;
    bool needs_function, needs_time;
};

static bool can_join(struct host *host, struct program *program, const struct draft *draft,
                     GBytes *code)
{
    const struct probe *first = program->first;
    bool is_known = g_hash_table_contains(program->block_numbers, code);
    bool fits = is_known || (program->lines + draft->code->lines->len <= USUAL_LINES &&
                             program->steps + steps_of(draft->code) <= USUAL_VERIFIED);

    if (compare_kinds(first, draft->point.first) != 0 || !fits)
        return false;
    if (first->is_linked || program->points->len == MOST_ATTACH_POINTS)
        return first->is_linked;
    /* A program with one attach point has not needed a key so far. */
    return (g_hash_table_size(program->keys) || take_keys(host, program, first)) &&
           take_keys(host, program, draft->point.first);
}

static void clear_attach_point(void *point)
{
    g_array_unref(((struct attach_point *)point)->groups);
}

static struct program *new_program(const struct probe *probe)
{
    struct program program = {
        .first = probe,
        .reach = probe_reach(probe),
        .points = ARRAY_OF(struct attach_point),
        .blocks = g_ptr_array_new_with_free_func((GDestroyNotify)assembly_free),
        .block_numbers =
            g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL),
        .keys = g_hash_table_new(NULL, NULL)};
    g_array_set_clear_func(program.points, clear_attach_point);
    return g_memdup2(&program, sizeof(program));
}

/* Takes ownership of the draft's code. */
static void add_attach_point(struct host *host, GPtrArray *programs, struct draft draft)
{
    struct bytes bytes = assembly_bytes(draft.code);
    g_autoptr(GBytes) code = g_bytes_new_static(bytes.data, bytes.size);
    struct program *program = programs->len ? programs->pdata[programs->len - 1] : NULL;
    void *number;

    if (!program || !can_join(host, program, &draft, code)) {
        program = new_program(draft.point.first);
        g_ptr_array_add(programs, program);
    }
    if (g_hash_table_lookup_extended(program->block_numbers, code, NULL, &number)) {
        assembly_free(draft.code);
    } else {
        number = KEY(program->blocks->len);
        g_hash_table_insert(program->block_numbers, g_steal_pointer(&code), number);
        g_ptr_array_add(program->blocks, draft.code);
        program->lines += draft.code->lines->len;
        program->steps += steps_of(draft.code);
    }
    draft.point.block = GPOINTER_TO_SIZE(number);
    program->needs_function |= draft.needs_function;
    program->needs_time |= draft.needs_time;
    g_array_append_val(program->points, draft.point);
}

double probe_size_fraction(struct host *host, const struct probe *probe)
{
    g_autoptr(Assembly) code = assembly_new();
    struct emitter emitter = {.code = code, .host = host};
    unsigned bytes = MAX(probe->layout->entry.fixed_end, probe->layout->own.fixed_end);

    emit_probe(&emitter, probe, 0);
    double of_code =
        MAX((double)code->lines->len / MOST_LINES, (double)steps_of(code) / MOST_VERIFIED);
    return emitter.is_too_complex ? G_MAXDOUBLE : MAX(of_code, (double)bytes / MOST_FIXED_BYTES);
}

/* Returns false if the probe does not fit. */
static bool add_to_draft(struct host *host, struct draft *draft, const struct probe *probe)
{
    g_autoptr(Assembly) code = assembly_new();
    struct emitter emitter = {.code = code, .host = host};

    emit_probe(&emitter, probe, draft->count);
    if (emitter.is_too_complex || probe->layout->entry.fixed_end > MOST_FIXED_BYTES ||
        probe->layout->own.fixed_end > MOST_FIXED_BYTES ||
        draft->code->lines->len + code->lines->len > MOST_LINES ||
        steps_of(draft->code) + steps_of(code) > MOST_VERIFIED)
        return false;
    assembly_append(draft->code, code);
    draft->needs_function |= emitter.needs_function;
    draft->needs_time |= emitter.needs_time;
    draft->count++;
    return true;
}

GPtrArray *programs_of_probes(struct host *host, GPtrArray *probes, GError **error)
{
    g_autoptr(GPtrArray) programs = g_ptr_array_new_with_free_func(free_program);

    sort_probes(probes);
    for (unsigned next = 0; next < probes->len;) {
        const struct probe *first = probes->pdata[next];
        struct draft draft = {.point = {.first = first, .first_number = next},
                              .code = assembly_new()};

        while (next < probes->len && compare_places(first, probes->pdata[next]) == 0 &&
               add_to_draft(host, &draft, probes->pdata[next]))
            next++;
        if (!draft.count) {
            assembly_free(draft.code);
            return FAIL_NULL(
                error, ERROR_FAILED,
                "%s is too large for one BPF program: ask for fewer or smaller values.",
                first->watch.name);
        }
        draft.point.groups = ARRAY_OF(unsigned);
        for (unsigned i = draft.point.first_number; i < next; i++)
            g_array_append_val(draft.point.groups,
                               ((const struct probe *)probes->pdata[i])->watch.group);
        add_attach_point(host, programs, draft);
    }
    return g_steal_pointer(&programs);
}

bool program_fill_dispatch(struct host *host, const struct program *program, unsigned number,
                           int map)
{
    FOR_EACH (struct attach_point, point, program->points) {
        uint64_t keys[2];
        bool looks_up = program->points->len > 1 && !point->first->is_linked;
        unsigned count = looks_up ? keys_of(host, point->first, keys) : 0;
        struct dispatch_value value = {.block = point->block, .first_probe = point->first_number};
        for (unsigned i = 0; i < count; i++) {
            if (!bpf_map_put(map, &(struct dispatch_key){.address = keys[i], .program = number},
                             &value))
                return false;
        }
    }
    return true;
}
