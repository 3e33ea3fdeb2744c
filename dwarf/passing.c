#include "passing.h"

#include "binary/convention.h"
#include "binary/symbols.h"
#include "debug_info_private.h"

static bool keeps_convention(const struct instance *function)
{
    const struct symbol *symbol = symbol_at(info_of(function)->binary, function->entry);
    return instance_language(function) == LANGUAGE_C && symbol && !symbol_is_clone(symbol) &&
           !symbol_is_fragment(symbol);
}

/* gcc does not mark a function of another convention, but its other parameters give it away. */
static bool is_described_elsewhere(const struct place *entry, const struct parameter *parameter,
                                   struct location expected)
{
    struct arena *trees = entry->instance->source->trees;
    struct variable variable;
    const char *why;

    if (!type_is_scalar(parameter->type) || !parameter->name ||
        !variable_find(entry, parameter->name, &variable))
        return false;
    const struct expr *described =
        location_read(trees, variable_location(entry, &variable), 0, 8, &why);
    return described && !expr_equal(described, location_read(trees, expected, 0, 8, &why));
}

bool find_passed_structure(const struct place *entry, const struct variable *variable,
                           struct location *location)
{
    struct debug_info *info = info_of(entry->instance);
    if (type_kind(variable_type(entry, variable)) != TYPE_STRUCT ||
        !keeps_convention(entry->instance))
        return false;

    const struct prototype *prototype = instance_prototype(entry->instance);
    for (unsigned i = 0; i < prototype->parameter_count; i++) {
        const struct parameter *parameter = &prototype->parameters[i];
        struct location passed;
        bool is_placed = convention_parameter(info->arch, info->trees, prototype, i, &passed);
        if (is_placed && is_described_elsewhere(entry, parameter, passed))
            return false;
        if (is_placed && g_strcmp0(parameter->name, variable->name) == 0) {
            *location = passed;
            return true;
        }
    }
    return false;
}
