#include "line_ends.h"

#include "../points/moves.h"
#include "dwarf/frames.h"

/* One inlined copy within the enclosing function. The arrays have a flag for each instruction. */
struct extent {
    const struct code *code;
    struct line_probe call;
    bool *is_start;  /* a probe for the copy's call is here */
    bool *is_inside; /* it belongs to the copy, or leads into it without passing a start */
    bool *is_end;
};

static void free_extent(void *data)
{
    struct extent *extent = data;
    g_clear_pointer(&extent->code, code_release);
    g_free(extent->is_start);
    g_free(extent->is_inside);
    g_free(extent->is_end);
    g_free(extent);
}

static const struct instruction *instruction_of(const struct extent *extent, unsigned index)
{
    return &g_array_index(extent->code->instructions, struct instruction, index);
}

static struct extent *extent_new(const struct line_probe *call)
{
    const struct code *code =
        code_around(call->site.target->image->binary, call->site.address, NULL);
    g_autoptr(GArray) ranges = instance_ranges(call->site.place.instance);
    unsigned count = code ? code->instructions->len : 0;
    struct extent *extent = g_new(struct extent, 1);

    *extent = (struct extent){.code = code,
                              .call = *call,
                              .is_start = g_new0(bool, count),
                              .is_inside = g_new0(bool, count),
                              .is_end = g_new0(bool, count)};
    for (unsigned i = 0; i < count; i++) {
        uint64_t address = instruction_of(extent, i)->address;
        FOR_EACH (struct range, range, ranges)
            extent->is_inside[i] |= range->start <= address && address < range->end;
    }
    return extent;
}

static void note_probe(struct extent *extent, const struct line_probe *probe)
{
    const struct instruction *at = extent->code ? code_at(extent->code, probe->site.address) : NULL;
    if (!at)
        return;
    extent->is_inside[code_index_of(extent->code, at)] = true;
    extent->is_start[code_index_of(extent->code, at)] |= probe->kind == PROBE_OF_CALL;
}

/* Stores the indexes of the instruction's known successors in this function, and returns how
 * many. */
static unsigned successors_of(const struct extent *extent, unsigned index, unsigned next[static 2])
{
    const struct instruction *at = instruction_of(extent, index);
    bool jumps = at->flow == FLOW_BRANCH || at->flow == FLOW_JUMP;
    const struct instruction *target = jumps ? code_at(extent->code, at->target) : NULL;
    unsigned count = 0;

    if (instruction_may_go_on(at) && code_next(extent->code, at))
        next[count++] = index + 1;
    if (target)
        next[count++] = code_index_of(extent->code, target);
    return count;
}

/* The optimizer interleaves the enclosing function's instructions with the copy's. */
static void grow_over_interleaved_code(struct extent *extent)
{
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        for (unsigned i = extent->code->instructions->len; i-- > 0;) {
            unsigned next[2], count = extent->is_inside[i] ? 0 : successors_of(extent, i, next);
            for (unsigned k = 0; k < count; k++) {
                if (extent->is_inside[next[k]] && !extent->is_start[next[k]])
                    has_grown = extent->is_inside[i] = true;
            }
        }
    }
}

static void add_end(struct line_planner *planner, const struct extent *extent, uint64_t address,
                    enum end_time time)
{
    g_autoptr(GArray) no_captures = ARRAY_OF(struct capture);
    const struct site *start = &extent->call.site;
    struct probe_addresses addresses;
    struct line_probe probe = {.site = {.target = start->target,
                                        .address = address,
                                        .place = {.address = address, .view = VIEW_LAST},
                                        .function = start->function,
                                        .captures = no_captures},
                               .kind = PROBE_OF_RETURN,
                               .end_time = time,
                               .copy = extent->call.copy};

    if (!site_find_addresses(&probe.site, &addresses, NULL))
        return;
    for (unsigned i = 0; i < addresses.count; i++) {
        probe.site.address = addresses.each[i];
        probe.site.captures = ARRAY_OF(struct capture);
        planner_keep_probe(planner, probe, NULL,
                           frame_address_at(start->target->image->info, addresses.each[i]));
    }
}

static void add_ends(struct line_planner *planner, struct extent *extent)
{
    grow_over_interleaved_code(extent);
    for (unsigned i = 0; i < extent->code->instructions->len; i++) {
        const struct instruction *at = instruction_of(extent, i);
        unsigned next[2], count = successors_of(extent, i, next);
        bool is_tail_call = at->flow == FLOW_JUMP && at->target && !count;

        if (!extent->is_inside[i])
            continue;
        if (at->flow == FLOW_RETURN || is_tail_call)
            add_end(planner, extent, at->address, ENDS_AFTER_LINES);
        for (unsigned k = 0; k < count; k++) {
            if (extent->is_inside[next[k]] || extent->is_end[next[k]])
                continue;
            extent->is_end[next[k]] = true;
            add_end(planner, extent, instruction_of(extent, next[k])->address, ENDS_ON_ARRIVAL);
        }
    }
}

void planner_add_inlined_ends(struct line_planner *planner, unsigned first)
{
    g_autoptr(GPtrArray) extents = g_ptr_array_new_with_free_func(free_extent);
    g_autoptr(GHashTable) by_copy = g_hash_table_new(NULL, NULL);
    const GArray *probes = planner->plan->probes;

    /* A copy's first probe is the one for its call. */
    for (unsigned i = first; i < probes->len; i++) {
        const struct line_probe *probe = &g_array_index(probes, struct line_probe, i);
        if (!probe->copy || !probe->copy->is_inlined)
            continue;
        struct extent *extent = g_hash_table_lookup(by_copy, probe->copy);
        if (!extent) {
            extent = extent_new(probe);
            g_ptr_array_add(extents, extent);
            g_hash_table_insert(by_copy, (void *)probe->copy, extent);
        }
        note_probe(extent, probe);
    }
    FOR_EACH_POINTER (struct extent, extent, extents) {
        if (extent->code)
            add_ends(planner, extent);
    }
}
