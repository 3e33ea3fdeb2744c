/*
 * Reads a function's prototype, with its calling convention and whether the optimizer may have
 * changed it.
 */
#include "../instances_private.h"
#include "../variables/go_variables.h"
#include "../variables/operations.h"
#include "../variables/passing.h"
#include "binary/symbols.h"
#include "types.h"

enum { MOST_ORIGINS = 8 };
/* LLVM's own values of DW_AT_calling_convention. */
enum { CC_WIN64 = 0xc1, CC_SYSTEM_V = 0xc2, CC_PRESERVE_MOST = 0xc9, CC_PRESERVE_ALL = 0xca };

static enum convention declared_convention(Dwarf_Die *function)
{
    switch (die_number(function, DW_AT_calling_convention, DW_CC_normal)) {
    case DW_CC_normal:
    case DW_CC_nocall:
    case CC_SYSTEM_V:
    case CC_PRESERVE_MOST:
    case CC_PRESERVE_ALL:
        return CONVENTION_USUAL;
    case CC_WIN64:
        return CONVENTION_MICROSOFT;
    default:
        return CONVENTION_OTHER;
    }
}

static uint64_t number_after(const char *text, const char *prefix)
{
    const char *found = strstr(text, prefix);
    return found ? g_ascii_strtoull(found + strlen(prefix), NULL, 10) : 0;
}

/*
 * From version 15 on, LLVM marks a function whose signature it has changed, unless it was declared
 * in a class or an impl. Rust has required that version since 1.73.
 */
static bool would_mark_change(const char *producer, Dwarf_Die *function)
{
    return (number_after(producer, "clang version ") >= 15 ||
            number_after(producer, "rustc version 1.") >= 73) &&
           !dwarf_hasattr_integrate(function, DW_AT_specification);
}

static enum signature signature_of(const struct instance *instance, const char *producer)
{
    Dwarf_Die die = *instance_die(instance);
    const struct symbol *symbol = symbol_at(info_of(instance)->binary, instance->entry);

    if (die_number(&die, DW_AT_calling_convention, 0) == DW_CC_nocall)
        return SIGNATURE_CHANGED;
    if (symbol && symbol_is_clone(symbol))
        return strstr(symbol->name, ".isra") || symbol_is_fragment(symbol) ? SIGNATURE_CLONED
                                                                           : SIGNATURE_SPECIALIZED;
    if (!symbol || symbol->strength || !llvm_may_have_optimized(instance) ||
        !strstr(producer, "clang"))
        return SIGNATURE_KEPT;
    return would_mark_change(producer, &die) ? SIGNATURE_PRIVATE : SIGNATURE_DOUBTFUL;
}

/* Go lists its results among the parameters, and in a function that defers, some of them twice. */
static const struct type *type_of_go_results(struct debug_info *info, const GArray *results)
{
    g_autoptr(GPtrArray) types = g_ptr_array_new();
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);

    FOR_EACH (struct parameter, result, results) {
        if (!result->name || g_hash_table_add(names, (void *)result->name) ||
            strcmp(result->name, "_") == 0)
            g_ptr_array_add(types, (void *)result->type);
    }
    return types->len == 1 ? types->pdata[0] : type_of_results(info->arena, types);
}

/*
 * Follows abstract origins only. It stops before a method's declaration, which does not name the
 * parameters.
 */
static Dwarf_Die definition_of(Dwarf_Die copy)
{
    Dwarf_Die origin;
    for (int hops = 0; hops < MOST_ORIGINS && die_reference(&copy, DW_AT_abstract_origin, &origin);
         hops++)
        copy = origin;
    return copy;
}

static void add_parameters(const struct instance *instance, Dwarf_Die owner,
                           struct prototype *prototype, GArray *parameters, GArray *results)
{
    FOR_EACH_CHILD (child, &owner) {
        prototype->is_variadic |= dwarf_tag(&child) == DW_TAG_unspecified_parameters;
        if (dwarf_tag(&child) == DW_TAG_GNU_formal_parameter_pack &&
            dwarf_tag(&owner) == DW_TAG_subprogram)
            add_parameters(instance, child, prototype, parameters, results);
        if (dwarf_tag(&child) != DW_TAG_formal_parameter)
            continue;
        struct parameter parameter = {
            .name = dwarf_diename(&child),
            .entry = entry_of_die(child),
            .type = type_from_die(info_of(instance), die_type(&child), instance_die(instance)->cu)};
        /* Each variant of a constructor or destructor takes only some of gcc's hidden parameters.
         */
        if (parameters->len && dwarf_hasattr(&child, DW_AT_artificial))
            prototype->convention = CONVENTION_OTHER;
        g_array_append_val(die_is_go_result(&child) ? results : parameters, parameter);
    }
}

const struct prototype *debug_prototype(const struct instance *instance)
{
    struct debug_instance *own = debug_instance_of(instance);
    if (own->prototype)
        return own->prototype;

    struct debug_info *info = info_of(instance);
    const char *producer = unit_producer(info, own->die.cu);
    g_autoptr(GArray) parameters = ARRAY_OF(struct parameter);
    g_autoptr(GArray) results = ARRAY_OF(struct parameter);
    struct prototype prototype = {
        .result = type_of(info, &own->die),
        .convention = declared_convention(&own->die),
        .signature = signature_of(instance, producer),
        .is_from_llvm = strstr(producer, "clang"),
        .lacks_prototype = instance_language(instance) == LANGUAGE_C &&
                           !dwarf_hasattr_integrate(&own->die, DW_AT_prototyped),
    };
    /* Without optimization, clang drops the entry of an unused parameter that has no slot. */
    prototype.omits_parameters = prototype.is_from_llvm && !llvm_may_have_optimized(instance);
    add_parameters(instance, definition_of(own->die), &prototype, parameters, results);
    if (results->len)
        prototype.result = type_of_go_results(info, results);
    prototype.parameter_count = parameters->len;
    if (parameters->len)
        prototype.parameters =
            arena_copy(info->arena, parameters->data, parameters->len * sizeof(struct parameter));
    prototype.convention = convention_by_parameters(instance, &prototype);
    if (instance_language(instance) == LANGUAGE_GO)
        go_complete_prototype(instance, &prototype);
    return own->prototype = arena_copy(info->arena, &prototype, sizeof(prototype));
}
