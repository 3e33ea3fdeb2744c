#include "frame_stores.h"

#include "binary/jumps.h"
#include "dwarf/frames.h"

enum { MOST_PARTS = 64 };

/* A forward data-flow analysis, whose state is the set of parts that may still be unwritten. */
struct analysis {
    struct image *image;
    const struct code *code;
    const struct frame_object *object;
    int64_t object_depth;
    uint64_t *unwritten; /* before each instruction */
    GPtrArray *pending;  /* struct instruction */
    GPtrArray *cases;    /* struct instruction: where a jump table may lead; made on first use */
};

uint64_t frame_object_parts_in(const struct frame_object *object, struct stack_slot slot)
{
    const struct stack_slot *whole = &object->slot;
    int64_t start = MAX(slot.offset - whole->offset, 0);
    int64_t end = MIN(slot.offset + (int64_t)slot.size - whole->offset, (int64_t)whole->size);

    if (slot.base != whole->base || start >= end)
        return 0;
    int64_t part_size = (int64_t)((whole->size + MOST_PARTS - 1) / MOST_PARTS);
    int64_t first = start / part_size, last = (end - 1) / part_size;
    return UINT64_MAX >> (MOST_PARTS - 1 - last) & UINT64_MAX << first;
}

/* Returns how far the register is below the canonical frame address, or 0. A push changes this. */
static int64_t depth_of(struct image *image, unsigned base, uint64_t address)
{
    const struct expr *frame = frame_address_at(image->info, address);
    int64_t depth = 0;
    const struct expr *start = frame ? expr_base(frame, &depth) : NULL;

    return start && start->op == EXPR_REGISTER && start->value == base ? depth : 0;
}

static uint64_t parts_written_by(const struct analysis *analysis, const struct instruction *at)
{
    const struct frame_object *object = analysis->object;
    const struct arch *arch = binary_arch(analysis->image->binary);
    unsigned base = object->slot.base;
    struct stack_slot slot = {.base = base, .offset = at->slot_offset, .size = at->slot_size};
    bool copies_base = at->copies && at->reads == REGISTER_BIT(base);
    bool moves_frame = (at->writes & REGISTER_BIT(arch->stack_pointer)) && at->writes != UINT64_MAX;

    if (at->address == object->harmless_reference || at->flow != FLOW_NEXT)
        return 0;
    if (copies_base) {
        slot = (struct stack_slot){.base = base, .size = 1};
    } else if (!at->slot_size) {
        /* The instruction may compute any address in the frame, or store there by an index. */
        bool is_indexed = at->uses_memory || at->adds_registers;
        if (!(at->reads & REGISTER_BIT(base)) || moves_frame || (at->uses_memory && !at->stores))
            return 0;
        return !is_indexed || object->may_be_indexed ? UINT64_MAX : 0;
    } else if (at->slot_base != (int)base || (at->uses_memory && !at->stores)) {
        return 0;
    }
    slot.offset += analysis->object_depth - depth_of(analysis->image, base, at->address);
    uint64_t parts = frame_object_parts_in(object, slot);
    return parts && !at->uses_memory ? UINT64_MAX : parts;
}

static void reach(struct analysis *analysis, const struct instruction *at, uint64_t unwritten)
{
    uint64_t *known = at ? &analysis->unwritten[code_index_of(analysis->code, at)] : NULL;

    if (known && (unwritten & ~*known)) {
        *known |= unwritten;
        g_ptr_array_add(analysis->pending, (void *)at);
    }
}

/* Returns the instructions that no direct path reaches, apart from the padding between blocks. */
static GPtrArray *switch_cases(const struct code *code)
{
    GPtrArray *cases = g_ptr_array_new();
    g_autoptr(GHashTable) targets = g_hash_table_new(NULL, NULL);
    bool is_reached = true;

    FOR_EACH (struct instruction, at, code->instructions)
        g_hash_table_add(targets, KEY(at->target));
    FOR_EACH (struct instruction, at, code->instructions) {
        bool is_padding = at->flow == FLOW_NEXT && !at->writes && !at->stores && !at->reads;
        if (!is_reached && is_padding && !g_hash_table_contains(targets, KEY(at->address)))
            continue;
        if (!is_reached && !g_hash_table_contains(targets, KEY(at->address)))
            g_ptr_array_add(cases, at);
        is_reached = instruction_may_go_on(at);
    }
    return cases;
}

static void follow(struct analysis *analysis, const struct instruction *at)
{
    const struct code *code = analysis->code;
    uint64_t unwritten =
        analysis->unwritten[code_index_of(code, at)] & ~parts_written_by(analysis, at);

    if (instruction_may_go_on(at) && !at->is_trap)
        reach(analysis, code_next(code, at), unwritten);
    if (at->flow == FLOW_BRANCH || at->flow == FLOW_JUMP)
        reach(analysis, code_at(code, at->target), unwritten);
    if (at->flow != FLOW_JUMP || at->target || !jump_is_switch(analysis->image->binary, code, at))
        return;
    if (!analysis->cases)
        analysis->cases = switch_cases(code);
    FOR_EACH_POINTER (const struct instruction, start, analysis->cases)
        reach(analysis, start, unwritten);
}

uint64_t frame_object_unwritten_parts(struct image *image, const struct frame_object *object,
                                      uint64_t entry, uint64_t address)
{
    g_autoptr(Code) code = code_around(image->binary, address, NULL);
    const struct instruction *goal = code ? code_at(code, address) : NULL;
    if (!goal)
        return 0;

    g_autofree uint64_t *unwritten = g_new0(uint64_t, code->instructions->len);
    g_autoptr(GPtrArray) pending = g_ptr_array_new();
    struct analysis analysis = {.image = image,
                                .code = code,
                                .object = object,
                                .object_depth =
                                    depth_of(image, object->slot.base, object->described_at),
                                .unwritten = unwritten,
                                .pending = pending};

    reach(&analysis, code_at(code, entry), frame_object_parts_in(object, object->slot));
    while (pending->len) {
        const struct instruction *next = g_ptr_array_steal_index(pending, pending->len - 1);
        follow(&analysis, next);
    }
    g_clear_pointer(&analysis.cases, g_ptr_array_unref);
    return unwritten[code_index_of(code, goal)];
}
