#include "instances_private.h"
#include "operations.h"
#include "types.h"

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

const struct prototype *debug_prototype(const struct instance *instance)
{
    struct debug_instance *own = debug_instance_of(instance);
    if (own->prototype)
        return own->prototype;

    struct debug_info *info = info_of(instance);
    Dwarf_Die origin = die_origin(own->die);
    g_autoptr(GArray) parameters = ARRAY_OF(struct parameter);
    g_autoptr(GArray) results = ARRAY_OF(struct parameter);
    struct prototype prototype = {
        .result = type_of(info, &own->die),
        .is_of_unusual_convention =
            die_number(&own->die, DW_AT_calling_convention, DW_CC_normal) != DW_CC_normal,
        .lacks_prototype = instance_language(instance) == LANGUAGE_C &&
                           !dwarf_hasattr_integrate(&own->die, DW_AT_prototyped),
    };
    FOR_EACH_CHILD (child, &origin) {
        prototype.is_variadic |= dwarf_tag(&child) == DW_TAG_unspecified_parameters;
        if (dwarf_tag(&child) != DW_TAG_formal_parameter)
            continue;
        struct parameter parameter = {.name = dwarf_diename(&child),
                                      .type = type_from_die(info, die_type(&child), own->die.cu)};
        g_array_append_val(die_is_go_result(&child) ? results : parameters, parameter);
    }
    if (results->len)
        prototype.result = type_of_go_results(info, results);
    prototype.parameter_count = parameters->len;
    if (parameters->len)
        prototype.parameters =
            arena_copy(info->arena, parameters->data, parameters->len * sizeof(struct parameter));
    return own->prototype = arena_copy(info->arena, &prototype, sizeof(prototype));
}
