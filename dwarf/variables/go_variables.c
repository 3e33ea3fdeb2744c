/* Corrects the locations and prototypes that Go's compiler describes. */
#include "go_variables.h"

#include "binary/go_code.h"
#include "binary/go_convention.h"
#include "passing.h"
#include "prologue.h"
#include "translate.h"

static uint64_t registers_of(struct location location)
{
    uint64_t registers = 0;
    for (unsigned i = 0; i < location.count; i++) {
        if (location.pieces[i].kind == PIECE_VALUE)
            registers |= expr_registers(location.pieces[i].expr);
    }
    return registers;
}

/*
 * Whether the prototype lists all parameters. A small omitted one may fit in the frame's padding,
 * but it still takes a register.
 */
static bool lists_all_parameters(const struct instance *function, const struct prototype *prototype)
{
    struct debug_info *info = info_of(function);
    struct place entry = {.address = function->entry, .instance = function};

    /* Versions before 1.22 omit parameters, but name the registers of each one that they list. */
    const char *version = strstr(unit_producer(info, instance_die(function)->cu), " go1.");
    bool is_old = version && g_ascii_strtoull(version + strlen(" go1."), NULL, 10) < 22;

    if (!go_frame_fits(info->binary, info->trees, function->entry, prototype))
        return false;
    for (unsigned i = 0; i < prototype->parameter_count; i++) {
        uint64_t described =
            registers_of(parameter_as_described(&entry, prototype->parameters[i].name));
        uint64_t passed = registers_of(go_parameter(info->arch, info->trees, prototype, i));
        if ((described & ~passed) ||
            (is_old && passed && !described && prototype->parameters[i].name))
            return false;
    }
    return true;
}

void go_complete_prototype(const struct instance *function, struct prototype *prototype)
{
    struct arena *arena = info_of(function)->arena;
    struct parameter dictionary = {.type = type_pointer_to(arena, NULL)};

    if (instance_is_inlined(function) || lists_all_parameters(function, prototype))
        return;
    /* A generic function takes a dictionary, either first or after its receiver. */
    for (unsigned index = 0; strchr(instance_qualified_name(function), '[') &&
                             index <= MIN(prototype->parameter_count, 1);
         index++) {
        g_autoptr(GArray) parameters = ARRAY_OF(struct parameter);
        struct prototype longer = *prototype;
        g_array_append_vals(parameters, prototype->parameters, longer.parameter_count++);
        g_array_insert_val(parameters, index, dictionary);
        longer.parameters =
            arena_copy(arena, parameters->data, parameters->len * sizeof(dictionary));
        if (lists_all_parameters(function, &longer)) {
            *prototype = longer;
            return;
        }
    }
    prototype->omits_parameters = true;
}

bool is_at_go_entry(const struct place *place)
{
    return instance_language(place->instance) == LANGUAGE_GO &&
           !instance_is_inlined(place->instance) &&
           (place->address == function_entry(place) ||
            place->address ==
                go_entry_past_stack_check(info_of(place->instance)->binary, function_entry(place)));
}

static bool find_passed(const struct place *place, const struct variable *variable,
                        struct location described, struct location *passed)
{
    struct debug_info *info = info_of(place->instance);
    const struct prototype *prototype = instance_prototype(place->instance);

    for (unsigned i = 0; !prototype->omits_parameters && i < prototype->parameter_count; i++) {
        if (g_strcmp0(prototype->parameters[i].name, variable->name) != 0)
            continue;
        *passed = go_parameter(info->arch, info->trees, prototype, i);
        /* On the stack, an omitted parameter may precede any parameter that is not word-aligned. */
        return passed->pieces->kind != PIECE_MEMORY ||
               go_alignment_of(prototype->parameters[i].type) == sizeof(uint64_t) ||
               expr_equal(passed->pieces->expr, described.pieces->expr);
    }
    return false;
}

static const struct value *scalar_at(const GArray *scalars, uint64_t bit)
{
    FOR_EACH (struct value, scalar, scalars) {
        if ((uint64_t)scalar->bit == bit)
            return scalar;
    }
    return NULL;
}

static bool lies_on_scalars(struct location location, const GArray *scalars, uint64_t size)
{
    uint64_t bit = 0;
    for (unsigned i = 0; i < location.count; bit += location.pieces[i++].bits) {
        const struct value *scalar = scalar_at(scalars, bit);
        if (location.pieces[i].kind != PIECE_MISSING &&
            (!scalar || type_size(scalar->type) * 8 != location.pieces[i].bits))
            return false;
    }
    return bit == size * 8;
}

/* Gives each scalar the next piece of its size. False unless only padding is left over. */
static bool find_by_order(struct arena *trees, struct location described, const GArray *scalars,
                          struct location *found)
{
    const struct piece *piece = described.pieces, *end = piece + described.count;
    struct piece *pieces = arena_allocate(trees, sizeof(*pieces) * 2 * scalars->len);
    bool has_padding = described.count != scalars->len;
    uint64_t bit = 0;

    *found = (struct location){.pieces = pieces};
    FOR_EACH (struct value, scalar, scalars) {
        while (has_padding && piece < end && piece->kind == PIECE_MISSING && !piece->why_missing)
            piece++;
        if (piece == end || piece->bits != type_size(scalar->type) * 8)
            return false;
        if ((uint64_t)scalar->bit > bit)
            pieces[found->count++] = (struct piece){.bits = scalar->bit - bit};
        pieces[found->count++] = *piece;
        bit = scalar->bit + piece++->bits;
    }
    return true;
}

/*
 * The compiler splits a variable into its scalars. It lists only the scalars that are used, with
 * too little or too much padding, and gives the location of a lone scalar as that of the whole
 * variable.
 */
static struct location with_reliable_pieces(const struct place *place,
                                            const struct variable *variable,
                                            struct location described)
{
    struct debug_info *info = info_of(place->instance);
    const struct type *type = variable_type(place, variable);
    g_autoptr(GArray) scalars = ARRAY_OF(struct value);
    Dwarf_Die die = die_of_entry(variable->entry);
    Dwarf_Attribute attribute;
    struct location ordered;

    if (!location_attribute(&die, DW_AT_location, &attribute) || !is_location_list(&attribute) ||
        (described.count == 1 && described.pieces->kind == PIECE_MISSING) ||
        !go_list_scalars(value_of_type(info->trees, type), scalars) || scalars->len < 2)
        return described;
    if (described.pieces->bits == UINT64_MAX) {
        /* Without optimization, a parameter's list ends with the slot that holds all of it. */
        if (described.pieces->kind == PIECE_MEMORY && strstr(unit_producer(info, die.cu), " -N"))
            return described;
    } else if (find_by_order(info->trees, described, scalars, &ordered)) {
        return ordered;
    } else if (lies_on_scalars(described, scalars, type_size(type))) {
        return described;
    }
    return location_missing(info->trees, "is described only in part, and Go does not say which");
}

struct location go_variable_location(const struct place *place, const struct variable *variable,
                                     struct location described)
{
    struct location passed;
    if (variable->kind != VARIABLE_PARAMETER || !is_at_go_entry(place))
        return with_reliable_pieces(place, variable, described);
    if (!find_passed(place, variable, described, &passed))
        passed = with_reliable_pieces(place, variable, described);

    struct debug_info *info = info_of(place->instance);
    return registers_of(passed) & go_registers_lost_by_growth(info->binary, function_entry(place))
               ? location_missing(info->trees, "is unused, and is lost if the stack has to grow")
               : passed;
}

bool is_unnamed_in_go(const char *name)
{
    return name && (g_str_has_prefix(name, "~p") || strcmp(name, ".dict") == 0);
}
