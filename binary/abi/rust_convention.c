/*
 * Rust's own ABI is not specified. Its debug information records neither `extern "C"` nor
 * `repr(C)`, though both change how a result is returned. So the type only gives the candidates: a
 * register for each scalar of a pair, the raw bytes in one or two registers, or memory. The machine
 * code decides among them.
 */
#include "base/units.h"
#include "binary/register_flow.h"
#include "conventions.h"

enum { MOST_SLOTS = 2, PAIR_BYTES = 16, WIDE_PAIR_BYTES = 32 };

/* The bits that a scalar takes, perhaps a different scalar in each variant of an enum. */
struct slot {
    int64_t bit;
    uint64_t size;
    bool has_float, has_integer;
    bool needs_byte; /* if not, it is 0 or 1, and LLVM defines only one bit of its register */
};

struct slots {
    struct slot each[MOST_SLOTS]; /* in the order of their bits */
    unsigned count;
    bool has_more, has_integer;
};

static void add_slot(struct slots *slots, struct value scalar, uint64_t largest)
{
    bool is_float = type_kind(scalar.type) == TYPE_FLOAT;
    struct slot *slot = slots->each;

    slots->has_integer |= !is_float;
    while (slot < slots->each + slots->count && slot->bit != scalar.bit)
        slot++;
    if (slot == slots->each + MOST_SLOTS) {
        slots->has_more = true;
        return;
    }
    if (slot == slots->each + slots->count) {
        if (slots->count++ && scalar.bit < slots->each->bit)
            *slot-- = *slots->each;
        *slot = (struct slot){.bit = scalar.bit, .size = type_size(scalar.type)};
    }
    slot->has_float |= is_float;
    slot->has_integer |= !is_float;
    slot->needs_byte |= largest > 1;
    slots->has_more |= slot->size != type_size(scalar.type);
}

static uint64_t largest_value_of(const struct type *scalar)
{
    uint64_t largest = type_is_boolean(scalar) || type_is_enumeration(scalar) ? 1 : UINT64_MAX;
    if (type_is_enumeration(scalar)) {
        FOR_EACH (struct enumerator, enumerator, type_enumerators(scalar))
            largest = MAX(largest, enumerator->value);
    }
    return largest;
}

static void add_slots(struct slots *slots, struct value value, unsigned depth);

static void add_variants(struct slots *slots, struct value value, const struct member_list *list,
                         unsigned depth)
{
    uint64_t largest_tag = 0;
    FOR_EACH (struct variant, variant, list->variants) {
        add_slots(slots, value_of_member(value, &variant->member), depth + 1);
        largest_tag = MAX(largest_tag, variant->tag);
    }
    if (list->tag)
        add_slot(slots, value_of_member(value, list->tag), largest_tag);
}

static void add_slots(struct slots *slots, struct value value, unsigned depth)
{
    const struct type *definition = type_definition(value.type);

    if (!definition || depth > MOST_TYPE_DEPTH) {
        slots->has_more = true;
    } else if (type_is_scalar(definition)) {
        add_slot(slots, value, largest_value_of(definition));
    } else if (type_kind(definition) == TYPE_ARRAY && type_size(definition)) {
        slots->has_more = true;
        value.type = type_target(definition);
        add_slots(slots, value, depth + 1);
    } else if (type_kind(definition) == TYPE_STRUCT && type_size(definition)) {
        const struct member_list *list = type_members(definition);
        if (list->variants)
            add_variants(slots, value, list, depth);
        FOR_EACH (struct member, member, list->members)
            add_slots(slots, value_of_member(value, member), depth + 1);
    }
}

/* A packed or overaligned struct is not returned as a scalar pair. */
static bool may_be_pair(const struct slots *slots, uint64_t size)
{
    uint64_t widest = MAX(slots->each[0].size, slots->each[1].size);
    return !slots->has_more && slots->count == MOST_SLOTS && size == MOST_SLOTS * widest;
}

static bool has_float(const struct slots *slots)
{
    return slots->each[0].has_float || slots->each[1].has_float;
}

static struct location in_registers(const struct result_query *query, const struct slots *slots)
{
    const struct arch *arch = binary_arch(query->binary);
    unsigned registers[MOST_SLOTS] = {arch->return_value, arch->second_return_value}, taken = 0;
    struct assembled_location whole = {0};

    for (unsigned i = 0; i < MIN(slots->count, MOST_SLOTS); i++) {
        const struct slot *slot = &slots->each[i];
        struct value scalar = {.type = slot->size == 1 && !slot->needs_byte
                                           ? type_of_boolean()
                                           : type_of_integer(TYPE_UNSIGNED, slot->size),
                               .bit = slot->bit};
        assemble_scalar(&whole, query->trees, scalar,
                        slot->has_integer ? (int)registers[taken++] : -1);
    }
    return assembled_finish(&whole, query->trees);
}

static struct location unknown_location(const struct result_query *query)
{
    return location_missing(query->trees, RETURNED_IN_UNKNOWN_WAY);
}

static bool uses_second_register(const struct result_query *query, struct result_making making)
{
    uint64_t second = REGISTER_BIT(binary_arch(query->binary)->second_return_value);
    return (making.prepared & second) || (result_registers_seen(query) & second);
}

/*
 * The second result register also carries an argument, so the parameters' locations show whether it
 * may still hold one.
 */
static bool leaves_second_register_empty(const struct result_query *query,
                                         struct result_making making)
{
    const struct arch *arch = binary_arch(query->binary);
    struct parameter_registers parameters = parameter_registers_of(query->function);
    uint64_t second = REGISTER_BIT(arch->second_return_value);
    unsigned free_words = 0;

    for (const uint8_t *number = arch->argument_order; *number != arch->second_return_value;
         number++)
        free_words += !(parameters.described & REGISTER_BIT(*number));
    return !((making.touched | parameters.described) & second) &&
           parameters.undescribed_words <= free_words;
}

/*
 * Callers do not read a returned result address, but they do read the first word of a result in
 * registers.
 */
static bool may_be_in_memory(const struct result_query *query, unsigned number)
{
    const struct arch *arch = binary_arch(query->binary);
    if (!result_address_may_come_in(query, number))
        return false;
    return !arch->returns_result_address ||
           (address_use_of(query->binary, query->function->entry, number).is_written_to &&
            (instance_prototype(query->function)->signature != SIGNATURE_KEPT ||
             result_address_is_returned(query, number)) &&
            !(result_registers_seen(query) & REGISTER_BIT(arch->return_value)));
}

static bool may_be_in_microsofts_memory(const struct result_query *query)
{
    return binary_arch(query->binary)->returns_result_address &&
           microsoft_takes_address(instance_prototype(query->function)->result) &&
           may_be_in_memory(query, MICROSOFT_FIRST_REGISTER);
}

static struct location result_of_one_word(const struct result_query *query, uint64_t size,
                                          const struct slots *slots)
{
    if (!slots->has_integer)
        return location_missing(query->trees, size ? RETURNED_IN_FLOAT_REGISTER : "is empty");
    if (!slots->has_more && slots->count == 1 && slots->each->size == size)
        return in_registers(query, slots);
    if (may_be_in_microsofts_memory(query))
        return result_address_is_returned(query, MICROSOFT_FIRST_REGISTER)
                   ? result_behind_returned_address(query)
                   : unknown_location(query);
    if (!may_be_pair(slots, size))
        return result_in_words(query, size);

    struct result_making making = result_making_of(query->binary, query->function->entry);
    if (uses_second_register(query, making))
        return in_registers(query, slots);
    /*
     * If the optimizer has dropped half of a pair, the other half may be loaded together with its
     * neighbouring bytes.
     */
    bool is_packed = result_is_intact(query) &&
                     (making.loaded_bytes == size ||
                      (!has_float(slots) && leaves_second_register_empty(query, making)));
    return is_packed ? result_in_words(query, size) : unknown_location(query);
}

static struct location result_of_two_words(const struct result_query *query, uint64_t size,
                                           const struct slots *slots)
{
    const struct arch *arch = binary_arch(query->binary);
    unsigned usual = arch->result_address_register;
    bool is_pair = may_be_pair(slots, size);

    if (uses_second_register(query, result_making_of(query->binary, query->function->entry)))
        return is_pair && !has_float(slots) ? in_registers(query, slots)
                                            : result_in_words(query, size);
    if (!may_be_in_memory(query, usual) && !may_be_in_microsofts_memory(query))
        return is_pair ? in_registers(query, slots) : unknown_location(query);
    /*
     * A register that is read, and that no parameter can account for, must hold the result's
     * address.
     */
    if (!arch->returns_result_address ||
        (!parameter_registers_of(query->function).undescribed_words &&
         (registers_read_on_entry(query->binary, query->function->entry, ALL_CALLS) &
          (REGISTER_BIT(usual) | REGISTER_BIT(MICROSOFT_FIRST_REGISTER)))))
        return result_in_memory(query);
    return !is_pair && (result_address_is_returned(query, usual) ||
                        result_address_is_returned(query, MICROSOFT_FIRST_REGISTER))
               ? result_behind_returned_address(query)
               : unknown_location(query);
}

struct location rust_result(const struct result_query *query, const struct type *type)
{
    uint64_t size = type_size(type);
    struct slots slots = {0};

    if (size <= WIDE_PAIR_BYTES)
        add_slots(&slots, value_of_type(query->trees, type), 0);
    if (size <= WORD_BYTES)
        return result_of_one_word(query, size, &slots);
    if (size <= PAIR_BYTES)
        return result_of_two_words(query, size, &slots);
    /* Older compilers return a pair with a 128-bit half in three or four registers. */
    if (may_be_pair(&slots, size) &&
        !may_be_in_memory(query, binary_arch(query->binary)->result_address_register) &&
        !may_be_in_microsofts_memory(query))
        return unknown_location(query);
    return result_in_memory(query);
}
