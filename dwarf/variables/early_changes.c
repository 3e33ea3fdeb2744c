/* Tracks the origin of each register and stack slot, from a function's entry to a probe. */
#include "early_changes.h"

#include "binary/arch.h"
#include "dwarf/frames.h"
#include "dwarf/statements.h"
#include "extraction.h"
#include "passing.h"
#include "prologue.h"

/*
 * A value's origin is the set of entry registers (REGISTER_BITs) that it derives from, plus these
 * flags.
 */
#define FROM_STACK (UINT64_C(1) << 62)
#define COMPUTED (UINT64_C(1) << 63)
#define CHANGED_EARLY "may have been changed before a probe can read it"

enum { FRAME_ADDRESS = -1 };

struct extent {
    int base; /* a register, or FRAME_ADDRESS */
    int64_t start, end;
};

struct store {
    struct extent extent;
    uint64_t origin;
};

struct history {
    struct debug_info *info;
    uint64_t origins[MOST_REGISTERS];
    uint64_t vector_origin;   /* shared by all vector registers: COMPUTED, or 0 */
    uint64_t written_through; /* the origins of the pointers that the body has stored through */
    GArray *stores;           /* struct store, to the stack */
};

static void history_clear(struct history *history)
{
    g_array_unref(history->stores);
}
typedef struct history History;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(History, history_clear)

static uint64_t origin_of_registers(const struct history *history, uint64_t registers)
{
    uint64_t origin = 0;
    for (unsigned i = 0; i < MOST_REGISTERS; i++)
        origin |= registers & REGISTER_BIT(i) ? history->origins[i] : 0;
    return origin;
}

static bool is_stack_base(const struct history *history, int base)
{
    const struct arch *arch = history->info->arch;
    return base == (int)arch->stack_pointer ||
           (base == (int)arch->frame_pointer &&
            (history->origins[base] & REGISTER_BIT(arch->stack_pointer)));
}

/* The stack pointer moves, so an extent is relative to the frame's address wherever that is
 * possible.
 */
static struct extent extent_at(const struct history *history, uint64_t address, int base,
                               int64_t offset, uint64_t size)
{
    const struct expr *frame = frame_address_at(history->info, address);
    int64_t frame_offset = 0;

    frame = frame ? expr_base(frame, &frame_offset) : NULL;
    if (frame && frame->op == EXPR_REGISTER && (int)frame->value == base) {
        base = FRAME_ADDRESS;
        offset -= frame_offset;
    }
    return (struct extent){.base = base, .start = offset, .end = offset + (int64_t)size};
}

/* 0 if nothing was seen to be stored there. */
static uint64_t origin_of_stores(const struct history *history, struct extent extent)
{
    uint64_t origin = 0;
    FOR_EACH (struct store, store, history->stores) {
        if (store->extent.base == extent.base && store->extent.start < extent.end &&
            extent.start < store->extent.end)
            origin |= store->origin ?: FROM_STACK;
    }
    return origin;
}

static uint64_t origin_of_memory(const struct history *history, uint64_t address, int base,
                                 int64_t offset, uint64_t size)
{
    uint64_t origin = history->origins[base];
    uint64_t changed = origin & history->written_through ? COMPUTED : 0;
    /* A function that realigns its stack computes the address of its caller's frame. */
    bool is_stack_address =
        (origin & ~COMPUTED) == REGISTER_BIT(history->info->arch->stack_pointer);

    if (!is_stack_base(history, base))
        return (is_stack_address ? FROM_STACK : origin) | changed;
    origin = origin_of_stores(history, extent_at(history, address, base, offset, size));
    return (origin ?: FROM_STACK) | changed;
}

/*
 * Returns the origin of what an instruction writes. Masks and shifts within the prologue still
 * count as copies.
 */
static uint64_t origin_of_result(const struct history *history, const struct instruction *at,
                                 uint64_t body)
{
    bool has_slot = at->slot_size && (at->stores || at->only_moves);
    uint64_t sources = at->reads & ~(has_slot ? REGISTER_BIT(at->slot_base) : 0);
    uint64_t origin = origin_of_registers(history, sources);

    if (!at->only_moves)
        return origin | (at->address >= body || !sources ? COMPUTED : 0);
    if (has_slot && !at->stores)
        return origin_of_memory(history, at->address, at->slot_base, at->slot_offset,
                                at->slot_size);
    return sources ? origin : history->vector_origin;
}

static void follow_store(struct history *history, const struct instruction *at, uint64_t body)
{
    bool is_body = at->address >= body;

    if (at->slot_size && is_stack_base(history, at->slot_base)) {
        struct store store = {.extent = extent_at(history, at->address, at->slot_base,
                                                  at->slot_offset, at->slot_size),
                              .origin = origin_of_result(history, at, body)};
        bool is_callers = store.extent.base == FRAME_ADDRESS && store.extent.start >= 0;
        if (is_body && (is_callers || origin_of_stores(history, store.extent)))
            store.origin |= COMPUTED;
        g_array_append_val(history->stores, store);
    } else if (is_body && !at->reference &&
               !(at->writes & REGISTER_BIT(history->info->arch->stack_pointer))) {
        uint64_t pointers = at->slot_size ? REGISTER_BIT(at->slot_base) : at->reads;
        history->written_through |= origin_of_registers(history, pointers) & ~COMPUTED;
    }
}

static void follow_instruction(struct history *history, const struct instruction *at, uint64_t body)
{
    const struct arch *arch = history->info->arch;
    uint64_t origin = origin_of_result(history, at, body), written = at->writes;

    if (at->flow == FLOW_CALL && at->address < body)
        return;
    if (at->flow == FLOW_CALL) {
        history->written_through |=
            origin_of_registers(history, arch->argument_registers) & ~COMPUTED;
        history->vector_origin = origin = COMPUTED;
        written = ~arch->preserved_registers;
    } else if (at->stores) {
        follow_store(history, at, body);
    } else if (!written && at->flow == FLOW_NEXT && !at->is_simple && at->address >= body) {
        history->vector_origin |= origin & COMPUTED;
    }
    for (unsigned i = 0; i < MOST_REGISTERS; i++) {
        if ((written & REGISTER_BIT(i)) && i != arch->stack_pointer)
            history->origins[i] = origin;
    }
}

/* Rust's debug information does not record whether the code was optimized. */
static bool may_mix_body_into_prologue(const struct instance *function)
{
    return instance_language(function) == LANGUAGE_RUST ||
           function_optimizer(function) != OPTIMIZER_NONE;
}

static struct history history_before(const struct place *place)
{
    struct history history = {.info = info_of(place->instance), .stores = ARRAY_OF(struct store)};
    uint64_t entry = function_entry(place);
    g_autoptr(Code) code =
        place->address > entry ? code_around(history.info->binary, entry, NULL) : NULL;

    for (unsigned i = 0; i < MOST_REGISTERS; i++)
        history.origins[i] = REGISTER_BIT(i);
    for (const struct instruction *at = code ? code_at(code, entry) : NULL;
         at && at->address < place->address; at = code_next(code, at))
        follow_instruction(&history, at, prologue_end(place->instance));
    return history;
}

static uint64_t origin_of_object(const struct history *history, uint64_t address,
                                 const struct expr *start, uint64_t size)
{
    int64_t offset;
    const struct expr *base = expr_base(start, &offset);

    if (base && base->op == EXPR_REGISTER && base->value < MOST_REGISTERS)
        return origin_of_memory(history, address, (int)base->value, offset, size);
    if (!base || base->op != EXPR_LOAD)
        return origin_of_registers(history, expr_registers(start));
    uint64_t pointer = origin_of_object(history, address, base->a, base->value);
    return pointer | (pointer & history->written_through ? COMPUTED : 0);
}

static uint64_t origin_of_piece(const struct history *history, uint64_t address,
                                const struct piece *piece, uint64_t size)
{
    if (piece->kind == PIECE_MEMORY)
        return origin_of_object(history, address, piece->expr,
                                piece->bits == UINT64_MAX ? size : (piece->bits + 7) / 8);
    return origin_of_registers(history, expr_registers(piece->expr));
}

/* The registers that the debug information gives to the other parameters, and not to this one. */
static uint64_t registers_of_others(const struct place *place, const struct variable *parameter)
{
    const struct prototype *prototype = instance_prototype(place->instance);
    struct place entry = {.address = function_entry(place), .instance = place->instance};
    uint64_t others = 0, own = 0;

    for (unsigned i = 0; i < prototype->parameter_count; i++) {
        const char *name = prototype->parameters[i].name;
        struct location location = parameter_as_described(&entry, name);
        uint64_t *registers = g_strcmp0(name, parameter->name) == 0 ? &own : &others;
        for (unsigned j = 0; j < location.count; j++) {
            if (location.pieces[j].kind == PIECE_VALUE)
                *registers |= expr_registers(location.pieces[j].expr);
        }
    }
    return others & ~own & info_of(place->instance)->arch->argument_registers;
}

/*
 * gcc may start a location list with the slot in which the function will only later store the
 * parameter.
 */
static bool is_empty_slot(const struct place *place, const struct piece *piece)
{
    struct debug_info *info = info_of(place->instance);
    int64_t offset;
    const struct expr *base = piece->kind == PIECE_MEMORY ? expr_base(piece->expr, &offset) : NULL;

    return base && place->address == function_entry(place) && base->op == EXPR_REGISTER &&
           base->value == info->arch->stack_pointer && offset < 0;
}

static struct piece changed_piece(const struct piece *piece)
{
    return (struct piece){.bits = piece->bits, .why_missing = CHANGED_EARLY};
}

static bool is_formula(const struct piece *piece, const struct type *type, uint64_t first_bit)
{
    return piece->kind == PIECE_BYTES ||
           (piece->kind == PIECE_VALUE && !piece_is_extraction(piece, type, first_bit / 8));
}

/* With only scalars, the convention puts the floating-point parameters in the vector registers in
 * their order. */
static bool is_own_vector(const struct place *place, const struct variable *parameter,
                          const struct piece *piece)
{
    const struct prototype *prototype = instance_prototype(place->instance);
    unsigned floats = 0;

    if (piece->kind != PIECE_VALUE || piece->expr->op != EXPR_VECTOR || !prototype->is_from_llvm ||
        prototype->signature != SIGNATURE_KEPT || prototype->convention != CONVENTION_USUAL)
        return false;
    for (unsigned i = 0; i < prototype->parameter_count; i++) {
        const struct type *type = prototype->parameters[i].type;

        if (!type_is_scalar(type) || type_size(type) > sizeof(uint64_t))
            return false;
        if (g_strcmp0(prototype->parameters[i].name, parameter->name) == 0)
            return type_kind(type) == TYPE_FLOAT && piece->expr->value == floats;
        floats += type_kind(type) == TYPE_FLOAT;
    }
    return false;
}

/* A reference, `this` and a const scalar keep their value. */
static bool is_assignable(const struct place *place, const struct variable *parameter)
{
    Dwarf_Die die = die_of_entry(parameter->entry), declared = die_type(&die);
    const struct type *type = variable_type(place, parameter);
    enum language language = instance_language(place->instance);

    if ((language != LANGUAGE_C && language != LANGUAGE_CPP) || !type_is_scalar(type))
        return true;
    return type_kind(type) != TYPE_REFERENCE && !dwarf_hasattr_integrate(&die, DW_AT_artificial) &&
           !(declared.addr && dwarf_tag(&declared) == DW_TAG_const_type);
}

/* A constant or a formula at the entry may be the argument of every call, or what the first
 * statement assigns. Only gcc's statement markers keep the two apart, and gcc emits none with LTO
 * or in a template. */
static bool may_describe_assignment(const struct instance *function)
{
    return instance_prototype(function)->is_from_llvm ||
           strstr(unit_producer(info_of(function), instance_die(function)->cu), "GIMPLE") ||
           strchr(instance_qualified_name(function), '<') || !function_has_markers(function);
}

struct location without_early_changes(const struct place *place, const struct variable *parameter,
                                      struct location location)
{
    if (!may_mix_body_into_prologue(place->instance))
        return location;
    g_auto(History) history = history_before(place);
    const struct type *type = variable_type(place, parameter);
    uint64_t size = type_size(type), first_bit = 0;
    uint64_t others =
        place->address > prologue_end(place->instance) ? registers_of_others(place, parameter) : 0;
    struct piece *pieces =
        arena_copy(history.info->trees, location.pieces, location.count * sizeof(*pieces));

    for (struct piece *piece = pieces; piece < pieces + location.count; piece++) {
        uint64_t origin = origin_of_piece(&history, place->address, piece, size);
        if ((origin & COMPUTED) || (origin && !(origin & ~others)) || is_empty_slot(place, piece) ||
            (is_formula(piece, type, first_bit) && !is_own_vector(place, parameter, piece) &&
             is_assignable(place, parameter) && may_describe_assignment(place->instance)))
            *piece = changed_piece(piece);
        first_bit += piece->bits;
    }
    return (struct location){.pieces = pieces, .count = location.count};
}

struct location without_formulas(struct arena *trees, struct location location)
{
    struct piece *pieces = arena_copy(trees, location.pieces, location.count * sizeof(*pieces));

    for (struct piece *piece = pieces; piece < pieces + location.count; piece++) {
        if (piece->kind != PIECE_MISSING && piece->kind != PIECE_MEMORY &&
            (piece->kind != PIECE_VALUE || piece->expr->op != EXPR_REGISTER))
            *piece = changed_piece(piece);
    }
    return (struct location){.pieces = pieces, .count = location.count};
}

bool body_has_written_memory(const struct place *place)
{
    if (!may_mix_body_into_prologue(place->instance))
        return false;
    g_auto(History) history = history_before(place);
    return history.written_through & ~REGISTER_BIT(history.info->arch->stack_pointer);
}
