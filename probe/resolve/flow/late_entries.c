#include "late_entries.h"

#include "../points/moves.h"
#include "dwarf/frames.h"
#include "resolve/refusals.h"

/* Returns the address after the instructions that change nothing but the stack pointer; or 0. */
static uint64_t end_of_allocation(struct binary *binary, uint64_t entry)
{
    struct needs others = {.registers = ~REGISTER_BIT(binary_arch(binary)->stack_pointer),
                           .memory = true};
    g_autoptr(Code) code = code_around(binary, entry, NULL);
    const struct instruction *at =
        code && code->is_complete && !code->has_indirect_jump ? code_at(code, entry) : NULL;

    while (at && !at->is_emulated && at->is_simple && !at->uses_memory &&
           instruction_keeps(at, others)) {
        bool allocates = at->writes;

        at = code_next(code, at);
        if (!at || at->is_target)
            return 0;
        if (allocates)
            return at->address;
    }
    return 0;
}

static bool is_edge_up_to(const struct call_edge *edge, const struct call_edge *other, uint64_t end)
{
    return other->site.target == edge->site.target && other->site.address >= edge->site.address &&
           other->site.address <= end;
}

static bool would_pass_another(const GArray *edges, unsigned index, uint64_t end)
{
    const struct call_edge *edge = &g_array_index(edges, struct call_edge, index);

    return (index > 0 && is_edge_up_to(edge, edge - 1, end)) ||
           (index + 1 < edges->len && is_edge_up_to(edge, edge + 1, end));
}

static bool values_need_entry(const struct call_edge *edge, const struct arch *arch)
{
    g_autoptr(GArray) values = g_array_remove_index(g_array_copy(edge->site.captures), 0);
    struct site site = edge->site;

    site.captures = values;
    return site_needs(&site).registers &
           (REGISTER_BIT(arch->stack_pointer) | REGISTER_BIT(arch->program_counter));
}

void entries_move_past_allocation(struct inside_plan *plan)
{
    for (unsigned i = 0; i < plan->edges->len; i++) {
        struct call_edge *edge = &g_array_index(plan->edges, struct call_edge, i);
        struct image *image = edge->site.target->image;

        if (edge->kind != EDGE_ENTRY || edge->owner != CALL_OF_THREAD || edge->is_inlined ||
            edge->has_landing || values_need_entry(edge, binary_arch(image->binary)))
            continue;
        uint64_t end = end_of_allocation(image->binary, edge->site.address);
        const struct expr *frame = end ? frame_address_at(image->info, end) : NULL;

        if (!frame || would_pass_another(plan->edges, i, end) ||
            !address_takes_probe(edge->site.target, end))
            continue;
        edge->site.address = end;
        edge->frame = g_array_index(edge->site.captures, struct capture, 0).expr = frame;
    }
}
