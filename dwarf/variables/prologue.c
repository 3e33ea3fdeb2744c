/* Follows a prologue's stores to find the address at which a parameter's location becomes valid. */
#include "prologue.h"

#include "../instances_private.h"
#include "../types/types.h"
#include "binary/arch.h"
#include "binary/code.h"
#include "binary/convention.h"
#include "dwarf/frames.h"
#include "dwarf/statements.h"
#include "operations.h"
#include "translate.h"

enum { MOST_INSTRUCTIONS = 1024, MOST_FOLLOWED_BYTES = 64 };

/* A location that is given once, for the whole of an out-of-line function. */
struct home {
    const struct instance *function;
    struct translation context;
    const Dwarf_Op *ops;
    size_t count;
    uint64_t size;
};

/* The memory that a location reads first: the object, or a pointer to it. */
struct slot {
    int base; /* a register; -1 if the location is of another shape */
    int64_t offset;
    uint64_t size;
    bool leads_into_block; /* it points to a sanitizer's frame, which is filled later */
};

struct stores {
    uint64_t bytes;        /* a bit for each byte that has been stored */
    uint64_t after;        /* the address that follows the last of those stores */
    uint64_t after_unseen; /* the address after the first store to an unknown destination */
};

int64_t offset_in_callers_frame(struct debug_info *info, uint64_t address,
                                const struct piece *piece)
{
    const struct expr *frame = piece->kind == PIECE_MEMORY ? frame_address_at(info, address) : NULL;
    int64_t frame_offset, offset;
    return frame && expr_equal(expr_base(frame, &frame_offset), expr_base(piece->expr, &offset))
               ? offset - frame_offset
               : -1;
}

bool is_in_callers_frame(struct debug_info *info, uint64_t address, const struct piece *piece)
{
    return offset_in_callers_frame(info, address, piece) >= 0;
}

bool has_exact_frame_base(Dwarf_Die function)
{
    Dwarf_Attribute base;
    Dwarf_Op *ops;
    size_t count;
    return dwarf_getlocation(location_attribute(&function, DW_AT_frame_base, &base), &ops,
                             &count) == 0 &&
           count == 1 && ops->atom == DW_OP_call_frame_cfa;
}

static const struct piece *piece_at(const struct home *home, uint64_t address)
{
    struct translation context = home->context;
    context.address = address;
    return translate(&context, home->ops, home->count).pieces;
}

static struct slot slot_at(const struct home *home, uint64_t address)
{
    const struct piece *piece = piece_at(home, address);
    struct slot slot = {.base = -1, .size = CLAMP(home->size, 1, MOST_FOLLOWED_BYTES)};
    const struct expr *base =
        piece->kind == PIECE_MEMORY ? expr_base(piece->expr, &slot.offset) : NULL;

    if (base && base->op == EXPR_LOAD) {
        slot.leads_into_block = slot.offset;
        slot.size = base->value;
        base = expr_base(base->a, &slot.offset);
    }
    slot.base = base && base->op == EXPR_REGISTER ? (int)base->value : -1;
    return slot;
}

static uint64_t bytes_between(int64_t from, int64_t to, uint64_t size)
{
    from = CLAMP(from, 0, (int64_t)size);
    to = CLAMP(to, 0, (int64_t)size);
    return to > from ? UINT64_MAX >> (64 - (to - from)) << from : 0;
}

/* Padding is not always copied, so only the first byte of each word is required. */
static bool is_filled(uint64_t bytes, uint64_t size)
{
    uint64_t starts = UINT64_C(0x0101010101010101) & bytes_between(0, (int64_t)size, size);
    return (bytes & starts) == starts;
}

static bool overwrites(const struct arch *arch, const struct instruction *instruction, int number)
{
    uint64_t kept = arch->preserved_registers | REGISTER_BIT(arch->stack_pointer);
    return REGISTER_BIT(number) & (instruction->flow == FLOW_CALL ? ~kept : instruction->writes);
}

/* Follows the code until the slot is used: read, written again, or its address taken. */
static struct stores find_stores(const struct home *home, const struct code *code, uint64_t entry,
                                 struct slot usual)
{
    const struct arch *arch = home->context.info->arch;
    bool follows_frame =
        home->ops->atom == DW_OP_fbreg && has_exact_frame_base(*home->context.function);
    const struct instruction *at = code_at(code, entry);
    struct stores stores = {0};

    for (int i = 0; at && !instruction_ends_function(at) && i < MOST_INSTRUCTIONS;
         at = code_next(code, at), i++) {
        struct slot slot = follows_frame && at->slot_size ? slot_at(home, at->address) : usual;
        bool is_seen = at->slot_size && at->slot_base == slot.base;
        int64_t from = at->slot_offset - slot.offset;
        uint64_t touched = is_seen ? bytes_between(from, from + at->slot_size, slot.size) : 0;
        bool moves = !follows_frame && overwrites(arch, at, slot.base);

        /* gcc merges the tail of a struct into whatever the slot held. */
        if (!at->stores && !(touched & stores.bytes) && !stores.after_unseen)
            touched = 0;
        if (touched && (!at->stores || !(touched & ~stores.bytes)))
            break;
        if (moves && is_filled(stores.bytes, slot.size))
            break;
        if (touched || moves) {
            stores.bytes = moves ? 0 : stores.bytes | touched;
            stores.after = at->address + at->size;
        }
        if (!stores.after_unseen &&
            (at->flow == FLOW_CALL || (at->stores && !is_seen && !at->reference)))
            stores.after_unseen = at->address + at->size;
        if (stores.bytes == bytes_between(0, (int64_t)slot.size, slot.size))
            break;
    }
    return stores;
}

/* Returns the first instruction from `address` on that overwrites the register, or NULL. */
static const struct instruction *next_write(const struct arch *arch, const struct code *code,
                                            uint64_t address, int number)
{
    const struct instruction *at = code_at(code, address);
    while (at && !overwrites(arch, at, number))
        at = code_next(code, at);
    return at;
}

/*
 * No argument is passed in a callee-saved register, so the parameter arrives with the first write
 * to it.
 */
static struct arrival arrival_in_register(const struct home *home, uint64_t entry)
{
    struct debug_info *info = home->context.info;
    g_autoptr(Code) code = code_around(info->binary, entry, NULL);
    const struct instruction *move =
        code ? next_write(info->arch, code, entry, home->ops->atom - DW_OP_reg0) : NULL;
    return (struct arrival){.address = move ? move->address + move->size : entry,
                            .is_certain = move};
}

static bool may_store_on_stack(const struct code *code)
{
    FOR_EACH (struct instruction, at, code->instructions) {
        if (at->flow == FLOW_CALL || (at->stores && !at->reference))
            return true;
    }
    return !code->is_complete;
}

/* An ms_abi function keeps its first parameters in slots that its caller has left empty. gcc does
 * not mark one, but it writes to such a slot before it reads it. */
static bool is_left_empty(const struct home *home)
{
    struct debug_info *info = home->context.info;
    const struct prototype *prototype = instance_prototype(home->function);

    if (prototype->is_from_llvm)
        return false;
    if (prototype->signature == SIGNATURE_KEPT || prototype->convention == CONVENTION_MICROSOFT)
        return prototype->convention != CONVENTION_USUAL;
    g_autoptr(Code) code = code_around(info->binary, home->function->entry, NULL);
    for (const struct instruction *at = code ? code_at(code, home->function->entry) : NULL;
         at && at->flow != FLOW_CALL; at = code_next(code, at)) {
        struct slot slot = at->slot_size && at->uses_memory ? slot_at(home, at->address)
                                                            : (struct slot){.base = -1};
        int64_t from = at->slot_offset - slot.offset;
        if (at->slot_base == slot.base && bytes_between(from, from + at->slot_size, slot.size))
            return at->stores && (at->saved_register >= 0 || !at->is_simple);
    }
    return false;
}

/* The slot holds the parameter, or else its address. */
static bool is_filled_by_caller(const struct home *home, uint64_t address)
{
    struct piece slot = *piece_at(home, address);
    if (slot.kind == PIECE_MEMORY && slot.expr->op == EXPR_LOAD)
        slot.expr = slot.expr->a;
    int64_t offset = offset_in_callers_frame(home->context.info, address, &slot);
    return offset >= MICROSOFT_EMPTY_BYTES || (offset >= 0 && !is_left_empty(home));
}

int64_t offset_used_in_callers_frame(struct debug_info *info, const struct instruction *at)
{
    if (!at->slot_size)
        return -1;
    struct piece slot = {.kind = PIECE_MEMORY,
                         .expr = expr_offset(info->trees, expr_register(info->trees, at->slot_base),
                                             at->slot_offset)};
    return offset_in_callers_frame(info, at->address, &slot);
}

/*
 * For an object that is passed by address, gcc names a register that holds the address at some
 * point, but does not say when. The register may be loaded from the stack only in the body. It may
 * also be used, and then reused for what looks like a prologue's store. `setup` is the first write
 * to the register.
 */
static bool is_register_unreliable(const struct home *home, const struct code *code,
                                   const struct instruction *setup, int number,
                                   struct stores stores)
{
    struct debug_info *info = home->context.info;

    if (instance_prototype(home->function)->is_from_llvm)
        return false;
    /* An address that was passed is in a register or on the stack, and not behind an argument. */
    if (!home->ops->number && setup->loads_slot &&
        (info->arch->argument_registers & REGISTER_BIT(setup->slot_base)))
        return true;
    FOR_EACH (struct instruction, at, code->instructions) {
        if (!home->ops->number &&
            (at->writes & REGISTER_BIT(number) & ~info->arch->preserved_registers) &&
            at->slot_size == sizeof(uint64_t) && offset_used_in_callers_frame(info, at) >= 0)
            return true;
    }
    if (setup->address >= prologue_end(home->function) &&
        !(stores.bytes && stores.after > setup->address))
        return false;
    for (const struct instruction *at = code_at(code, home->function->entry); at && at <= setup;
         at = code_next(code, at)) {
        if (at->slot_size && at->slot_base == number &&
            (info->arch->argument_registers & REGISTER_BIT(number)))
            return true;
    }
    return false;
}

/*
 * A store through an argument register belongs to the body, since it changes an object that was
 * passed by address. The exception is a small parameter, which may be stored that way into the
 * function's result.
 */
static bool is_behind_argument(const struct home *home, struct slot slot,
                               const struct instruction *setup, struct stores stores)
{
    const struct arch *arch = home->context.info->arch;
    bool may_be_in_result =
        slot.base == (int)arch->result_address_register && home->size <= 2 * sizeof(uint64_t) &&
        type_size(instance_prototype(home->function)->result) > 2 * sizeof(uint64_t);

    if (!(arch->argument_registers & REGISTER_BIT(slot.base)) ||
        (setup && setup->address < prologue_end(home->function)))
        return false;
    return !is_filled(stores.bytes, slot.size) || home->size > MOST_FOLLOWED_BYTES ||
           (!may_be_in_result && (!setup || setup->address >= stores.after));
}

/* Whether `setup` puts the address of an object that was passed by address in another register. */
static bool keeps_passed_address(const struct home *home, struct slot slot,
                                 const struct instruction *setup)
{
    struct debug_info *info = home->context.info;

    return setup && !slot.offset && setup->address < prologue_end(home->function) &&
           ((setup->copies && (setup->reads & info->arch->argument_registers)) ||
            (setup->loads_slot && offset_used_in_callers_frame(info, setup) >= 0));
}

/*
 * Unoptimized code fills every slot in its prologue. In optimized code, only a call is trusted to
 * have made the copy.
 */
static bool is_filled_unseen(const struct home *home, const struct code *code, struct stores stores)
{
    return stores.after_unseen && stores.after_unseen <= prologue_end(home->function) &&
           (function_optimizer(home->function) == OPTIMIZER_NONE ||
            code_before(code, stores.after_unseen - 1)->flow == FLOW_CALL);
}

static struct arrival home_arrival(const struct home *home)
{
    struct debug_info *info = home->context.info;
    const struct arch *arch = info->arch;
    uint64_t entry = home->function->entry;
    uint64_t body = prologue_end(home->function);
    struct slot slot = slot_at(home, body);

    if (home->ops->atom >= DW_OP_reg0 && home->ops->atom <= DW_OP_reg31)
        return arrival_in_register(home, entry);
    if (is_filled_by_caller(home, body))
        return (struct arrival){.address = body, .is_certain = true};
    g_autoptr(Code) code = slot.base >= 0 ? code_around(info->binary, entry, NULL) : NULL;
    if (!code)
        return (struct arrival){.address = body};

    if (home->ops->atom == DW_OP_fbreg && !may_store_on_stack(code))
        return (struct arrival){.is_never = true};

    struct stores stores = find_stores(home, code, entry, slot);
    if (is_in_callers_frame(info, body, piece_at(home, body)) &&
        !is_filled(stores.bytes, slot.size))
        return (struct arrival){.is_never = true};
    bool is_frame = slot.base == (int)arch->stack_pointer ||
                    slot.base == (int)arch->frame_pointer || home->ops->atom == DW_OP_fbreg;
    const struct instruction *setup = is_frame ? NULL : next_write(arch, code, entry, slot.base);
    if (setup && is_register_unreliable(home, code, setup, slot.base, stores))
        return (struct arrival){.is_never = true};
    bool is_kept = is_frame || (arch->preserved_registers & REGISTER_BIT(slot.base));
    struct arrival arrival = {.address = body, .is_certain = is_filled_unseen(home, code, stores)};

    if (slot.leads_into_block)
        arrival = (struct arrival){.address = MAX(body, stores.after)};
    else if (is_behind_argument(home, slot, setup, stores))
        arrival = (struct arrival){.address = entry, .is_certain = true};
    else if (is_filled(stores.bytes, slot.size) && home->size <= MOST_FOLLOWED_BYTES &&
             !keeps_passed_address(home, slot, setup))
        arrival = (struct arrival){.address = stores.after, .is_certain = true};
    else if (setup)
        arrival = (struct arrival){.address = MAX(body, setup->address + setup->size),
                                   .is_certain = true};

    const struct instruction *reuse =
        is_kept ? NULL : next_write(arch, code, arrival.address, slot.base);
    arrival.end = reuse ? reuse->address : 0;
    return arrival;
}

/* Planning a function's entry asks for each parameter's arrival several times. */
static struct arrival cached_arrival(const struct home *home, const Dwarf_Die *variable)
{
    struct debug_info *info = home->context.info;
    struct {
        const struct instance *function;
        struct arrival arrival;
    } * known;

    if (!info->arrivals)
        info->arrivals = ADOPT(info->arena, g_hash_table_new(NULL, NULL), g_hash_table_unref);
    known = g_hash_table_lookup(info->arrivals, variable->addr);
    if (!known || known->function != home->function) {
        known = arena_allocate(info->arena, sizeof(*known));
        known->arrival = home_arrival(home);
        known->function = home->function;
        g_hash_table_insert(info->arrivals, variable->addr, known);
    }
    return known->arrival;
}

bool find_arrival(struct debug_info *info, const struct place *place,
                  const struct variable *variable, struct arrival *arrival)
{
    Dwarf_Die die = die_of_entry(variable->entry),
              function = *instance_die(place->instance->function);
    Dwarf_Attribute attribute;
    Dwarf_Op *ops;
    size_t count;

    if (variable->kind != VARIABLE_PARAMETER || variable->is_abstract ||
        instance_is_inlined(place->instance) ||
        !location_attribute(&die, DW_AT_location, &attribute) || is_location_list(&attribute) ||
        dwarf_getlocation(&attribute, &ops, &count) != 0 || !count)
        return false;
    bool is_relative =
        ops->atom == DW_OP_fbreg || (ops->atom >= DW_OP_breg0 && ops->atom <= DW_OP_breg31);
    bool is_in_kept_register =
        count == 1 && ops->atom >= DW_OP_reg0 && ops->atom <= DW_OP_reg31 &&
        (info->arch->preserved_registers & REGISTER_BIT(ops->atom - DW_OP_reg0));
    if (!is_in_kept_register && (!is_relative || ops[count - 1].atom == DW_OP_stack_value))
        return false;

    struct home home = {.function = place->instance,
                        .context = {.info = info,
                                    .attribute = &attribute,
                                    .address = place->address,
                                    .function = &function,
                                    .frame_at = frame_address_at},
                        .ops = ops,
                        .count = count,
                        .size = type_size(type_of(info, &die))};
    bool is_from_caller = ops->atom == DW_OP_fbreg && has_exact_frame_base(function) &&
                          is_filled_by_caller(&home, place->address);
    *arrival = is_from_caller
                   ? (struct arrival){.address = function_entry(place), .is_certain = true}
                   : cached_arrival(&home, &die);
    return true;
}

bool has_arrived(const struct place *place, struct arrival arrival)
{
    uint64_t entry = function_entry(place);
    if (place->before_last_store)
        return arrival.is_certain && arrival.address <= place->before_last_store;
    /* An address below the entry is in the function's cold part. */
    return place->address < entry || place->address > arrival.address ||
           (place->address == arrival.address &&
            (arrival.is_certain || (place->line && place->address > entry)));
}
