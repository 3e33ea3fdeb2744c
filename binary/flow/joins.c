#include "binary/joins.h"

/* The registers whose present values can last until the join, by each way into it. */
struct lasting {
    uint64_t by_running_on, by_jump;
};

struct join_search {
    const struct code *code;
    const struct instruction *first, *join;
    uint64_t registers, clobbered_by_calls;
    struct lasting *before; /* each instruction */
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

static struct lasting lasting_after(const struct join_search *search, const struct instruction *at)
{
    const struct instruction *next = instruction_may_go_on(at) ? code_next(search->code, at) : NULL;
    const struct instruction *target =
        at->flow == FLOW_CALL ? NULL : code_at(search->code, at->target);
    struct lasting lasting = {0};

    if (next == search->join)
        lasting.by_running_on = search->registers;
    else if (next)
        lasting = search->before[next - search->first];
    if (target == search->join) {
        lasting.by_jump |= search->registers;
    } else if (target) {
        lasting.by_running_on |= search->before[target - search->first].by_running_on;
        lasting.by_jump |= search->before[target - search->first].by_jump;
    }
    return lasting;
}

/* One pass from the last instruction to the first. Returns whether it has learnt anything. */
static bool spread_backwards(const struct join_search *search)
{
    bool has_changed = false;
    for (unsigned i = search->code->instructions->len; i-- > 0;) {
        struct lasting lasting = lasting_after(search, &search->first[i]);
        uint64_t kept = ~written_by(search, &search->first[i]);

        lasting.by_running_on &= kept;
        lasting.by_jump &= kept;
        has_changed |= lasting.by_running_on != search->before[i].by_running_on ||
                       lasting.by_jump != search->before[i].by_jump;
        search->before[i] = lasting;
    }
    return has_changed;
}

static uint64_t only_by_jump(struct lasting lasting)
{
    return lasting.by_jump & ~lasting.by_running_on;
}

bool code_jumps_bring_other_values(const struct arch *arch, const struct code *code, uint64_t entry,
                                   const struct instruction *join, uint64_t registers)
{
    g_autofree struct lasting *before = g_new0(struct lasting, code->instructions->len);
    struct join_search search = {.code = code,
                                 .first = (const void *)code->instructions->data,
                                 .join = join,
                                 .registers = registers,
                                 .clobbered_by_calls = ~arch->preserved_registers,
                                 .before = before};

    while (spread_backwards(&search))
        continue;
    FOR_EACH (struct instruction, at, code->instructions) {
        if (only_by_jump(lasting_after(&search, at)) & written_by(&search, at))
            return true;
    }
    const struct instruction *start = code_at(code, entry);
    return start && only_by_jump(before[start - search.first]);
}
