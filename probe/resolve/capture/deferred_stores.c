#include "deferred_stores.h"

#include "binary/code.h"
#include "dwarf/statements.h"

static bool is_global_or_in_frame(const struct arch *arch, const struct expr *address)
{
    int64_t offset;
    const struct expr *base = expr_base(address, &offset);
    return base->op == EXPR_ADDRESS ||
           (base->op == EXPR_REGISTER &&
            (base->value == arch->stack_pointer || base->value == arch->frame_pointer));
}

static bool accesses(const struct instruction *at, const struct expr *address)
{
    int64_t offset;
    const struct expr *base = expr_base(address, &offset);

    if (base->op == EXPR_ADDRESS)
        return at->reference == base->value;
    return at->slot_size && at->slot_base == (int)base->value && at->slot_offset == offset;
}

static bool loop_may_omit_store(const struct code *code, const struct instruction *start,
                                const struct expr *address)
{
    g_autoptr(GHashTable) reached = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) pending = g_ptr_array_new();
    bool reaches_store = false, may_be_read = address->op == EXPR_ADDRESS;

    g_ptr_array_add(pending, (void *)start);
    while (pending->len) {
        const struct instruction *at = g_ptr_array_steal_index(pending, pending->len - 1);
        bool is_store = at->stores && accesses(at, address);
        reaches_store |= is_store && !at->sets_constant;
        may_be_read |= at->flow == FLOW_CALL || accesses(at, address);
        if (at->flow == FLOW_CALL || is_store)
            continue;
        const struct instruction *successors[] = {instruction_may_go_on(at) ? code_next(code, at)
                                                                            : NULL,
                                                  at->target ? code_at(code, at->target) : NULL};
        for (unsigned i = 0; i < G_N_ELEMENTS(successors); i++) {
            if (successors[i] && g_hash_table_add(reached, (void *)successors[i]))
                g_ptr_array_add(pending, (void *)successors[i]);
        }
    }
    /* The compiler deletes the stores to a stack slot that nothing reads afterwards. */
    return (reaches_store || !may_be_read) && g_hash_table_contains(reached, start);
}

bool store_may_be_deferred(const struct site *site, const struct expr *value)
{
    struct binary *binary = site->target->image->binary;
    const struct expr *load = value ? expr_low_bits(value, 1) : NULL;

    if (!load || load->op != EXPR_LOAD || !is_global_or_in_frame(binary_arch(binary), load->a) ||
        function_optimizer(site->place.instance->function) == OPTIMIZER_NONE)
        return false;
    g_autoptr(Code) code = code_around(binary, site->place.address, NULL);
    const struct instruction *start = code ? code_at(code, site->place.address) : NULL;
    return start && loop_may_omit_store(code, start, load->a);
}
