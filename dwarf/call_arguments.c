/* Which parameter a call passes in its Nth word, which is what the kernel's $argN reads. */
#include "types.h"

#include "dwarf/arch.h"
#include "dwarf/symbols.h"

enum { WORD_BYTES = 8, MOST_RESULT_BYTES_IN_REGISTERS = 16 };

static bool takes_one_word(struct image *image, const struct value *value)
{
    uint64_t size = value_size(image, value);
    return size && size <= WORD_BYTES && value_shape(image, value).kind != SHAPE_FLOAT;
}

static bool is_clone(struct image *image, const struct place *entry)
{
    Dwarf_Die function = entry->instance.die;
    const struct symbol *symbol = symbol_at(image, entry->address);
    return die_number(&function, DW_AT_calling_convention, 0) == DW_CC_nocall ||
           (symbol && symbol_is_clone(symbol));
}

static bool arrives_in_word(struct image *image, const struct place *entry, Dwarf_Die parameter,
                            unsigned number)
{
    const char *name = dwarf_diename(&parameter), *why;
    struct variable variable;
    if (number > image->arch->argument_register_count || !name ||
        !variable_find(image, entry, name, &variable))
        return false;
    struct location location = variable_location(image, entry, &variable);
    const struct expr *bits = location_read(image, location, 0, 8, &why);
    return bits && expr_equal(expr_low_bits(bits, 8),
                              expr_register(image, image->arch->argument_order[number - 1]));
}

bool value_of_argument(struct image *image, const struct place *entry, unsigned number,
                       struct value *value)
{
    Dwarf_Die function = entry->instance.die;
    unsigned position = 0;

    /* The address of a large result may be passed first. */
    if (!number || type_size(image, type_of(&function), 0) > MOST_RESULT_BYTES_IN_REGISTERS)
        return false;
    function = die_origin(function);
    FOR_EACH_CHILD (child, &function) {
        if (dwarf_tag(&child) == DW_TAG_unspecified_parameters)
            return false;
        if (dwarf_tag(&child) != DW_TAG_formal_parameter)
            continue;
        *value = (struct value){.type = type_of(&child)};
        if (!takes_one_word(image, value))
            return false;
        if (++position < number)
            continue;
        if (is_clone(image, entry) && !arrives_in_word(image, entry, child, number))
            value->location = location_missing(
                image, "is not passed in its usual place to this clone; name the parameter");
        return true;
    }
    *value = (struct value){.location =
                                location_missing(image, "is past the function's last parameter")};
    return true;
}
