#include "call_edges.h"

#include "../points/exit_search.h"
#include "../points/inlined_extents.h"
#include "../points/landings.h"
#include "../points/moves.h"
#include "binary/callers.h"
#include "dwarf/frames.h"
#include "dwarf/instances.h"
#include "resolve/goroutines.h"
#include "resolve/refusals.h"

enum { MOST_CALLERS = 1024 };

/* One copy of a function, while its edges are being added. */
struct copy {
    const struct inside_plan *plan;
    const struct site *start;
    struct image *image;
    enum call_owner owner;
    unsigned number;
    bool is_inlined;
    uint64_t function_entry; /* of the out-of-line function that holds its code */
    bool has_landings;       /* Each direct call of that function has a landing after it. */
};

/* The edge's site needs only its target, its address and `is_return`. */
static void add_edge(const struct copy *copy, struct call_edge edge)
{
    struct capture frame = capture_of_address("cprobe_frame", edge.frame);

    edge.owner = copy->owner;
    edge.start = edge.start ?: copy->start;
    edge.site.function = copy->start->function;
    edge.site.place.address = edge.site.address;
    edge.site.is_pinned = edge.kind != EDGE_ENTRY;
    edge.site.captures = g_array_append_val(ARRAY_OF(struct capture), frame);
    g_array_append_val(copy->plan->edges, edge);
}

/* Probes on the same line of an inlined copy move off a refused instruction in the same way. */
static void add_inlined_end(const struct copy *copy, uint64_t address)
{
    g_autoptr(GArray) no_captures = ARRAY_OF(struct capture);
    struct site site = {.target = copy->start->target,
                        .address = address,
                        .place = {.address = address, .view = VIEW_LAST},
                        .function = copy->start->function,
                        .captures = no_captures};
    struct probe_addresses addresses;

    if (!site_find_addresses(&site, &addresses, NULL))
        return;
    for (unsigned i = 0; i < addresses.count; i++) {
        const struct expr *frame = frame_address_at(copy->image->info, addresses.each[i]);
        if (frame)
            add_edge(copy, (struct call_edge){
                               .site = {.target = site.target, .address = addresses.each[i]},
                               .kind = EDGE_INLINED_END,
                               .frame = steady_frame(copy->start, frame),
                               .copy = copy->number});
    }
}

static const struct expr *stack_pointer_of(struct image *image)
{
    return expr_register(image->trees, binary_arch(image->binary)->stack_pointer);
}

/*
 * The target of an indirect tail call has no probes. But it returns to the function's caller, so a
 * landing after each direct call sees the end of those calls.
 */
static void add_landings_in_callers(struct copy *copy)
{
    const struct target *target = copy->start->target;
    g_autoptr(GArray) calls =
        calls_of_function(copy->image->binary, copy->function_entry, MOST_CALLERS);

    copy->has_landings = calls->len < MOST_CALLERS;
    FOR_EACH (struct instruction, call, calls)
        copy->has_landings &=
            call->flow != FLOW_CALL || address_takes_probe(target, call->address + call->size);
    FOR_EACH (struct instruction, call, calls) {
        if (copy->has_landings && call->flow == FLOW_CALL)
            add_edge(copy, (struct call_edge){
                               .site = {.target = target, .address = call->address + call->size},
                               .kind = EDGE_LANDING,
                               .follows_call = true,
                               .frame = steady_frame(copy->start, stack_pointer_of(copy->image))});
    }
}

static bool add_program_exits(struct copy *copy, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(GArray) exits = call_exits_find(copy->start->target, copy->function_entry, &cause);
    const struct expr *frame = steady_frame(copy->start, frame_address_at_entry(copy->image->info));
    bool has_unknown_tail_call = false;

    if (!exits)
        return FAIL(error, ERROR_REFUSED, "%s cannot see where %s ends: %s %s.",
                    copy->plan->follower, copy->start->function,
                    copy->is_inlined ? "its caller" : "it", cause->message);
    FOR_EACH (struct call_exit, exit, exits) {
        has_unknown_tail_call |= exit->kind == EXIT_TAIL_CALL;
        add_edge(copy, (struct call_edge){
                           .site = {.target = exit->target, .address = exit->address},
                           .kind = exit->kind == EXIT_TAIL_CALL ? EDGE_TAIL_CALL : EDGE_RETURN,
                           .frame = frame,
                           .is_own = !exit->is_shared && !copy->is_inlined});
    }
    if (has_unknown_tail_call)
        add_landings_in_callers(copy);
    return true;
}

/* After a tail call, the kretprobes of both functions fire, so each ends only its own calls. */
static bool add_exits(struct copy *copy, GError **error)
{
    if (copy->owner != CALL_IN_KERNEL)
        return add_program_exits(copy, error);
    if (!function_takes_probes(copy->start->target, copy->function_entry, error))
        return false;
    add_edge(copy, (struct call_edge){.site = {.target = copy->start->target,
                                               .address = copy->function_entry,
                                               .is_return = true},
                                      .kind = EDGE_RETURN,
                                      .frame = stack_pointer_of(copy->image),
                                      .copy = copy->number,
                                      .is_own = !copy->is_inlined});
    return true;
}

static bool add_inlined_ends(struct copy *copy, const GPtrArray *starts, GError **error)
{
    g_autoptr(InlinedExtent) extent = inlined_extent_new(copy->start);
    g_autoptr(Code) code = code_around(copy->image->binary, copy->start->address, error);
    if (!code)
        return false;
    bool may_leave_function = code->has_indirect_jump;

    FOR_EACH_POINTER (const struct site, start, starts)
        inlined_extent_add_start(extent, start->address);
    g_autoptr(GArray) ends = inlined_extent_ends(extent);
    FOR_EACH (struct inlined_end, end, ends) {
        may_leave_function |= end->leaves_function;
        if (!end->leaves_function)
            add_inlined_end(copy, end->address);
    }
    g_autoptr(GArray) indirect_ends = inlined_extent_indirect_ends(extent);
    FOR_EACH (uint64_t, address, indirect_ends)
        add_inlined_end(copy, *address);
    /* A conditional tail call is not among the ends, and in a program the exits are safe to add. */
    return (!may_leave_function && copy->owner == CALL_IN_KERNEL) || add_exits(copy, error);
}

static const struct expr *direct_call_test(const struct copy *copy, uint64_t address)
{
    struct arena *trees = copy->image->trees;
    const struct expr *return_address = frame_return_address_at(copy->image->info, address);

    if (!copy->has_landings || !return_address)
        return NULL;
    return expr_binary(trees, EXPR_EQUAL,
                       binary_arch(copy->image->binary)->direct_call_target(trees, return_address),
                       expr_address(trees, copy->function_entry));
}

static bool add_entry(const struct copy *copy, const struct site *start, GError **error)
{
    struct debug_info *info = copy->image->info;
    const struct expr *frame = frame_address_at(info, start->address);

    if (!frame && copy->is_inlined)
        return FAIL(error, ERROR_REFUSED,
                    "%s cannot follow an inlined copy of %s, which has no unwinding information.",
                    copy->plan->follower, start->function);
    add_edge(
        copy,
        (struct call_edge){
            .site = {.target = start->target, .address = start->address, .place = start->place},
            .start = start,
            .kind = EDGE_ENTRY,
            .frame = steady_frame(start, frame ?: frame_address_at_entry(info)),
            .copy = copy->number,
            .is_inlined = copy->is_inlined,
            .has_landing = direct_call_test(copy, start->address)});
    return true;
}

static enum call_owner owner_of(const struct site *site)
{
    if (!target_is_program(site->target))
        return CALL_IN_KERNEL;
    return capture_of_goroutine(site).expr ? CALL_OF_GOROUTINE : CALL_OF_THREAD;
}

static void add_unwinding(struct inside_plan *plan, const struct copy *copy)
{
    const struct target *target = copy->start->target;
    g_autoptr(GArray) landings = copy->owner == CALL_OF_GOROUTINE
                                     ? landings_of_goroutines(target, &plan->go.layout)
                                     : landings_of_threads(target);

    FOR_EACH (struct landing, landing, landings)
        add_edge(copy, (struct call_edge){
                           .site = {.target = landing->target, .address = landing->address},
                           .kind = EDGE_LANDING,
                           .frame = landing->stack_pointer});
}

/* `starts` holds the struct sites at which the copy begins. */
static bool add_copy(struct inside_plan *plan, const GPtrArray *starts, GError **error)
{
    const struct site *start = starts->pdata[0];
    const struct instance *instance = start->place.instance;
    struct copy copy = {.plan = plan,
                        .start = start,
                        .image = start->target->image,
                        .owner = owner_of(start),
                        .number = plan->edges->len + 1,
                        .is_inlined = instance_is_inlined(instance),
                        .function_entry = start->entry ?: start->address};

    if (copy.is_inlined)
        copy.function_entry = entry_before_padding(copy.image->info, instance->function->entry);
    if (copy.owner == CALL_OF_GOROUTINE && !plan->has_owner[copy.owner] &&
        !go_runtime_of(start->target, plan->follower, &plan->go, error))
        return false;
    if (!(copy.is_inlined ? add_inlined_ends(&copy, starts, error) : add_exits(&copy, error)))
        return false;
    FOR_EACH_POINTER (const struct site, site, starts) {
        if (!add_entry(&copy, site, error))
            return false;
    }
    if (copy.owner != CALL_IN_KERNEL && !plan->has_owner[copy.owner])
        add_unwinding(plan, &copy);
    plan->has_owner[copy.owner] = true;
    return true;
}

static const void *identity_of(const struct site *site)
{
    return site->place.instance ?: (const void *)site;
}

/* Such a copy runs only during a call of the enclosing one, and its end must not end that call. */
static bool is_nested(GHashTable *copies, const struct instance *instance)
{
    while (instance_is_inlined(instance)) {
        instance = instance_caller(instance);
        if (g_hash_table_contains(copies, instance))
            return true;
    }
    return false;
}

bool call_edges_add(struct inside_plan *plan, const GPtrArray *entries,
                    struct diagnostics *diagnostics, GError **error)
{
    g_autoptr(GHashTable) copies =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GError) first_refusal = NULL;

    FOR_EACH_POINTER (const struct site, site, entries) {
        if (!g_hash_table_contains(copies, identity_of(site)))
            g_hash_table_insert(copies, (void *)identity_of(site), g_ptr_array_new());
        g_ptr_array_add(g_hash_table_lookup(copies, identity_of(site)), (void *)site);
    }
    FOR_EACH_POINTER (const struct site, site, entries) {
        const GPtrArray *starts = g_hash_table_lookup(copies, identity_of(site));
        unsigned earlier = plan->edges->len;
        g_autoptr(GError) refusal = NULL;

        if (site != starts->pdata[0] || is_nested(copies, site->place.instance) ||
            add_copy(plan, starts, &refusal))
            continue;
        g_array_set_size(plan->edges, earlier);
        diagnostics_add_once(diagnostics, diagnostic_of_skip(refusal));
        first_refusal = first_refusal ?: g_steal_pointer(&refusal);
    }
    return plan->edges->len || error_pass(error, &first_refusal);
}
