/* Whether a function still returns its result. DWARF does not say, but its callers' code does. */
#include "types.h"

#include "binary/arch.h"
#include "binary/code.h"
#include "binary/symbols.h"
#include "instances_private.h"
#include "operations.h"

/* What the callers of a function are seen to do with its result. */
enum result_use { NEVER_CALLED, IGNORED, PASSED_ON, READ };

/* One caller that may want the result outweighs any number that do not. */
static enum result_use stronger_use(enum result_use a, enum result_use b)
{
    if (a == READ || b == READ)
        return READ;
    if (a == PASSED_ON || b == PASSED_ON)
        return PASSED_ON;
    return a == NEVER_CALLED ? b : a;
}

static enum result_use use_from(struct debug_info *info, uint64_t address,
                                enum result_use if_returned)
{
    uint64_t wanted = REGISTER_BIT(info->arch->return_value);
    struct instruction at;

    for (int i = 0; i < 32 && code_decode(info->binary, address, &at); i++) {
        if ((at.reads & wanted) && at.reads != UINT64_MAX)
            return READ;
        if (at.flow == FLOW_RETURN)
            return if_returned;
        if ((at.writes & wanted) || at.flow == FLOW_CALL ||
            (!instruction_may_go_on(&at) && !at.target))
            return IGNORED;
        address = at.flow == FLOW_JUMP ? at.target : address + at.size;
    }
    return PASSED_ON;
}

/* What becomes of a result that the caller returns as its own. */
static enum result_use use_by_returning(struct debug_info *info, struct function_range *caller)
{
    const struct type *result = type_of(info, &caller->die);
    const struct symbol *symbol = symbol_at(info->binary, die_entry(&caller->die));
    bool is_in_register = type_is_integer(result) || type_is_address(result);

    if (!result)
        return IGNORED;
    return is_in_register && symbol && !symbol_is_clone(symbol) ? READ : PASSED_ON;
}

/* Only a local function can lose its result, so its callers are in the same unit. */
static enum result_use use_of_result(struct debug_info *info, uint64_t entry)
{
    struct unit *unit = unit_at(info, entry);
    if (!unit || !unit_function_at(info, unit, entry))
        return NEVER_CALLED;
    if (unit->result_uses)
        return GPOINTER_TO_SIZE(g_hash_table_lookup(unit->result_uses, KEY(entry)));

    unit->result_uses = g_hash_table_new(NULL, NULL);
    FOR_EACH (struct function_range, caller, unit->functions) {
        g_autoptr(Code) code = code_around(info->binary, caller->range.start, NULL);
        enum result_use if_returned = use_by_returning(info, caller);

        for (unsigned i = 0; code && i < code->instructions->len; i++) {
            const struct instruction *call =
                &g_array_index(code->instructions, struct instruction, i);
            if (!call->target || (call->flow != FLOW_CALL && code_at(code, call->target)))
                continue;
            enum result_use use = call->flow == FLOW_CALL
                                      ? use_from(info, call->address + call->size, if_returned)
                                      : if_returned;
            void *callee = KEY(call->target);
            use =
                stronger_use(use, GPOINTER_TO_SIZE(g_hash_table_lookup(unit->result_uses, callee)));
            g_hash_table_insert(unit->result_uses, callee, KEY(use));
        }
    }
    return use_of_result(info, entry);
}

/* If not, a caller that reads the register afterwards has kept something of its own there. */
static bool may_write_result(struct debug_info *info, uint64_t entry)
{
    g_autoptr(Code) code = code_around(info->binary, entry, NULL);
    for (unsigned i = 0; code && i < code->instructions->len; i++) {
        const struct instruction *at = &g_array_index(code->instructions, struct instruction, i);
        if ((at->writes & REGISTER_BIT(info->arch->return_value)) || at->flow == FLOW_CALL ||
            (at->flow == FLOW_JUMP && !code_at(code, at->target)))
            return true;
    }
    return false;
}

/* When no caller wants a result, gcc makes a clone without it, and clang may just leave it out. */
bool debug_may_drop_result(const struct instance *function)
{
    struct debug_info *info = info_of(function);
    Dwarf_Die die = *instance_die(function);
    uint64_t entry = function->entry;
    const struct symbol *symbol = symbol_at(info->binary, entry);

    if (die_number(&die, DW_AT_calling_convention, 0) == DW_CC_nocall)
        return true;
    if (!symbol)
        return false;
    if (symbol_is_clone(symbol))
        return use_of_result(info, entry) != READ || !may_write_result(info, entry);

    bool is_optimized =
        dwarf_hasattr(&die, DW_AT_call_all_calls) || dwarf_hasattr(&die, DW_AT_GNU_all_call_sites);
    if (symbol->strength || !is_optimized || !strstr(unit_producer(info, die.cu), "clang"))
        return false;
    /* Where the result and the first parameter share a register, returning that takes no code. */
    return use_of_result(info, entry) == IGNORED ||
           (info->arch->link_register < 0 && !may_write_result(info, entry));
}
