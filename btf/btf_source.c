/* Implements struct debug_operations on top of BTF. */
#include "btf_functions.h"

#include "binary/convention.h"

static struct btf_source *source_of(const struct instance *instance)
{
    return (struct btf_source *)instance->source;
}

static GPtrArray *find_instances(struct debug_source *source, const struct function_query *query,
                                 GError **error)
{
    struct btf_source *own = (struct btf_source *)source;
    GPtrArray *instances = g_ptr_array_new();
    size_t count;
    const struct symbol *symbols = symbols_all(own->options.binary, &count);

    for (const struct symbol *symbol = symbols; symbol < symbols + count; symbol++) {
        if (symbol->type != SYMBOL_FUNCTION || !query->test(symbol->name, query->data))
            continue;
        const struct btf_function *function = btf_function_of(own, symbol, NULL);
        if (function)
            g_ptr_array_add(instances, (void *)&function->instance);
    }
    return instances;
}

/*
 * BTF describes a function only at its entry. If it has aliases, the first that BTF knows is used.
 */
static GPtrArray *find_at(struct debug_source *source, uint64_t address)
{
    struct btf_source *own = (struct btf_source *)source;
    g_autoptr(GPtrArray) symbols = symbols_starting_at(own->options.binary, address);
    GPtrArray *instances = g_ptr_array_new();

    FOR_EACH_POINTER (const struct symbol, symbol, symbols) {
        const struct btf_function *function =
            symbol->type == SYMBOL_FUNCTION ? btf_function_of(own, symbol, NULL) : NULL;
        if (function && !instances->len)
            g_ptr_array_add(instances, (void *)&function->instance);
    }
    return instances;
}

/* The symbol table already has every function name that BTF has. */
static void visit_no_names(struct debug_source *source, void (*visit)(const char *name, void *data),
                           void *data)
{
}

static GPtrArray *find_types(struct debug_source *source, const struct type_query *query,
                             GError **error)
{
    return btf_types_named(((struct btf_source *)source)->types, query);
}

static const char *explain(struct debug_source *source, uint64_t address)
{
    struct btf_source *own = (struct btf_source *)source;
    const struct symbol *symbol = symbol_at(own->options.binary, address);
    const char *why = "locates parameters only at a function's entry";

    if (symbol && symbol->address == address)
        btf_function_of(own, symbol, &why);
    g_autofree char *text =
        g_strdup_printf("BTF %s, so this needs DWARF. %s", why, own->options.how_to_get_dwarf);
    return arena_keep_string(own->types->arena, text);
}

static const char *name_of(const struct instance *instance)
{
    return instance->name;
}

static enum language language_of(const struct instance *instance)
{
    return LANGUAGE_C;
}

static struct position no_declaration(const struct instance *instance)
{
    return (struct position){0};
}

static const struct prototype *prototype_of(const struct instance *instance)
{
    return &((const struct btf_function *)instance)->prototype;
}

/* No instance is a fragment, because BTF describes no clones or split-off parts. */
static bool never(const struct instance *instance)
{
    return false;
}

static bool is_same(const struct instance *a, const struct instance *b)
{
    return a == b;
}

static const char *shared_with_none(const struct instance *function)
{
    return NULL;
}

static struct variable variable_of(const struct parameter *parameter)
{
    return (struct variable){
        .name = parameter->name, .kind = VARIABLE_PARAMETER, .entry = {.id = (void *)parameter}};
}

static void list_parameters(const struct place *place, enum variable_scope scope, GArray *variables)
{
    const struct prototype *prototype = prototype_of(place->instance);
    for (unsigned i = 0; i < prototype->parameter_count; i++) {
        struct variable variable = variable_of(&prototype->parameters[i]);
        if (variable.name)
            g_array_append_val(variables, variable);
    }
}

static bool find_parameter(const struct place *place, const char *name, struct variable *variable)
{
    const struct prototype *prototype = prototype_of(place->instance);
    for (unsigned i = 0; i < prototype->parameter_count; i++) {
        *variable = variable_of(&prototype->parameters[i]);
        if (g_strcmp0(variable->name, name) == 0)
            return true;
    }
    return false;
}

static bool look_up(const struct place *place, const char *name, struct named_value *found,
                    GError **error)
{
    struct variable variable;
    if (!find_parameter(place, name, &variable))
        return FAIL(error, ERROR_NO_VARIABLE,
                    "BTF has only parameters, so a local or a global needs DWARF. %s",
                    source_of(place->instance)->options.how_to_get_dwarf);
    *found = (struct named_value){.value = value_of_variable(place, &variable),
                                  .kind = VARIABLE_PARAMETER};
    return true;
}

static const struct type *type_of_parameter(const struct place *place,
                                            const struct variable *variable)
{
    return ((const struct parameter *)variable->entry.id)->type;
}

static struct location locate_parameter(const struct place *place, const struct variable *variable)
{
    const struct btf_source_options *options = &source_of(place->instance)->options;
    const struct arch *arch = binary_arch(options->binary);
    const struct prototype *prototype = prototype_of(place->instance);
    unsigned index = (const struct parameter *)variable->entry.id - prototype->parameters;
    struct location location;

    if (convention_parameter(arch, options->trees, prototype, index, &location) ||
        convention_stack_parameter(arch, options->trees, prototype, index, &location))
        return location;
    return location_missing(options->trees, "is passed in a way that BTF does not describe");
}

static GArray *entry_range(const struct place *place, const struct variable *variable)
{
    struct range entry = {.start = place->address, .end = place->address + 1};
    return g_array_append_val(ARRAY_OF(struct range), entry);
}

static void stay_at_entry(struct place *place)
{
}

static const struct debug_operations operations = {
    .find_instances = find_instances,
    .instances_at = find_at,
    .each_function_name = visit_no_names,
    .types_named = find_types,
    .why_undescribed = explain,
    .qualified_name = name_of,
    .language = language_of,
    .declaration = no_declaration,
    .prototype = prototype_of,
    .is_fragment = never,
    .has_same_origin = is_same,
    .code_shared_with = shared_with_none,
    .list_variables = list_parameters,
    .find_variable = find_parameter,
    .look_up = look_up,
    .variable_type = type_of_parameter,
    .variable_location = locate_parameter,
    .variable_ranges = entry_range,
    .skip_prologue = stay_at_entry,
};

struct debug_source *btf_source_new(struct btf_types *types,
                                    const struct btf_source_options *options)
{
    struct btf_source *own = arena_allocate(types->arena, sizeof(*own));
    *own = (struct btf_source){.source = {.operations = &operations, .trees = options->trees},
                               .types = types,
                               .options = *options};
    own->options.how_to_get_dwarf = arena_keep_string(types->arena, options->how_to_get_dwarf);
    return &own->source;
}
