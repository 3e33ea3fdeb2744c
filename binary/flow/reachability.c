/* Separates reachable instructions from data, by following control flow. */
#include "binary/reachability.h"

#include "binary/go_code.h"
#include "binary/jumps.h"

struct walk {
    struct binary *binary;
    const struct code *code;
    bool *is_reached;
    GPtrArray *pending; /* struct instruction */
    bool makes_calls, jumps_indirectly;
};

static void reach(struct walk *walk, const struct instruction *instruction)
{
    if (!instruction || walk->is_reached[code_index_of(walk->code, instruction)])
        return;
    walk->is_reached[code_index_of(walk->code, instruction)] = true;
    g_ptr_array_add(walk->pending, (void *)instruction);
}

/* Returns the instruction that contains the address, or NULL. */
static const struct instruction *instruction_around(const struct code *code, uint64_t address)
{
    const struct instruction *before = code_before(code, address);
    return before && address < before->address + before->size ? before : NULL;
}

/*
 * A jump into the middle of an instruction may skip a lock prefix. Any other such jump shows that
 * the decoding is wrong, and gives false.
 */
static bool reach_address(struct walk *walk, uint64_t address)
{
    const struct instruction *around = instruction_around(walk->code, address);
    struct instruction inner;

    reach(walk, around);
    return !around || around->address == address ||
           (code_decode(walk->binary, address, &inner) &&
            address + inner.size == around->address + around->size);
}

static bool follow_direct_flow(struct walk *walk, uint64_t start)
{
    bool is_decoded = reach_address(walk, start);
    while (is_decoded && walk->pending->len) {
        const struct instruction *at =
            g_ptr_array_steal_index(walk->pending, walk->pending->len - 1);
        struct instruction plain = jump_without_thunk(walk->binary, at);

        walk->makes_calls |= at->flow == FLOW_CALL;
        walk->jumps_indirectly |= plain.flow == FLOW_JUMP && !plain.target;
        if (instruction_may_go_on(at))
            reach(walk, code_next(walk->code, at));
        is_decoded = !at->target || reach_address(walk, at->target);
    }
    return is_decoded;
}

/*
 * Code computes the address of a label in the same way as that of data, but loads nothing through a
 * label.
 */
static bool reads_its_reference(const struct code *code, const struct instruction *instruction)
{
    if (instruction->loads_reference)
        return true;
    for (const struct instruction *at = code_next(code, instruction); at;
         at = code_next(code, at)) {
        if (at->uses_memory && !at->stores && (at->reads & instruction->writes))
            return true;
        if ((at->writes & instruction->writes) || !instruction_may_go_on(at))
            break;
    }
    return false;
}

static bool reads_unreached_bytes(const struct walk *walk)
{
    FOR_EACH (struct instruction, at, walk->code->instructions) {
        const struct instruction *named = instruction_around(walk->code, at->reference);
        if (named && walk->is_reached[code_index_of(walk->code, at)] &&
            !walk->is_reached[code_index_of(walk->code, named)] &&
            reads_its_reference(walk->code, at))
            return true;
    }
    return false;
}

/* After an exception or a panic, the runtime resumes a caller at a place that no jump leads to. */
static bool may_have_landing_pads(const struct walk *walk)
{
    return walk->makes_calls &&
           (binary_has_go_code(walk->binary) ||
            elf_file_section_bytes(binary_file(walk->binary), ".gcc_except_table").size);
}

bool *code_reachable_from(struct binary *binary, const struct code *code, uint64_t start)
{
    g_autofree bool *is_reached = g_new0(bool, code->instructions->len);
    g_autoptr(GPtrArray) pending = g_ptr_array_new();
    struct walk walk = {
        .binary = binary, .code = code, .is_reached = is_reached, .pending = pending};

    if (!follow_direct_flow(&walk, start))
        return NULL;
    if (reads_unreached_bytes(&walk))
        return walk.jumps_indirectly ? NULL : g_steal_pointer(&is_reached);
    if (walk.jumps_indirectly || may_have_landing_pads(&walk))
        memset(is_reached, true, code->instructions->len);
    return g_steal_pointer(&is_reached);
}
