/*
 * Where the calling convention puts a small structure. gcc may give such a parameter a place on the
 * stack that it then optimizes away, and the debug information says no more.
 */
#include "prologue.h"
#include "types.h"

#include "dwarf/arch.h"
#include "dwarf/symbols.h"

enum { WORD_BYTES = 8, MOST_WORDS = 2, FLOAT_REGISTERS = 8 };

/* How a value of up to two words travels. */
struct passage {
    unsigned words; /* 0 if it is larger */
    bool has_integer[MOST_WORDS];
};

static bool classify_part(struct image *image, Dwarf_Die type, uint64_t offset,
                          struct passage *passage, unsigned depth);

static bool classify_members(struct image *image, Dwarf_Die type, uint64_t offset,
                             struct passage *passage, unsigned depth)
{
    FOR_EACH_CHILD (child, &type) {
        int tag = dwarf_tag(&child);
        /* These may make a class travel by its address. */
        if (tag == DW_TAG_subprogram || tag == DW_TAG_inheritance)
            return false;
        if (tag != DW_TAG_member || dwarf_hasattr(&child, DW_AT_declaration))
            continue;
        uint64_t at = offset + die_number(&child, DW_AT_data_member_location, 0);
        if (dwarf_hasattr(&child, DW_AT_bit_size) || dwarf_hasattr(&child, DW_AT_alignment) ||
            !classify_part(image, type_of(&child), at, passage, depth + 1))
            return false;
    }
    return true;
}

/* False for whatever has rules of its own: vectors, long double, bitfields, packed members. */
static bool classify_part(struct image *image, Dwarf_Die type, uint64_t offset,
                          struct passage *passage, unsigned depth)
{
    type = type_complete(image, type);
    struct shape shape = value_shape(image, &(struct value){.type = type});
    uint64_t size = type_size(image, type, 0);

    if (depth > MOST_TYPE_DEPTH || !size || offset + size > (uint64_t)MOST_WORDS * WORD_BYTES)
        return false;
    if (shape.kind == SHAPE_STRUCT)
        return is_struct(type_tag(type)) && classify_members(image, type, offset, passage, depth);
    if (shape.kind == SHAPE_ARRAY) {
        uint64_t step = type_size(image, type_of(&type), 0);
        bool is_plain = step && !dwarf_hasattr(&type, DW_AT_GNU_vector);
        for (uint64_t at = 0; is_plain && at < size; at += step)
            is_plain = classify_part(image, type_of(&type), offset + at, passage, depth + 1);
        return is_plain;
    }
    passage->has_integer[offset / WORD_BYTES] |= shape.kind != SHAPE_FLOAT;
    return shape.kind != SHAPE_VOID && size <= WORD_BYTES && offset % size == 0;
}

static bool classify(struct image *image, Dwarf_Die type, struct passage *passage)
{
    uint64_t size = type_size(image, type, 0);
    *passage = (struct passage){0};
    if (size > (uint64_t)MOST_WORDS * WORD_BYTES)
        return is_struct(type_tag(type_peel(type)));
    passage->words = (size + WORD_BYTES - 1) / WORD_BYTES;
    if (!classify_part(image, type, 0, passage, 0))
        return false;
    /* On arm64 a structure of floats alone has rules of its own, and any other is all integers. */
    if (image->arch->link_register < 0 || !is_struct(type_tag(type_peel(type))))
        return true;
    bool has_integer = passage->has_integer[0] || passage->has_integer[1];
    passage->has_integer[0] = passage->has_integer[1] = true;
    return has_integer;
}

static bool keeps_convention(struct image *image, const struct instance *function)
{
    Dwarf_Die die = function->die;
    const struct symbol *symbol = symbol_at(image, instance_entry(function));
    return language_is_c(instance_language(function)) && symbol && !symbol_is_clone(symbol) &&
           !symbol_is_fragment(symbol) && dwarf_hasattr_integrate(&die, DW_AT_prototyped) &&
           die_number(&die, DW_AT_calling_convention, DW_CC_normal) == DW_CC_normal;
}

/* gcc does not mark a function of another convention, but its other parameters give it away. */
static bool agrees_with_debug_information(struct image *image, const struct place *entry,
                                          Dwarf_Die parameter, unsigned next_register)
{
    struct variable variable;
    const char *why;
    if (is_struct(type_tag(type_peel(type_of(&parameter)))) || !dwarf_diename(&parameter) ||
        !variable_find(image, entry, dwarf_diename(&parameter), &variable))
        return true;
    const struct expr *bits =
        location_read(image, variable_location(image, entry, &variable), 0, 8, &why);
    return !bits || expr_equal(expr_low_bits(bits, 8),
                               expr_register(image, image->arch->argument_order[next_register]));
}

static struct location in_registers(struct image *image, struct passage passage, unsigned next)
{
    struct piece *pieces = image_allocate(image, passage.words * sizeof(*pieces));
    for (unsigned i = 0; i < passage.words; i++) {
        pieces[i] = (struct piece){
            .bits = 64,
            .why_missing = "is in a floating-point or vector register, which probes cannot read"};
        if (passage.has_integer[i])
            pieces[i] =
                (struct piece){.kind = PIECE_VALUE,
                               .bits = 64,
                               .expr = expr_register(image, image->arch->argument_order[next++])};
    }
    return (struct location){pieces, passage.words};
}

bool find_passed_structure(struct image *image, const struct place *entry,
                           const struct variable *variable, struct location *location)
{
    const struct arch *arch = image->arch;
    Dwarf_Die function = die_origin(entry->instance.die), own = variable->die;
    struct passage passage;
    unsigned integers = 0, floats = 0;

    if (!is_struct(type_tag(type_peel(type_of(&own)))) ||
        !keeps_convention(image, &entry->instance))
        return false;
    if (type_peel(type_of(&function)).addr) {
        if (!classify(image, type_of(&function), &passage))
            return false;
        integers += !passage.words && arch->returns_result_address;
    }
    FOR_EACH_CHILD (child, &function) {
        if (dwarf_tag(&child) != DW_TAG_formal_parameter)
            continue;
        if (!classify(image, type_of(&child), &passage))
            return false;
        unsigned first = integers;
        for (unsigned i = 0; i < passage.words; i++) {
            integers += passage.has_integer[i];
            floats += !passage.has_integer[i];
        }
        /* arm64 passes a large structure by its address, and x86-64 on the stack. */
        integers += !passage.words && arch->link_register >= 0;
        if (integers > arch->argument_register_count || floats > FLOAT_REGISTERS ||
            (integers > first && !agrees_with_debug_information(image, entry, child, first)))
            return false;
        if (child.addr == die_origin(own).addr) {
            *location = in_registers(image, passage, first);
            return passage.words;
        }
    }
    return false;
}
