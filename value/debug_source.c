#include "value/debug_source.h"

GPtrArray *instances_find(struct debug_source *source, const struct function_query *query,
                          GError **error)
{
    return source->operations->find_instances(source, query, error);
}

static bool is_same_name(const char *name, const void *wanted)
{
    return *name == *(const char *)wanted && strcmp(name, wanted) == 0;
}

GPtrArray *instances_named(struct debug_source *source, const char *name, GError **error)
{
    struct function_query query = {.test = is_same_name, .data = name, .only = name};
    return instances_find(source, &query, error);
}

bool instances_exist(struct debug_source *source, const char *name)
{
    g_autoptr(GPtrArray) instances = instances_named(source, name, NULL);
    return instances && instances->len;
}

GPtrArray *instances_at(struct debug_source *source, uint64_t address)
{
    return source->operations->instances_at(source, address);
}

void instances_each_name(struct debug_source *source, void (*visit)(const char *name, void *data),
                         void *data)
{
    source->operations->each_function_name(source, visit, data);
}

GPtrArray *types_named(struct debug_source *source, const struct type_query *query, GError **error)
{
    return source->operations->types_named(source, query, error);
}

const GArray *dynamic_types(struct debug_source *source, enum language language,
                            const struct type *declared)
{
    static const GArray none;

    return source && source->operations->dynamic_types
               ? source->operations->dynamic_types(source, language, declared)
               : &none;
}

const char *why_undescribed(struct debug_source *source, uint64_t address)
{
    return source->operations->why_undescribed(source, address);
}

const char *instance_qualified_name(const struct instance *instance)
{
    return instance->source->operations->qualified_name(instance);
}

const struct prototype *instance_prototype(const struct instance *instance)
{
    return instance->source->operations->prototype(instance);
}

bool instance_is_fragment(const struct instance *instance)
{
    return instance->source->operations->is_fragment(instance);
}

bool instance_has_same_origin(const struct instance *a, const struct instance *b)
{
    return a->source->operations->has_same_origin(a, b);
}

const char *instance_code_shared_with(const struct instance *function)
{
    return function->source->operations->code_shared_with(function);
}

enum language instance_language(const struct instance *instance)
{
    if (!instance)
        return LANGUAGE_OTHER;
    return instance->source->operations->language(instance);
}

struct position instance_declaration(const struct instance *instance)
{
    if (!instance)
        return (struct position){0};
    return instance->source->operations->declaration(instance);
}

GArray *variables_at(const struct place *place, enum variable_scope scope)
{
    GArray *variables = ARRAY_OF(struct variable);
    if (place->instance)
        place->instance->source->operations->list_variables(place, scope, variables);
    return variables;
}

bool variable_find(const struct place *place, const char *name, struct variable *variable)
{
    if (!place->instance)
        return false;
    return place->instance->source->operations->find_variable(place, name, variable);
}

void place_skip_prologue(struct place *place)
{
    if (place->instance)
        place->instance->source->operations->skip_prologue(place);
}

bool place_look_up(const struct place *place, const char *name, struct named_value *found,
                   GError **error)
{
    return place->instance->source->operations->look_up(place, name, found, error);
}

const struct type *variable_type(const struct place *place, const struct variable *variable)
{
    return place->instance->source->operations->variable_type(place, variable);
}

struct location variable_location(const struct place *place, const struct variable *variable)
{
    return place->instance->source->operations->variable_location(place, variable);
}

GArray *variable_ranges(const struct place *place, const struct variable *variable)
{
    return place->instance->source->operations->variable_ranges(place, variable);
}

struct value value_of_variable(const struct place *place, const struct variable *variable)
{
    struct value value = {.type = variable_type(place, variable),
                          .location = variable_location(place, variable)};
    value_see_through_reference(place->instance->source->trees, &value);
    return value;
}
