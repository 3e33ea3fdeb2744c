/* Finds which register definitions reach a join, by backward data flow analysis. */
#include "binary/joins.h"

/* The registers whose current values can survive until the join, for each way of entering it. */
struct surviving {
    uint64_t by_fall_through, by_jump;
};

struct join_search {
    const struct code *code;
    const struct instruction *first, *join;
    uint64_t registers, clobbered_by_calls;
    struct surviving *before; /* the state before each instruction */
};

bool code_joins_at(const struct code *code, const struct instruction *instruction)
{
    const struct instruction *before = code_before(code, instruction->address - 1);
    return instruction->is_target && before && instruction_may_go_on(before) &&
           code_next(code, before) == instruction;
}

static uint64_t written_by(const struct join_search *search, const struct instruction *at)
{
    return at->writes | (at->flow == FLOW_CALL ? search->clobbered_by_calls : 0);
}

static struct surviving surviving_after(const struct join_search *search,
                                        const struct instruction *at)
{
    const struct instruction *next = instruction_may_go_on(at) ? code_next(search->code, at) : NULL;
    const struct instruction *target =
        at->flow == FLOW_CALL ? NULL : code_at(search->code, at->target);
    struct surviving surviving = {0};

    if (next == search->join)
        surviving.by_fall_through = search->registers;
    else if (next)
        surviving = search->before[next - search->first];
    if (target == search->join) {
        surviving.by_jump |= search->registers;
    } else if (target) {
        surviving.by_fall_through |= search->before[target - search->first].by_fall_through;
        surviving.by_jump |= search->before[target - search->first].by_jump;
    }
    return surviving;
}

/* Makes one pass from the last instruction to the first. Returns whether anything changed. */
static bool spread_backwards(const struct join_search *search)
{
    bool has_changed = false;
    for (unsigned i = search->code->instructions->len; i-- > 0;) {
        struct surviving surviving = surviving_after(search, &search->first[i]);
        uint64_t kept = ~written_by(search, &search->first[i]);

        surviving.by_fall_through &= kept;
        surviving.by_jump &= kept;
        has_changed |= surviving.by_fall_through != search->before[i].by_fall_through ||
                       surviving.by_jump != search->before[i].by_jump;
        search->before[i] = surviving;
    }
    return has_changed;
}

static uint64_t only_by_jump(struct surviving surviving)
{
    return surviving.by_jump & ~surviving.by_fall_through;
}

bool code_jumps_bring_other_values(const struct arch *arch, const struct code *code, uint64_t entry,
                                   const struct instruction *join, uint64_t registers)
{
    g_autofree struct surviving *before = g_new0(struct surviving, code->instructions->len);
    struct join_search search = {.code = code,
                                 .first = (const void *)code->instructions->data,
                                 .join = join,
                                 .registers = registers,
                                 .clobbered_by_calls = ~arch->preserved_registers,
                                 .before = before};

    while (spread_backwards(&search))
        continue;
    FOR_EACH (struct instruction, at, code->instructions) {
        if (only_by_jump(surviving_after(&search, at)) & written_by(&search, at))
            return true;
    }
    const struct instruction *start = code_at(code, entry);
    return start && only_by_jump(before[start - search.first]);
}
