#include "line_ends.h"

#include "../points/inlined_extents.h"
#include "../points/moves.h"
#include "dwarf/frames.h"

struct inlined_copy {
    struct line_probe call;
    struct inlined_extent *extent;
};

static void free_copy(void *copy)
{
    inlined_extent_free(((struct inlined_copy *)copy)->extent);
    g_free(copy);
}

static void add_end(struct line_planner *planner, const struct inlined_copy *copy, uint64_t address,
                    enum end_time time)
{
    g_autoptr(GArray) no_captures = ARRAY_OF(struct capture);
    const struct site *start = &copy->call.site;
    struct probe_addresses addresses;
    struct line_probe probe = {.site = {.target = start->target,
                                        .address = address,
                                        .place = {.address = address, .view = VIEW_LAST},
                                        .function = start->function,
                                        .captures = no_captures},
                               .kind = PROBE_OF_RETURN,
                               .end_time = time,
                               .copy = copy->call.copy};

    if (!site_find_addresses(&probe.site, &addresses, NULL))
        return;
    for (unsigned i = 0; i < addresses.count; i++) {
        probe.site.address = addresses.each[i];
        probe.site.captures = ARRAY_OF(struct capture);
        planner_keep_probe(planner, probe, NULL,
                           frame_address_at(start->target->image->info, addresses.each[i]));
    }
}

void planner_add_inlined_ends(struct line_planner *planner, unsigned first)
{
    g_autoptr(GPtrArray) copies = g_ptr_array_new_with_free_func(free_copy);
    g_autoptr(GHashTable) by_copy = g_hash_table_new(NULL, NULL);
    const GArray *probes = planner->plan->probes;

    /* A copy's first probe is the one for its call. */
    for (unsigned i = first; i < probes->len; i++) {
        const struct line_probe *probe = &g_array_index(probes, struct line_probe, i);
        if (!probe->copy || !probe->copy->is_inlined)
            continue;
        struct inlined_copy *copy = g_hash_table_lookup(by_copy, probe->copy);
        if (!copy) {
            copy = g_new(struct inlined_copy, 1);
            *copy =
                (struct inlined_copy){.call = *probe, .extent = inlined_extent_new(&probe->site)};
            g_ptr_array_add(copies, copy);
            g_hash_table_insert(by_copy, (void *)probe->copy, copy);
        }
        if (probe->kind == PROBE_OF_CALL)
            inlined_extent_add_start(copy->extent, probe->site.address);
        else
            inlined_extent_add_code(copy->extent, probe->site.address);
    }
    FOR_EACH_POINTER (struct inlined_copy, copy, copies) {
        g_autoptr(GArray) ends = inlined_extent_ends(copy->extent);
        FOR_EACH (struct inlined_end, end, ends)
            add_end(planner, copy, end->address,
                    end->leaves_function ? ENDS_AFTER_LINES : ENDS_ON_ARRIVAL);
    }
}
