/* Moves a probe on a function's entry past the prologue, to where it can read the parameters. */
#include "../variables/early_changes.h"
#include "../variables/operations.h"
#include "../variables/prologue.h"
#include "dwarf/statements.h"

/* Whether each call passes from `entry` to `address` exactly once. */
static bool is_reached_once(const struct code *code, uint64_t entry, uint64_t address)
{
    FOR_EACH (struct instruction, at, code->instructions) {
        bool is_before = at->address >= entry && at->address < address;
        bool lands_before = at->target > entry && at->target <= address;
        bool goes_straight_on = at->flow == FLOW_NEXT || at->flow == FLOW_CALL;
        if (!goes_straight_on && is_before != lands_before)
            return false;
    }
    return code_at(code, address);
}

/* Unoptimized Rust describes a parameter that is passed by its address only from the body on. */
static bool find_late_description(const struct place *place, const struct variable *variable,
                                  struct arrival *arrival)
{
    if (variable->kind != VARIABLE_PARAMETER || instance_language(place->instance) != LANGUAGE_RUST)
        return false;
    g_autoptr(GArray) ranges = variable_ranges(place, variable);
    *arrival = (struct arrival){.address = prologue_end(place->instance), .is_certain = true};
    return ranges->len && g_array_index(ranges, struct range, 0).start == arrival->address;
}

/*
 * Returns the first address at which the prologue has stored all the parameters that it is seen to
 * store, or 0 if there are none.
 */
static uint64_t last_arrival(struct debug_info *info, const struct place *place)
{
    g_autoptr(GArray) variables = variables_at(place, SCOPE_FUNCTION);
    uint64_t last = 0;

    FOR_EACH (struct variable, variable, variables) {
        struct arrival arrival;
        bool is_found = find_arrival(info, place, variable, &arrival) ||
                        find_late_description(place, variable, &arrival);
        if (!is_found || !arrival.is_certain || arrival.address <= MAX(last, place->address))
            continue;
        g_autoptr(Code) code = code_around(info->binary, place->address, NULL);
        if (code && code_at(code, place->address) &&
            is_reached_once(code, place->address, code_before(code, arrival.address - 1)->address))
            last = arrival.address;
    }
    return last;
}

static uint64_t count_missing_bits(const struct place *place)
{
    g_autoptr(GArray) variables = variables_at(place, SCOPE_FUNCTION);
    uint64_t missing = 0;

    FOR_EACH (struct variable, variable, variables) {
        if (variable->kind == VARIABLE_PARAMETER &&
            type_kind(variable_type(place, variable)) != TYPE_FLOAT)
            missing += location_missing_bits(variable_location(place, variable),
                                             type_size(variable_type(place, variable)) * 8);
    }
    return missing;
}

/*
 * Optimized code may overwrite one parameter before it stores another. More parameters may then be
 * readable at the entry itself, through the calling convention. The entry also comes before the
 * body has changed the memory that they point to.
 */
static struct place better_place(struct place entry, struct place after)
{
    uint64_t missing = count_missing_bits(&after);
    entry.is_past_prologue = true;
    if (body_has_written_memory(&after) && count_missing_bits(&entry) <= missing)
        return entry;
    return missing && count_missing_bits(&entry) < missing ? entry : after;
}

/* A probe could not move past such a store, as it might change the parameters. */
static bool is_refused_store(struct debug_info *info, const struct code *code, uint64_t address)
{
    const struct instruction *at = code_at(code, address);
    return at && at->stores && info->arch->refusal(info->binary, address);
}

void debug_skip_prologue(struct place *place)
{
    struct debug_info *info = info_of(place->instance);
    uint64_t entry = place->address;
    if (instance_is_inlined(place->instance) || entry != function_entry(place))
        return;
    uint64_t arrival = last_arrival(info, place);
    g_autoptr(Code) code = arrival ? code_around(info->binary, entry, NULL) : NULL;
    if (!code)
        return;

    uint64_t body = MAX(arrival, prologue_end(place->instance->function));
    const struct instruction *last = code_before(code, arrival - 1);
    struct place after = {
        .address = body, .instance = place->instance, .view = VIEW_LAST, .is_past_prologue = true};
    if (!is_reached_once(code, entry, body))
        after.address = arrival;
    /* If the body begins with a loop, a probe there would fire on every iteration. */
    if ((!is_reached_once(code, entry, after.address) ||
         is_refused_store(info, code, after.address)) &&
        last->saved_register >= 0 && last->slot_base >= 0) {
        after.address = last->address;
        after.before_last_store = arrival;
    }
    if (is_reached_once(code, entry, after.address) && !is_refused_store(info, code, after.address))
        *place = better_place(*place, after);
}
