/*
 * Finds a variable's location at a place, and corrects the cases in which the debug information is
 * known to be wrong.
 */
#include "../types/types.h"
#include "binary/code.h"
#include "binary/convention.h"
#include "binary/joins.h"
#include "binary/register_flow.h"
#include "call_sites.h"
#include "caller_copies.h"
#include "dwarf/frames.h"
#include "dwarf/instances.h"
#include "dwarf/passed_registers.h"
#include "dwarf/statements.h"
#include "early_changes.h"
#include "globals.h"
#include "go_variables.h"
#include "location_lists.h"
#include "operations.h"
#include "passing.h"
#include "prologue.h"
#include "stack_slots.h"
#include "traced_parameters.h"
#include "translate.h"

static struct location not_stored_yet(struct debug_info *info)
{
    return location_of_piece(info->trees,
                             (struct piece){.why_missing = "is not stored yet at this address",
                                            .awaits_prologue = true});
}

static struct location translate_at(struct debug_info *info, const struct place *place,
                                    Dwarf_Die *die, Dwarf_Attribute *attribute, const Dwarf_Op *ops,
                                    size_t count)
{
    Dwarf_Die function = *instance_die(place->instance->function);
    struct translation context = {
        .info = info,
        .attribute = attribute,
        .address = place->address,
        .function = &function,
        .place = place,
        .frame_at = frame_address_at,
        .size = type_size(type_of(info, die)),
        .at_entry = place->address == function_entry(place),
    };
    return translate(&context, ops, count);
}

/*
 * Statements without instructions share an address, and a look-up by address gives the state after
 * the last of them. gcc's location views show whether the variable had another location at the
 * wanted statement.
 */
static bool find_earlier_location(struct debug_info *info, const struct place *place, unsigned view,
                                  Dwarf_Die *die, Dwarf_Attribute *list, struct location *earlier)
{
    const struct location_list *entries = location_list_of(info, die, list);
    if (view == VIEW_LAST ||
        (!location_list_has_views(entries) && (view || place->address != function_entry(place))))
        return false;

    const struct location_entry *entry = location_list_find_ending(entries, place->address, view);
    if (entry)
        *earlier = translate_at(info, place, die, list, entry->ops, entry->count);
    return entry;
}

/*
 * A range that ends at an address may end before a label there. It then says nothing of the
 * paths that jump to the label, and a probe fires on those too. Only an inlined call's constant
 * argument is the same on all paths.
 */
static bool may_differ_by_path(struct debug_info *info, const struct place *place,
                               const struct variable *variable, struct location location)
{
    uint64_t registers = 0;
    bool reads_memory = false;
    for (const struct piece *piece = location.pieces; piece < location.pieces + location.count;
         piece++) {
        registers |= expr_registers(piece->expr);
        reads_memory |= piece->kind == PIECE_MEMORY || expr_contains(piece->expr, EXPR_LOAD);
    }

    if (!registers && variable->kind == VARIABLE_PARAMETER && instance_is_inlined(place->instance))
        return false;
    g_autoptr(Code) code = code_around(info->binary, place->address, NULL);
    const struct instruction *at = code ? code_at(code, place->address) : NULL;
    return at && code_joins_at(code, at) &&
           (reads_memory || !registers ||
            code_jumps_bring_other_values(info->arch, code, function_entry(place), at, registers));
}

static bool is_in_prologue(struct debug_info *info, const struct place *place)
{
    uint64_t entry = function_entry(place);
    return place->address == entry ||
           (place->address > entry && place->address < prologue_end(place->instance->function));
}

static struct location apply_pending_store(struct debug_info *info, const struct place *place,
                                           struct location location)
{
    g_autoptr(Code) code = code_around(info->binary, place->address, NULL);
    const struct instruction *store = code_at(code, place->address);
    const struct expr *slot =
        expr_offset(info->trees, expr_register(info->trees, store->slot_base), store->slot_offset);
    if (!expr_equal(slot, location.pieces->expr))
        return location;
    return location_of_piece(
        info->trees, (struct piece){.kind = PIECE_VALUE,
                                    .expr = expr_register(info->trees, store->saved_register)});
}

/* An inlined function's parameters may lie behind any register from its first instruction on. */
static bool is_in_frame(struct debug_info *info, const struct place *place,
                        struct location location, const Dwarf_Op *first)
{
    uint64_t registers =
        instance_is_inlined(place->instance)
            ? REGISTER_BIT(info->arch->stack_pointer) | REGISTER_BIT(info->arch->frame_pointer)
            : UINT64_MAX;
    if (first && (first->atom == DW_OP_fbreg || first->atom == DW_OP_call_frame_cfa))
        return !has_exact_frame_base(*instance_die(place->instance->function)) ||
               !is_in_callers_frame(info, place->address, location.pieces);
    for (const struct piece *piece = location.pieces; piece < location.pieces + location.count;
         piece++) {
        if (piece->kind == PIECE_MEMORY && (expr_registers(piece->expr) & registers))
            return true;
    }
    return false;
}

/*
 * Without variable tracking, gcc names a register that holds the variable at some point, but does
 * not say when.
 */
static bool tracks_variables(struct debug_info *info, const struct place *place)
{
    const char *producer = unit_producer(info, instance_die(place->instance)->cu);
    return !strstr(producer, " -fno-var-tracking ") &&
           !g_str_has_suffix(producer, " -fno-var-tracking");
}

/*
 * If gcc has found only one location for a parameter of several registers, or for its address, it
 * gives that location for the whole function. At the entry, the parameter may be elsewhere.
 */
static struct location checked_at_entry(struct debug_info *info, const struct place *place,
                                        const struct variable *variable, struct location location)
{
    uint64_t registers = 0;
    for (unsigned i = 0; i < location.count; i++) {
        if (location.count > 1 || location.pieces[i].kind == PIECE_MEMORY)
            registers |= expr_registers(location.pieces[i].expr);
    }
    registers &=
        ~(REGISTER_BIT(info->arch->stack_pointer) | REGISTER_BIT(info->arch->frame_pointer));
    if (!registers || variable->kind != VARIABLE_PARAMETER ||
        instance_is_inlined(place->instance) || place->address != function_entry(place) ||
        !g_str_has_prefix(unit_producer(info, instance_die(place->instance)->cu), "GNU") ||
        find_passed_parameter(place->instance, variable, &location))
        return location;
    return (registers & ~registers_read_on_entry(info->binary, place->address, ALL_CALLS)) ||
                   !may_be_passed_in(place->instance, variable, location)
               ? location_missing(info->trees, "is not yet where the debug information has it")
               : location;
}

/* A single location for the whole function is valid only after the prologue has set it up. */
static struct location single_location(struct debug_info *info, const struct place *place,
                                       const struct variable *variable, Dwarf_Attribute *attribute)
{
    Dwarf_Op *ops;
    size_t count;
    if (dwarf_getlocation(attribute, &ops, &count) != 0)
        return location_missing(info->trees, "has a location that libdw cannot decode");
    Dwarf_Die die = die_of_entry(variable->entry);
    struct location location = translate_at(info, place, &die, attribute, ops, count);
    const struct piece *piece = location.pieces;

    /* The line then belongs to an inlined function that has left no other trace. */
    if (place->scope_is_unsure && !instance_is_inlined(place->instance) &&
        variable->kind != VARIABLE_GLOBAL)
        return location_missing(info->trees, OPTIMIZED_OUT);
    if (location.count == 1 && piece->kind == PIECE_MEMORY && piece->expr->op == EXPR_ADDRESS)
        return static_location(info, piece->expr->value);
    if (variable->kind == VARIABLE_GLOBAL)
        return location;
    if (variable->is_abstract || place->scope_is_unsure)
        return location_missing(info->trees, OPTIMIZED_OUT);
    if (piece->kind == PIECE_VALUE &&
        (expr_registers(piece->expr) & ~info->arch->preserved_registers) &&
        !tracks_variables(info, place))
        return location_missing(info->trees,
                                "was not followed by the compiler (-fno-var-tracking)");

    struct arrival arrival;
    if (find_arrival(info, place, variable, &arrival)) {
        if (!arrival.is_certain && place->address == function_entry(place) &&
            type_kind(variable_type(place, variable)) == TYPE_STRUCT &&
            find_passed_parameter(place->instance, variable, &location))
            return location;
        if (arrival.is_never)
            return location_missing(info->trees, OPTIMIZED_OUT);
        if (!has_arrived(place, arrival) || (place->is_past_prologue && !arrival.is_certain))
            return not_stored_yet(info);
        if (arrival.end && place->address > arrival.end)
            return location_missing(info->trees, "is behind a register that has been reused");
    } else if (is_in_frame(info, place, location, count ? ops : NULL) &&
               is_in_prologue(info, place)) {
        return not_stored_yet(info);
    }
    return place->before_last_store ? apply_pending_store(info, place, location)
                                    : checked_at_entry(info, place, variable, location);
}

/*
 * clang starts a parameter's location list only after the function's patchable padding. This does
 * not apply to gcc, whose late list may start with an assignment.
 */
static uint64_t address_for_list(struct debug_info *info, const struct place *place,
                                 const struct variable *variable, Dwarf_Attribute *list)
{
    Dwarf_Addr base, start, end;
    Dwarf_Op *ops;
    size_t count;

    if (variable->kind != VARIABLE_PARAMETER || instance_is_inlined(place->instance) ||
        place->address != function_entry(place) ||
        !instance_prototype(place->instance)->is_from_llvm ||
        dwarf_getlocations(list, 0, &base, &start, &end, &ops, &count) <= 0 ||
        start <= place->address || start - place->address > MOST_PADDING)
        return place->address;
    g_autoptr(Code) code = code_around(info->binary, place->address, NULL);
    const struct instruction *at = code ? code_at(code, place->address) : NULL;
    while (at && at->address < start && at->flow == FLOW_NEXT && !at->writes && !at->stores)
        at = code_next(code, at);
    return at && at->address == start && !at->is_target ? start : place->address;
}

/*
 * Translates a location in the caller's frame, or behind a pointer there, from one code address to
 * another.
 */
static bool find_callers_slot(struct debug_info *info, struct location location, uint64_t from,
                              uint64_t to, struct location *moved)
{
    struct piece slot = *location.pieces;
    bool is_indirect = slot.kind == PIECE_MEMORY && slot.expr->op == EXPR_LOAD;

    slot.expr = is_indirect ? slot.expr->a : slot.expr;
    int64_t offset = location.count == 1 ? offset_in_callers_frame(info, from, &slot) : -1;
    const struct expr *frame = offset >= 0 ? frame_address_at(info, to) : NULL;
    if (!frame)
        return false;
    slot.expr = expr_offset(info->trees, frame, offset);
    slot.expr = is_indirect ? expr_load(info->trees, slot.expr, sizeof(uint64_t)) : slot.expr;
    *moved = location_of_piece(info->trees, slot);
    return true;
}

static uint64_t written_since_entry(struct debug_info *info, const struct place *place)
{
    uint64_t entry = function_entry(place), written = 0;
    g_autoptr(Code) code = code_around(info->binary, entry, NULL);
    for (const struct instruction *at = code ? code_at(code, entry) : NULL;
         at && at->address < place->address; at = code_next(code, at))
        written |= at->flow == FLOW_CALL ? UINT64_MAX : at->writes;
    return written;
}

const struct expr *passed_register_at(const struct place *place, unsigned number)
{
    if (place->is_past_prologue &&
        (written_since_entry(info_of(place->instance), place) & REGISTER_BIT(number)))
        return copy_of_passed_register(place, number);
    return expr_register(place->instance->source->trees, number);
}

/* LLVM may place a parameter in a preserved register before the move that puts it there. */
static bool is_described_too_early(struct debug_info *info, const struct place *place,
                                   struct location location)
{
    uint64_t registers = 0;
    for (unsigned i = 0; i < location.count; i++) {
        if (location.pieces[i].kind == PIECE_VALUE)
            registers |= expr_registers(location.pieces[i].expr) & info->arch->preserved_registers;
    }
    return registers && place->address != function_entry(place) &&
           instance_prototype(place->instance)->convention == CONVENTION_USUAL &&
           (registers & ~written_since_entry(info, place));
}

/* Carries a location at the function's entry to a place in or just after its prologue. */
static struct location carried_from_entry(struct debug_info *info, const struct place *place,
                                          struct location passed)
{
    uint64_t entry = function_entry(place);
    struct location slot;

    if (find_callers_slot(info, passed, entry, place->address, &slot))
        return slot;
    uint64_t written = written_since_entry(info, place);
    for (const struct piece *piece = passed.pieces; piece < passed.pieces + passed.count; piece++) {
        if (expr_registers(piece->expr) & written)
            return location_missing(
                info->trees, "is overwritten before another parameter is stored; ask for it alone");
    }
    return passed;
}

/* Optimized code mixes its body into its prologue, so by the end of that a parameter may have
 * changed. */
static struct location location_as_passed(struct debug_info *info, const struct place *place,
                                          const struct variable *variable)
{
    struct place entry = {
        .address = function_entry(place), .instance = place->instance, .view = VIEW_LAST};
    return carried_from_entry(info, place, variable_location(&entry, variable));
}

static struct location listed_location(struct debug_info *info, const struct place *place,
                                       const struct variable *variable, Dwarf_Attribute *list)
{
    Dwarf_Die die = die_of_entry(variable->entry);
    struct location_entry entry;
    struct location earlier;
    int found = location_list_find(location_list_of(info, &die, list),
                                   address_for_list(info, place, variable, list), &entry);
    struct location location =
        found == 1 ? translate_at(info, place, &die, list, entry.ops, entry.count)
                   : location_missing(info->trees, found ? "has a location that libdw cannot decode"
                                                         : OPTIMIZED_OUT);

    if (!find_earlier_location(info, place, place->view, &die, list, &earlier)) {
        bool is_set_later =
            found == 1 && entry.start == place->address && entry.first_view > place->view;
        return place->is_at_view && is_set_later ? location_missing(info->trees, OPTIMIZED_OUT)
                                                 : location;
    }
    if (found == 1 && location_equal(earlier, location))
        return location;
    /*
     * An inlined call without instructions has its parameters only between two views of one
     * address.
     */
    if (place->is_at_view || (!found && variable->kind == VARIABLE_PARAMETER))
        return may_differ_by_path(info, place, variable, earlier)
                   ? location_missing(info->trees,
                                      "is known on only one of the paths that join at this address")
                   : earlier;
    if (found != 1)
        return location;
    return location_missing(info->trees,
                            "is changed by a later statement that shares this address");
}

static struct location more_complete(struct location first, struct location second, uint64_t bits)
{
    return location_missing_bits(second, bits) < location_missing_bits(first, bits) ? second
                                                                                    : first;
}

/* LLVM describes some parameters only once they are loaded or moved, and so not at the entry. */
static struct location listed_past_prologue(struct debug_info *info, const struct place *place,
                                            const struct variable *variable, Dwarf_Attribute *list)
{
    uint64_t bits = type_size(variable_type(place, variable)) * 8;
    struct location passed = location_as_passed(info, place, variable);
    struct location later = without_early_changes(
        place, variable,
        without_formulas(info->trees, listed_location(info, place, variable, list)));
    return more_complete(passed, later, bits);
}

/* gcc binds a parameter that it has replaced or split one view after the others, which is still
 * before the first statement. */
static bool find_first_location(struct debug_info *info, const struct place *place, Dwarf_Die *die,
                                Dwarf_Attribute *list, struct location *first)
{
    return find_earlier_location(info, place, 0, die, list, first) ||
           find_earlier_location(info, place, 1, die, list, first);
}

/* gcc may name a register that gets an object's address only later. Until the function writes that
 * register, it has the address only if the caller put it there. */
static bool is_behind_unwritten_register(const struct place *place, const struct variable *variable,
                                         struct location location)
{
    struct debug_info *info = info_of(place->instance);
    const struct piece *piece = location.pieces;

    return piece->kind == PIECE_MEMORY && piece->expr->op == EXPR_REGISTER &&
           !(expr_registers(piece->expr) & written_since_entry(info, place)) &&
           convention_passes_address(info->arch, info->trees, instance_prototype(place->instance),
                                     variable_type(place, variable));
}

static struct location described_location(const struct place *place,
                                          const struct variable *variable)
{
    struct debug_info *info = info_of(place->instance);
    Dwarf_Die die = die_of_entry(variable->entry), origin = die_origin(die);
    Dwarf_Attribute attribute;

    if (!location_attribute(&die, DW_AT_location, &attribute)) {
        if (!place->scope_is_unsure && dwarf_attr_integrate(&die, DW_AT_const_value, &attribute))
            return constant_location(info, &attribute);
        if (variable->kind == VARIABLE_GLOBAL)
            return location_by_name(info, die);
        if (dwarf_attr(&origin, DW_AT_location, &attribute))
            return variable_location(place, &(struct variable){.name = variable->name,
                                                               .kind = variable->kind,
                                                               .entry = entry_of_die(origin),
                                                               .is_abstract = true});
        return location_missing(info->trees, OPTIMIZED_OUT);
    }
    if (!is_location_list(&attribute)) {
        struct location single = single_location(info, place, variable, &attribute);
        bool is_unsure =
            variable->kind == VARIABLE_PARAMETER && place->is_past_prologue &&
            !instance_prototype(place->instance)->is_from_llvm &&
            (single.count > 1 || is_behind_unwritten_register(place, variable, single));
        return is_unsure ? location_as_passed(info, place, variable) : single;
    }

    if (variable->kind == VARIABLE_PARAMETER && place->is_past_prologue &&
        dwarf_hasattr(&die, DW_AT_GNU_locviews))
        return location_as_passed(info, place, variable);

    struct location earlier;
    bool is_argument = variable->kind == VARIABLE_PARAMETER && place->view == VIEW_LAST &&
                       !variable->is_abstract && !instance_is_inlined(place->instance) &&
                       place->address == function_entry(place);
    if (is_argument && find_first_location(info, place, &die, &attribute, &earlier))
        return earlier;

    if (variable->is_abstract || place->scope_is_unsure)
        return location_missing(info->trees, OPTIMIZED_OUT);
    if (variable->kind == VARIABLE_PARAMETER && place->is_past_prologue && !is_argument &&
        instance_language(place->instance) != LANGUAGE_GO &&
        llvm_may_have_optimized(place->instance))
        return listed_past_prologue(info, place, variable, &attribute);
    return listed_location(info, place, variable, &attribute);
}

/* LLVM describes a parameter that is on the stack only from the end of the prologue on. */
static bool find_late_slot(struct debug_info *info, const struct place *place,
                           const struct variable *variable, struct location *location)
{
    if (!instance_prototype(place->instance)->is_from_llvm)
        return false;
    struct place body = {
        .address = prologue_end(place->instance), .instance = place->instance, .view = VIEW_LAST};
    return find_callers_slot(info, described_location(&body, variable), body.address,
                             place->address, location);
}

/*
 * Fills in the missing parts of a parameter's location from other evidence. `place` must be where a
 * probe on the entry goes.
 */
static struct location completed(struct debug_info *info, const struct place *place,
                                 const struct variable *variable, struct location described)
{
    const struct type *type = variable_type(place, variable);
    uint64_t bits = type_size(type) * 8;
    struct location passed;
    struct arrival arrival;

    if (!location_missing_bits(described, bits) || type_kind(type) == TYPE_FLOAT)
        return described;
    /*
     * A parameter that waits for the prologue is normally left to wait, because it also has an
     * address once it is stored.
     */
    if (described.pieces->awaits_prologue && !place->is_past_prologue)
        return find_arrival(info, place, variable, &arrival) && !arrival.is_certain &&
                       find_traced_parameter(place, variable, &passed)
                   ? more_complete(described, passed, bits)
                   : described;
    if (find_late_slot(info, place, variable, &passed))
        return passed;
    if (find_traced_parameter(place, variable, &passed))
        described = more_complete(described, passed, bits);
    if (find_passed_parameter(place->instance, variable, &passed))
        described = more_complete(described, carried_from_entry(info, place, passed), bits);
    return described;
}

struct location debug_variable_location(const struct place *place, const struct variable *variable)
{
    struct debug_info *info = info_of(place->instance);
    struct location location = described_location(place, variable);

    if (instance_language(place->instance) == LANGUAGE_GO)
        return go_variable_location(place, variable, location);
    if (variable->kind != VARIABLE_PARAMETER || place->instance != place->instance->function ||
        place->scope_is_unsure)
        return location;
    if (!place->is_past_prologue &&
        (place->address != function_entry(place) || place->view != VIEW_LAST))
        return follow_passed_address(place, variable, location);
    if (is_described_too_early(info, place, location) || parameter_is_reordered(place, variable))
        location = location_missing(info->trees, OPTIMIZED_OUT);
    location = completed(info, place, variable, without_early_changes(place, variable, location));
    location =
        without_early_changes(place, variable, follow_passed_address(place, variable, location));
    const struct type *type = variable_type(place, variable);
    if (location.count == 1 && location.pieces->kind == PIECE_MISSING && type_is_scalar(type) &&
        type_size(type) <= sizeof(uint64_t) &&
        find_argument_of_all_calls(place->instance, variable, &location))
        return location;
    return may_lack_copy(place, type, location)
               ? location_missing(info->trees, "is unused, so the caller may not have copied it")
               : location;
}

GArray *debug_variable_ranges(const struct place *place, const struct variable *variable)
{
    Dwarf_Die die = die_of_entry(variable->entry);
    Dwarf_Attribute list;
    if (!dwarf_attr(&die, DW_AT_location, &list) || !is_location_list(&list)) {
        bool is_everywhere = dwarf_hasattr_integrate(&die, DW_AT_location) ||
                             dwarf_hasattr_integrate(&die, DW_AT_const_value);
        return is_everywhere ? instance_ranges(place->instance) : ARRAY_OF(struct range);
    }
    GArray *ranges = ARRAY_OF(struct range);
    struct range range;
    Dwarf_Addr base;
    Dwarf_Op *ops;
    size_t count;
    for (ptrdiff_t at = 0;
         (at = dwarf_getlocations(&list, at, &base, &range.start, &range.end, &ops, &count)) > 0;) {
        if (range.start < range.end)
            g_array_append_val(ranges, range);
    }
    return ranges;
}

const struct type *debug_variable_type(const struct place *place, const struct variable *variable)
{
    Dwarf_Die die = die_of_entry(variable->entry);
    struct debug_info *info = info_of(place->instance);
    const struct type *type = type_of(info, &die);
    return die_is_on_go_heap(&die) ? type_reference_to(info->arena, type_target(type)) : type;
}

bool variable_is_artificial(const struct variable *variable)
{
    Dwarf_Die die = die_of_entry(variable->entry);
    return variable->kind == VARIABLE_LOCAL && dwarf_hasattr_integrate(&die, DW_AT_artificial);
}

bool variable_lasts_for_call(const struct place *place, const struct variable *variable)
{
    Dwarf_Die die = die_of_entry(variable->entry), child;

    for (int is_last = dwarf_child(instance_die(place->instance->function), &child); !is_last;
         is_last = dwarf_siblingof(&child, &child)) {
        if (child.addr == die.addr)
            return true;
    }
    return false;
}

unsigned variable_declared_line(const struct variable *variable)
{
    Dwarf_Die die = die_of_entry(variable->entry);
    return die_number(&die, DW_AT_decl_line, 0);
}
