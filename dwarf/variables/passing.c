#include "passing.h"

#include "binary/convention.h"
#include "binary/register_flow.h"
#include "dwarf/frames.h"
#include "prologue.h"
#include "translate.h"

static struct place entry_of(const struct instance *function)
{
    return (struct place){.address = function->entry, .instance = function, .view = VIEW_LAST};
}

struct location parameter_as_described(const struct place *place, const char *name)
{
    struct debug_info *info = info_of(place->instance);
    Dwarf_Die function = *instance_die(place->instance);
    Dwarf_Attribute attribute;
    Dwarf_Addr base, start = place->address, end;
    Dwarf_Op *ops;
    size_t count;

    FOR_EACH_CHILD (child, &function) {
        if (!name || dwarf_tag(&child) != DW_TAG_formal_parameter ||
            g_strcmp0(dwarf_diename(&child), name) != 0 ||
            !location_attribute(&child, DW_AT_location, &attribute))
            continue;
        if (is_location_list(&attribute)
                ? dwarf_getlocations(&attribute, 0, &base, &start, &end, &ops, &count) <= 0
                : dwarf_getlocation(&attribute, &ops, &count) != 0)
            break;
        struct translation context = {.info = info,
                                      .attribute = &attribute,
                                      .address = MAX(start, place->address),
                                      .function = &function,
                                      .frame_at = frame_address_at};
        if (start <= place->address)
            return translate(&context, ops, count);
    }
    return location_missing(info->trees, OPTIMIZED_OUT);
}

/* How far the places that DWARF gives for the parameters bear out a convention. */
struct agreement {
    unsigned confirmed, contradicted;
};

static void compare_places(const struct instance *function, const struct prototype *prototype,
                           unsigned index, struct agreement *agreement)
{
    struct debug_info *info = info_of(function);
    struct place entry = entry_of(function);
    struct location expected;

    if (!convention_parameter(info->arch, info->trees, prototype, index, &expected) ||
        (!expected.pieces->expr && type_size(prototype->parameters[index].type) <= 1))
        return;
    struct location whole = parameter_as_described(&entry, prototype->parameters[index].name);
    const struct piece *described = whole.pieces;
    uint64_t registers = expr_registers(expected.pieces->expr);

    if (registers && described->kind == PIECE_VALUE && described->expr->op == EXPR_REGISTER &&
        (whole.count == 1 || prototype->is_from_llvm) &&
        (expr_registers(described->expr) & info->arch->argument_registers)) {
        agreement->confirmed += expr_registers(described->expr) == registers;
        agreement->contradicted += expr_registers(described->expr) != registers;
    } else if (!prototype->is_from_llvm && is_in_callers_frame(info, function->entry, described)) {
        /* Microsoft's callers also keep a slot for each parameter that is in a register. */
        agreement->confirmed += prototype->convention == CONVENTION_MICROSOFT;
        agreement->contradicted += prototype->convention != CONVENTION_MICROSOFT;
    }
}

static struct agreement agreement_with(const struct instance *function, struct prototype prototype,
                                       enum convention convention)
{
    struct agreement agreement = {0};
    prototype.convention = convention;
    for (unsigned i = 0; i < prototype.parameter_count; i++)
        compare_places(function, &prototype, i, &agreement);
    return agreement;
}

static bool follows_c(const struct instance *function)
{
    return !instance_is_inlined(function) && function->entry &&
           (instance_language(function) == LANGUAGE_C ||
            instance_language(function) == LANGUAGE_CPP);
}

static bool has_microsoft_convention(const struct arch *arch)
{
    return arch->machine == EM_X86_64;
}

enum convention convention_by_parameters(const struct instance *function,
                                         const struct prototype *prototype)
{
    if (!follows_c(function) || prototype->is_from_llvm || prototype->signature != SIGNATURE_KEPT ||
        prototype->convention != CONVENTION_USUAL ||
        !has_microsoft_convention(info_of(function)->arch) ||
        !agreement_with(function, *prototype, CONVENTION_USUAL).contradicted)
        return prototype->convention;
    struct agreement microsoft = agreement_with(function, *prototype, CONVENTION_MICROSOFT);
    return microsoft.confirmed && !microsoft.contradicted ? CONVENTION_MICROSOFT : CONVENTION_OTHER;
}

/* A function that reads one of the first two usual registers is not Microsoft's. */
static bool is_convention_sure(const struct instance *function, uint64_t read)
{
    const struct arch *arch = info_of(function)->arch;
    const struct prototype *prototype = instance_prototype(function);

    if (agreement_with(function, *prototype, prototype->convention).contradicted)
        return false;
    return prototype->is_from_llvm || prototype->convention != CONVENTION_USUAL ||
           !has_microsoft_convention(arch) ||
           (read &
            (REGISTER_BIT(arch->argument_order[0]) | REGISTER_BIT(arch->argument_order[1]))) ||
           agreement_with(function, *prototype, CONVENTION_MICROSOFT).contradicted;
}

/* LLVM's callers put nothing in a register that they know the function to ignore. */
static struct location without_unread(struct arena *trees, struct location location, uint64_t read)
{
    struct piece *pieces = arena_copy(trees, location.pieces, location.count * sizeof(*pieces));
    for (unsigned i = 0; i < location.count; i++) {
        if (expr_registers(pieces[i].expr) & ~read)
            pieces[i] = (struct piece){.bits = pieces[i].bits};
    }
    return (struct location){.pieces = pieces, .count = location.count};
}

bool find_passed_parameter(const struct instance *function, const struct variable *variable,
                           struct location *location)
{
    struct debug_info *info = info_of(function);
    const struct prototype *prototype = follows_c(function) ? instance_prototype(function) : NULL;
    unsigned index = 0;

    if (!prototype ||
        (prototype->signature != SIGNATURE_KEPT && prototype->signature != SIGNATURE_PRIVATE))
        return false;
    while (index < prototype->parameter_count &&
           g_strcmp0(prototype->parameters[index].name, variable->name) != 0)
        index++;
    struct location passed;
    if (!convention_parameter(info->arch, info->trees, prototype, index, &passed))
        return false;

    uint64_t read = registers_read_on_entry(info->binary, function->entry, OWN_CODE);
    if (!is_convention_sure(function, read))
        return false;
    *location = prototype->is_from_llvm ? without_unread(info->trees, passed, read) : passed;
    return true;
}

bool llvm_may_have_optimized(const struct instance *function)
{
    return instance_language(function) == LANGUAGE_RUST ||
           dwarf_hasattr(instance_die(function), DW_AT_call_all_calls) ||
           dwarf_hasattr(instance_die(function), DW_AT_GNU_all_call_sites);
}
