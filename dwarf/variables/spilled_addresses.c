#include "spilled_addresses.h"

#include "../instances_private.h"
#include "binary/code.h"

/* The instruction that runs next in this frame, if nothing else can. */
static const struct instruction *only_successor(const struct code *code,
                                                const struct instruction *at)
{
    const struct instruction *next = code_next(code, at);
    return (at->flow == FLOW_NEXT || at->flow == FLOW_CALL) && next && !next->is_target ? next
                                                                                        : NULL;
}

static bool is_behind_slot(struct debug_info *info, struct location location,
                           const struct instruction *store)
{
    const struct expr *slot = expr_offset(
        info->trees, expr_register(info->trees, info->arch->stack_pointer), store->slot_offset);
    return location.count == 1 && location.pieces->kind == PIECE_MEMORY &&
           expr_equal(location.pieces->expr, expr_load(info->trees, slot, sizeof(uint64_t)));
}

static bool changes_slot(const struct arch *arch, const struct instruction *at,
                         const struct instruction *store)
{
    if (at->flow != FLOW_CALL && (at->writes & REGISTER_BIT(arch->stack_pointer)))
        return true;
    return at->stores && at->slot_size && at->slot_base == store->slot_base &&
           at->slot_offset < store->slot_offset + store->slot_size &&
           store->slot_offset < at->slot_offset + at->slot_size;
}

/* The store whose slot the location reads, if the slot is still the same at `end`; or NULL. */
static const struct instruction *find_lasting_store(struct debug_info *info,
                                                    const struct code *code, uint64_t entry,
                                                    const struct instruction *end,
                                                    struct location location)
{
    const struct instruction *store = NULL;
    for (const struct instruction *at = code_at(code, entry); at != end;
         at = only_successor(code, at)) {
        if (!at)
            return NULL;
        if (at->saved_register >= 0 && at->slot_base == (int)info->arch->stack_pointer &&
            at->slot_size == sizeof(uint64_t) && is_behind_slot(info, location, at))
            store = at;
        else if (store && changes_slot(info->arch, at, store))
            store = NULL;
    }
    return store;
}

bool find_spilled_address(const struct place *place, const struct variable *variable,
                          struct location *location)
{
    struct debug_info *info = info_of(place->instance);
    if (!place->is_past_prologue || instance_language(place->instance) != LANGUAGE_RUST)
        return false;
    g_autoptr(Code) code = code_around(info->binary, place->address, NULL);
    g_autoptr(GArray) ranges = variable_ranges(place, variable);
    uint64_t start = UINT64_MAX;

    FOR_EACH (struct range, range, ranges) {
        if (range->start > place->address)
            start = MIN(start, range->start);
    }
    const struct instruction *end = code ? code_at(code, start) : NULL;
    if (!end)
        return false;
    struct place later = {.address = start, .instance = place->instance, .view = VIEW_LAST};
    struct location found = variable_location(&later, variable);
    const struct instruction *store =
        find_lasting_store(info, code, place->instance->entry, end, found);
    if (!store || store->address >= place->address)
        return false;
    *location = found;
    return true;
}
