#include "exit_search.h"

#include "../target/imports.h"
#include "binary/jumps.h"
#include "binary/reachability.h"
#include "binary/symbols.h"
#include "dwarf/frames.h"
#include "resolve/refusals.h"

/* A single IFUNC of glibc can have a dozen implementations, most of them in several fragments. */
enum { MOST_BODIES = 128 };

/* The part of one function's code that the search has visited. */
struct covered_part {
    struct code_address first; /* the code's first instruction */
    bool *is_reached;          /* the result of code_reachable_from() */
};

struct search {
    struct code_address entry;
    GArray *exits;  /* struct call_exit */
    GArray *bodies; /* struct covered_part */
    bool may_miss_calls;
    unsigned bodies_tried;
    /* why the latest body could not be covered, as a phrase that follows the function's name */
    const char *obstacle;
};

/* The code of one function, while its exits are being found. */
struct body {
    const struct target *target;
    struct binary *binary;
    const struct code *code;
    bool is_shared;
};

static bool fail_search(struct search *search, const char *obstacle)
{
    search->obstacle = obstacle;
    return false;
}

static bool add_exit(struct search *search, struct call_exit exit)
{
    FOR_EACH (struct call_exit, known, search->exits) {
        if (known->target == exit.target && known->address == exit.address)
            return true;
    }
    if (!address_takes_probe(exit.target, exit.address))
        return fail_search(search, "leaves by an instruction that the kernel cannot probe");
    g_array_append_val(search->exits, exit);
    return true;
}

static bool add_exit_at(struct search *search, const struct body *body,
                        const struct instruction *instruction, enum exit_kind kind)
{
    return add_exit(search, (struct call_exit){.target = body->target,
                                               .address = instruction->address,
                                               .kind = kind,
                                               .is_shared = body->is_shared});
}

static bool cover(struct search *search, struct code_address start);

/* Searches from each struct code_address. If any search fails, the results of all are undone. */
static bool cover_all(struct search *search, const GArray *starts)
{
    unsigned exits = search->exits->len, bodies = search->bodies->len;
    FOR_EACH (struct code_address, start, starts) {
        if (cover(search, *start))
            continue;
        g_array_set_size(search->exits, exits);
        g_array_set_size(search->bodies, bodies);
        return false;
    }
    return true;
}

static bool follow_slot(struct search *search, const struct target *target, uint64_t slot)
{
    g_autoptr(GArray) destinations =
        slot ? got_slot_destinations(target, slot, search->entry.target) : NULL;
    return destinations && cover_all(search, destinations);
}

static bool follow_to(struct search *search, const struct body *body, uint64_t address)
{
    struct code_address start = {.target = body->target, .address = address};
    g_autoptr(GArray) starts = g_array_append_val(ARRAY_OF(struct code_address), start);
    uint64_t slot = plt_stub_got_slot(body->binary, address);

    return slot ? follow_slot(search, body->target, slot) : cover_all(search, starts);
}

/* A probe on a conditional jump would also fire when the jump is not taken, so the probe goes on
 * the jump's target. */
static bool add_unknown_tail_call_to(struct search *search, const struct body *body,
                                     uint64_t address)
{
    return add_exit(search, (struct call_exit){.target = body->target,
                                               .address = address,
                                               .kind = EXIT_TAIL_CALL,
                                               .is_shared = true});
}

static bool follow_direct_jump(struct search *search, const struct body *body,
                               const struct instruction *jump)
{
    /* Assembly may jump into one of its own instructions, to skip a lock prefix. */
    const struct instruction *own = code_before(body->code, jump->target);
    if ((own && jump->target < own->address + own->size) || follow_to(search, body, jump->target))
        return true;
    return jump->flow == FLOW_JUMP ? add_exit_at(search, body, jump, EXIT_TAIL_CALL)
                                   : add_unknown_tail_call_to(search, body, jump->target);
}

/* Returns whether the stack frame has been popped before the jump. On arm64, clang before 15 leaves
 * epilogues out of the unwind tables, so the instructions are checked too. */
static bool has_left_frame(const struct body *body, const struct instruction *jump)
{
    struct debug_info *info = body->target->image->info;
    const struct expr *frame = frame_address_at(info, jump->address);

    return !frame || expr_equal(frame, frame_address_at_entry(info)) ||
           (binary_arch(body->binary)->link_register >= 0 &&
            jump_follows_epilogue(body->binary, body->code, jump));
}

static bool follow_indirect_jump(struct search *search, const struct body *body,
                                 const struct instruction *jump)
{
    uint64_t slot = jump_got_slot(body->binary, body->code, jump);
    if (!slot && (jump_is_switch(body->binary, body->code, jump) || !has_left_frame(body, jump)))
        return true;
    return follow_slot(search, body->target, slot) ||
           add_exit_at(search, body, jump, EXIT_TAIL_CALL);
}

/* A retpoline calls a label of its own, and then uses `ret` as an indirect jump. */
static bool calls_own_label(const struct body *body, const struct instruction *call)
{
    const struct symbol *symbol =
        code_at(body->code, call->target) ? symbol_at(body->binary, call->target) : NULL;
    return symbol && symbol->address != call->target && call->target != call->address + call->size;
}

static bool is_padding(const struct instruction *instruction)
{
    return instruction->flow == FLOW_NEXT && !instruction->writes && !instruction->stores;
}

/* Returns whether execution runs past the last instruction. Compiled code never does: it ends in a
 * jump, a trap or a call that does not return, perhaps followed by padding. */
static bool falls_through(const struct code *code, const struct instruction *last)
{
    while (last && is_padding(last))
        last = code_before(code, last->address - 1);
    return !last || last->flow == FLOW_NEXT || last->flow == FLOW_BRANCH;
}

/* Assembly may fall through into the next function, past some padding. */
static void follow_past_end(struct search *search, const struct body *body,
                            const struct instruction *last)
{
    uint64_t next = last->address + last->size;
    struct instruction padding;

    if (!falls_through(body->code, last))
        return;
    while (!symbol_at(body->binary, next) && !frame_address_at(body->target->image->info, next) &&
           code_decode(body->binary, next, &padding) && padding.flow == FLOW_NEXT)
        next += padding.size;
    follow_to(search, body, next);
}

static bool cover_instruction(struct search *search, const struct body *body,
                              const struct instruction *instruction)
{
    struct instruction plain = jump_without_thunk(body->binary, instruction);
    const struct instruction *at = &plain;

    if (at->flow == FLOW_RETURN)
        return add_exit_at(search, body, at, EXIT_RETURN);
    if (at->flow == FLOW_CALL)
        return !calls_own_label(body, at) ||
               fail_search(search, "calls a label of its own, as a retpoline does");
    if (at->flow == FLOW_JUMP && !at->target)
        return follow_indirect_jump(search, body, at);
    if (at->target && !follow_direct_jump(search, body, at))
        return false;
    if (!code_next(body->code, instruction))
        follow_past_end(search, body, at);
    return true;
}

static bool is_covered(const struct search *search, struct code_address first, unsigned index)
{
    FOR_EACH (struct covered_part, known, search->bodies) {
        if (known->first.target == first.target && known->first.address == first.address &&
            known->is_reached[index])
            return true;
    }
    return false;
}

static bool cover(struct search *search, struct code_address start)
{
    struct binary *binary = start.target->image->binary;
    g_autoptr(Code) code = code_around(binary, start.address, NULL);

    if (!code || !code->is_complete || !code_at(code, start.address))
        return fail_search(search, "has instructions that cannot be decoded");
    bool is_own = start.target == search->entry.target && code_at(code, search->entry.address);
    struct body body = {
        .target = start.target, .binary = binary, .code = code, .is_shared = !is_own};
    struct covered_part part = {
        .first = {.target = start.target,
                  .address = g_array_index(code->instructions, struct instruction, 0).address}};

    search->may_miss_calls |=
        is_own && search->bodies->len && start.address == search->entry.address;
    if (is_covered(search, part.first, code_index_of(code, code_at(code, start.address))))
        return true;
    if (++search->bodies_tried > MOST_BODIES)
        return false;
    part.is_reached = code_reachable_from(binary, code, start.address);
    if (!part.is_reached)
        return fail_search(search, "has data that cannot be told from its instructions");
    g_array_append_val(search->bodies, part);
    FOR_EACH (struct instruction, at, code->instructions) {
        if (!part.is_reached[code_index_of(code, at)])
            search->may_miss_calls |= at->flow == FLOW_RETURN;
        else if (!cover_instruction(search, &body, at))
            return false;
    }
    return true;
}

static void clear_part(void *part)
{
    g_free(((struct covered_part *)part)->is_reached);
}

GArray *call_exits_find(const struct target *target, uint64_t entry, GError **error)
{
    g_autoptr(GArray) exits = ARRAY_OF(struct call_exit);
    g_autoptr(GArray) bodies = ARRAY_OF(struct covered_part);
    struct search search = {
        .entry = {.target = target, .address = entry}, .exits = exits, .bodies = bodies};

    g_array_set_clear_func(bodies, clear_part);
    if (!cover(&search, search.entry))
        return FAIL_NULL(error, ERROR_REFUSED, "%s", search.obstacle);
    FOR_EACH (struct call_exit, exit, exits)
        exit->may_miss_calls = search.may_miss_calls;
    return g_steal_pointer(&exits);
}
