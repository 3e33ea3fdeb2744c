/* Traces each byte of a parameter from its first described location back to the argument. */
#include "traced_parameters.h"

#include "../types/types.h"
#include "binary/register_flow.h"
#include "copies.h"
#include "dwarf/frames.h"
#include "dwarf/statements.h"
#include "extraction.h"
#include "operations.h"
#include "prologue.h"
#include "stack_slots.h"
#include "translate.h"

enum { MOST_BYTES = 32 };

struct traced_byte {
    struct copy copy;
    bool is_described, is_one_bit;
};

struct traced_parameter {
    Dwarf_Die die;
    const struct type *type;
    struct traced_byte bytes[MOST_BYTES];
    bool is_described;
    bool is_indirect; /* the bytes are those of its address */
    bool is_refused;
    bool is_reordered; /* it is described with its own registers exchanged or repeated */
    uint64_t first_word, end_word; /* the range of ranks that it occupies, in words */
};

/* A location, and the state of the code where it starts to hold. */
struct description {
    const struct instance *function;
    const Copies *copies;
    const Copies *final; /* for a single location: the state as far as the code can be followed */
    struct location location;
};

static struct copy copy_at(const struct description *description, const struct expr *address,
                           unsigned index)
{
    int64_t position;
    if (!copies_find_position(description->copies, address, &position))
        return (struct copy){.kind = COPY_FOREIGN};
    return description->final ? copy_first_stored(description->final, position + index)
                              : copy_on_stack(description->copies, position + index);
}

static struct traced_byte trace_byte(const struct description *description,
                                     const struct piece *piece, unsigned index)
{
    struct traced_byte byte = {.copy.kind = COPY_FOREIGN, .is_described = true};
    struct byte_source source;

    if (piece->kind == PIECE_MEMORY) {
        byte.copy = copy_at(description, piece->expr, index);
    } else if (piece->kind == PIECE_VALUE && find_byte_source(piece->expr, index, &source)) {
        byte.copy = source.word->op == EXPR_LOAD
                        ? copy_at(description, source.word->a, source.index)
                        : copy_in_register(description->copies, source.word->value, source.index);
        byte.is_one_bit = source.is_one_bit;
    }
    return byte;
}

static void trace_pieces(struct traced_parameter *parameter, const struct description *description)
{
    for (unsigned i = 0; i < MIN(type_size(parameter->type), MOST_BYTES); i++) {
        int64_t bit = i * INT64_C(8);
        const struct piece *piece = location_piece_at(description->location, &bit);
        struct traced_byte *byte = &parameter->bytes[i];

        if (!piece || piece->kind == PIECE_MISSING || byte->is_described)
            continue;
        *byte = trace_byte(description, piece, bit / 8);
        if (bit % 8 || piece->bits - bit < 8)
            byte->copy.kind = COPY_FOREIGN;
        byte->is_one_bit &= !byte_is_in_number(parameter->type, i);
        parameter->is_described = true;
        /*
         * If a slot first holds a new value in one member, the same may be true of any other
         * member.
         */
        parameter->is_refused |= piece->bits == UINT64_MAX && byte->copy.kind == COPY_FOREIGN &&
                                 piece->kind == PIECE_MEMORY;
    }
}

/* A parameter that is returned may be built in the result's memory, which is empty at the entry. */
static bool may_point_to_result(const struct instance *function, unsigned rank)
{
    struct debug_info *info = info_of(function);
    uint64_t size = type_size(instance_prototype(function)->result);
    if (rank >= FIRST_STACK_RANK || size <= sizeof(uint64_t))
        return false;
    unsigned number = info->arch->argument_order[rank / RANKS_PER_WORD];
    return (number == info->arch->result_address_register && size > 2 * sizeof(uint64_t)) ||
           address_use_of(info->binary, function->entry, number).is_returned;
}

static void trace_address(struct traced_parameter *parameter, const struct description *description)
{
    struct piece pointer = {.kind = PIECE_VALUE, .expr = description->location.pieces->expr};

    parameter->is_indirect = parameter->is_described = true;
    for (unsigned i = 0; i < sizeof(uint64_t); i++) {
        parameter->bytes[i] = trace_byte(description, &pointer, i);
        parameter->is_refused |= parameter->bytes[i].copy.kind != COPY_EXACT ||
                                 parameter->bytes[i].copy.rank != parameter->bytes->copy.rank + i;
    }
    parameter->is_refused = parameter->is_refused ||
                            may_point_to_result(description->function, parameter->bytes->copy.rank);
}

/*
 * The slot may hold the object or its address, which stack_slots.c decides. The parameter is not
 * traced, but its words count in the check for overlaps.
 */
static void claim_callers_slot(struct traced_parameter *parameter, const struct instance *function,
                               int64_t position)
{
    uint64_t size = slot_holds_address(function, parameter->type, position)
                        ? sizeof(uint64_t)
                        : type_size(parameter->type);

    parameter->is_described = parameter->is_refused = true;
    parameter->first_word = (FIRST_STACK_RANK + position) / RANKS_PER_WORD;
    parameter->end_word = parameter->first_word + (size + RANKS_PER_WORD - 1) / RANKS_PER_WORD;
}

/* Returns false if later locations can add nothing. */
static bool add_description(struct traced_parameter *parameter,
                            const struct description *description)
{
    const struct piece *piece = description->location.pieces;
    bool is_whole = piece->kind == PIECE_MEMORY && piece->bits == UINT64_MAX;
    int64_t position = -1;
    bool is_on_stack =
        is_whole && copies_find_position(description->copies, piece->expr, &position);

    if (is_whole && parameter->is_described)
        return false;
    if (is_on_stack && position >= 0)
        claim_callers_slot(parameter, description->function, position);
    else if (is_whole && !is_on_stack)
        trace_address(parameter, description);
    else
        trace_pieces(parameter, description);
    return !is_whole;
}

static void trace_parameter(struct traced_parameter *parameter, const struct instance *function,
                            const struct code *code, const Copies *final)
{
    struct debug_info *info = info_of(function);
    Dwarf_Attribute attribute;
    Dwarf_Addr base, start, end;
    Dwarf_Op *ops;
    size_t count;

    if (!location_attribute(&parameter->die, DW_AT_location, &attribute))
        return;
    bool is_list = is_location_list(&attribute);
    g_autoptr(Copies) copies = copies_new(info, code, function->entry);
    struct description description = {
        .function = function, .copies = copies, .final = is_list ? NULL : final};
    struct translation context = {.info = info,
                                  .attribute = &attribute,
                                  .function = instance_die(function),
                                  .frame_at = frame_address_at};

    for (ptrdiff_t at = 0;
         (at = dwarf_getlocations(&attribute, at, &base, &start, &end, &ops, &count)) > 0;) {
        context.address = is_list ? start : prologue_end(function);
        if (!copies_advance(copies, context.address))
            return;
        description.location = translate(&context, ops, count);
        if (!add_description(parameter, &description))
            return;
    }
}

static bool is_from_argument(struct copy copy)
{
    return copy.kind == COPY_EXACT || copy.kind == COPY_CHANGED;
}

/*
 * A caller passes the bytes in order. Each word either has the layout that it has in memory, or
 * holds a single member.
 */
static void check_order(struct traced_parameter *parameter)
{
    const struct traced_byte *previous = NULL;

    for (unsigned i = 0; i < MOST_BYTES; i++) {
        const struct traced_byte *byte = &parameter->bytes[i];
        if (!is_from_argument(byte->copy))
            continue;
        unsigned rank = byte->copy.rank, index = rank % RANKS_PER_WORD;
        bool continues_word =
            previous && previous->copy.rank / RANKS_PER_WORD == rank / RANKS_PER_WORD;
        bool is_in_place = continues_word ? rank - previous->copy.rank == byte - previous
                                          : !index || index == i % RANKS_PER_WORD;

        parameter->is_refused |= !is_in_place || (previous && previous->copy.rank >= rank);
        parameter->is_reordered |=
            previous && previous->copy.rank >= rank && previous->copy.rank < FIRST_STACK_RANK &&
            previous->copy.kind == COPY_EXACT && byte->copy.kind == COPY_EXACT;
        if (!previous || rank / RANKS_PER_WORD < parameter->first_word)
            parameter->first_word = rank / RANKS_PER_WORD;
        parameter->end_word = MAX(parameter->end_word, rank / RANKS_PER_WORD + 1);
        previous = byte;
    }
}

/* If a word has a member in its upper bytes, its lower bytes hold the preceding members. */
static void add_lower_bytes(struct traced_parameter *parameter)
{
    for (unsigned i = MOST_BYTES - 1; i; i--) {
        struct copy upper = parameter->bytes[i].copy, *lower = &parameter->bytes[i - 1].copy;
        if (upper.kind == COPY_EXACT && upper.rank % RANKS_PER_WORD && !is_from_argument(*lower))
            *lower = (struct copy){.kind = COPY_EXACT, .rank = upper.rank - 1};
    }
}

static void refuse_overlapping(GArray *parameters)
{
    FOR_EACH (struct traced_parameter, one, parameters) {
        FOR_EACH (struct traced_parameter, other, parameters)
            one->is_refused |= one != other && one->first_word < other->end_word &&
                               other->first_word < one->end_word;
    }
}

/* Whether it may have been passed in a word that it is not known to take. LLVM describes an integer
 * that it has kept, but may replace an address with the values that are behind it. */
static bool may_take_other_words(struct traced_parameter *parameter)
{
    if (parameter->end_word || type_kind(parameter->type) == TYPE_FLOAT ||
        !type_size(parameter->type))
        return false;
    return !type_is_scalar(parameter->type) || type_is_address(parameter->type) ||
           dwarf_hasattr(&parameter->die, DW_AT_location);
}

/*
 * After `n += 1`, the first stored value of `n` is computed from the argument. The source word is
 * then the argument, if it cannot belong to another parameter.
 */
static void accept_changed_bytes(GArray *parameters)
{
    FOR_EACH (struct traced_parameter, parameter, parameters) {
        if (may_take_other_words(parameter))
            return;
    }
    FOR_EACH (struct traced_parameter, parameter, parameters) {
        for (unsigned i = 0; i < MOST_BYTES; i++) {
            struct copy *copy = &parameter->bytes[i].copy;
            if (copy->kind == COPY_CHANGED && byte_is_in_number(parameter->type, i))
                copy->kind = COPY_EXACT;
        }
    }
}

static const GArray *traced_parameters_of(const struct instance *function)
{
    struct debug_info *info = info_of(function);
    struct debug_instance *own = debug_instance_of(function);
    if (own->traced_parameters)
        return own->traced_parameters;
    g_autoptr(Code) code = code_around(info->binary, function->entry, NULL);
    if (!code)
        return NULL;

    GArray *parameters = ARRAY_OF(struct traced_parameter);
    g_autoptr(Copies) final = copies_new(info, code, function->entry);
    copies_advance(final, UINT64_MAX);
    FOR_EACH_CHILD (child, &own->die) {
        if (dwarf_tag(&child) != DW_TAG_formal_parameter)
            continue;
        struct traced_parameter parameter = {.die = child, .type = type_of(info, &child)};
        trace_parameter(&parameter, function, code, final);
        check_order(&parameter);
        add_lower_bytes(&parameter);
        g_array_append_val(parameters, parameter);
    }
    refuse_overlapping(parameters);
    accept_changed_bytes(parameters);
    own->traced_parameters = arena_adopt(info->arena, parameters, (GDestroyNotify)g_array_unref);
    return parameters;
}

static const struct expr *value_of_holder(struct arena *trees, struct piece holder)
{
    return holder.kind == PIECE_MEMORY ? expr_load(trees, holder.expr, holder.bits / 8)
                                       : holder.expr;
}

/* How many bytes from this one on were passed side by side in one word. */
static unsigned run_length(const struct traced_parameter *parameter, unsigned first)
{
    const struct traced_byte *bytes = parameter->bytes + first;
    unsigned count = 1;

    while (first + count < MOST_BYTES && bytes[count].copy.kind == COPY_EXACT &&
           bytes[count].copy.rank == bytes->copy.rank + count &&
           bytes[count].copy.rank % RANKS_PER_WORD && !bytes->is_one_bit &&
           !bytes[count].is_one_bit)
        count++;
    return count;
}

static struct location location_of_bytes(struct arena *trees, const Copies *copies,
                                         const struct traced_parameter *parameter)
{
    struct piece pieces[MOST_BYTES];
    unsigned count = 0;

    for (unsigned i = 0; i < MIN(type_size(parameter->type), MOST_BYTES); count++) {
        const struct traced_byte *byte = &parameter->bytes[i];
        unsigned length = byte->copy.kind == COPY_EXACT ? run_length(parameter, i) : 1;
        struct piece *piece = &pieces[count];

        if (byte->copy.kind != COPY_EXACT ||
            !copies_find_holder(copies, byte->copy.rank, length, piece))
            *piece = (struct piece){.bits = length * UINT64_C(8)};
        else if (byte->is_one_bit)
            *piece = (struct piece){.kind = PIECE_VALUE,
                                    .bits = 8,
                                    .expr = expr_bits(trees, value_of_holder(trees, *piece), 0, 1)};
        i += length;
    }
    return (struct location){.pieces = arena_copy(trees, pieces, count * sizeof(*pieces)),
                             .count = count};
}

static bool find_at_place(const struct place *place, const struct traced_parameter *parameter,
                          struct location *location)
{
    struct debug_info *info = info_of(place->instance);
    g_autoptr(Code) code = code_around(info->binary, function_entry(place), NULL);
    g_autoptr(Copies) copies = copies_new(info, code, function_entry(place));
    struct piece holder;

    if (!parameter->is_described || parameter->is_refused ||
        !copies_advance(copies, place->address))
        return false;
    if (!parameter->is_indirect) {
        *location = location_of_bytes(info->trees, copies, parameter);
        return true;
    }
    if (!copies_find_holder(copies, parameter->bytes->copy.rank, sizeof(uint64_t), &holder))
        return false;
    *location = location_of_piece(
        info->trees,
        (struct piece){.kind = PIECE_MEMORY, .expr = value_of_holder(info->trees, holder)});
    return true;
}

/* Returns NULL if the parameter has no trace. */
static const struct traced_parameter *trace_of(const struct instance *function,
                                               const struct variable *variable)
{
    const GArray *parameters =
        instance_prototype(function)->is_from_llvm ? traced_parameters_of(function) : NULL;

    for (unsigned i = 0; parameters && i < parameters->len; i++) {
        const struct traced_parameter *parameter =
            &g_array_index(parameters, struct traced_parameter, i);
        if (parameter->die.addr == die_of_entry(variable->entry).addr)
            return parameter;
    }
    return NULL;
}

bool find_traced_parameter(const struct place *place, const struct variable *variable,
                           struct location *location)
{
    const struct traced_parameter *parameter = trace_of(place->instance, variable);
    return parameter && find_at_place(place, parameter, location);
}

bool parameter_is_reordered(const struct place *place, const struct variable *variable)
{
    const struct traced_parameter *parameter =
        type_is_record(variable_type(place, variable)) &&
                instance_prototype(place->instance)->convention != CONVENTION_OTHER
            ? trace_of(place->instance, variable)
            : NULL;
    return parameter && parameter->is_reordered;
}

const struct expr *copy_of_passed_register(const struct place *place, unsigned number)
{
    struct debug_info *info = info_of(place->instance);
    g_autoptr(Code) code = code_around(info->binary, function_entry(place), NULL);
    if (!code)
        return NULL;
    g_autoptr(Copies) copies = copies_new(info, code, function_entry(place));
    struct copy passed = copy_in_register(copies, number, 0);
    struct piece holder;

    return passed.kind == COPY_EXACT && copies_advance(copies, place->address) &&
                   copies_find_holder(copies, passed.rank, sizeof(uint64_t), &holder)
               ? value_of_holder(info->trees, holder)
               : NULL;
}
