#include "tracepoint_scope.h"

static const struct tracepoint_scope *scope_at(const struct place *place)
{
    return (const struct tracepoint_scope *)place->instance;
}

static const struct tracepoint_variable *variable_named(const GArray *variables, const char *name)
{
    FOR_EACH (struct tracepoint_variable, variable, variables) {
        if (strcmp(variable->name, name) == 0)
            return variable;
    }
    return NULL;
}

static const struct tracepoint_variable *argument_by_position(const struct tracepoint_scope *scope,
                                                              const char *name)
{
    uint64_t number;
    bool is_position = g_str_has_prefix(name, "arg") && scope->arguments->len &&
                       g_ascii_string_to_unsigned(name + strlen("arg"), 10, 1,
                                                  scope->arguments->len, &number, NULL);
    return is_position ? &g_array_index(scope->arguments, struct tracepoint_variable, number - 1)
                       : NULL;
}

/*
 * If a field and an argument share a name, the field wins, so that the name means what it does in
 * tracefs. But a record keeps only the address of a struct, and the argument also has its type.
 */
static const struct tracepoint_variable *resolve_name(const struct tracepoint_scope *scope,
                                                      const char *name)
{
    const struct tracepoint_variable *argument = variable_named(scope->arguments, name);
    const struct type *type = argument ? argument->value.type : NULL;

    if (type_is_address(type) && type_is_record(type_target(type)))
        return argument;
    return variable_named(scope->fields, name) ?: argument ?: argument_by_position(scope, name);
}

static struct variable variable_of(const struct tracepoint_variable *own)
{
    return (struct variable){.name = own->name,
                             .kind = own->declaration ? VARIABLE_LOCAL : VARIABLE_PARAMETER,
                             .entry = {.id = (void *)own}};
}

static void list_variables(const struct place *place, enum variable_scope unused, GArray *variables)
{
    const struct tracepoint_scope *scope = scope_at(place);
    const GArray *lists[] = {scope->arguments, scope->fields};

    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        FOR_EACH (struct tracepoint_variable, own, lists[i]) {
            struct variable variable = variable_of(own);
            if (resolve_name(scope, own->name) == own)
                g_array_append_val(variables, variable);
        }
    }
}

static bool find_variable(const struct place *place, const char *name, struct variable *variable)
{
    const struct tracepoint_variable *own = resolve_name(scope_at(place), name);
    if (own)
        *variable = variable_of(own);
    return own;
}

static bool look_up(const struct place *place, const char *name, struct named_value *found,
                    GError **error)
{
    const struct tracepoint_scope *scope = scope_at(place);
    const struct tracepoint_variable *own = resolve_name(scope, name);
    bool is_described = scope->tracepoint.has_arguments || scope->tracepoint.is_system_call;

    if (!own)
        return FAIL(
            error, ERROR_NO_VARIABLE, "%s",
            is_described
                ? ""
                : "It has only its recorded fields, because no BTF describes its arguments.");
    *found = (struct named_value){.value = own->value, .kind = variable_of(own).kind};
    return true;
}

static const struct type *type_of(const struct place *place, const struct variable *variable)
{
    return ((const struct tracepoint_variable *)variable->entry.id)->value.type;
}

static struct location location_of(const struct place *place, const struct variable *variable)
{
    return ((const struct tracepoint_variable *)variable->entry.id)->value.location;
}

static GArray *no_ranges(const struct place *place, const struct variable *variable)
{
    return ARRAY_OF(struct range);
}

static enum language language_of(const struct instance *instance)
{
    return LANGUAGE_C;
}

static const char *name_of(const struct instance *instance)
{
    return instance->name;
}

static const struct prototype *no_prototype(const struct instance *instance)
{
    static const struct prototype empty = {.convention = CONVENTION_OTHER};
    return &empty;
}

/* A scope has no code, and no search returns it, so it needs only these operations. */
static const struct debug_operations operations = {
    .qualified_name = name_of,
    .language = language_of,
    .prototype = no_prototype,
    .list_variables = list_variables,
    .find_variable = find_variable,
    .look_up = look_up,
    .variable_type = type_of,
    .variable_location = location_of,
    .variable_ranges = no_ranges,
};

struct tracepoint_scope *tracepoint_scope_new(const struct target *target,
                                              struct tracepoint tracepoint)
{
    struct image *image = target->image;
    struct tracepoint_scope *scope = arena_allocate(image->arena, sizeof(*scope));
    struct debug_source source = {.operations = &operations, .trees = image->trees};

    tracepoint.system = g_intern_string(tracepoint.system);
    tracepoint.name = g_intern_string(tracepoint.name);
    *scope = (struct tracepoint_scope){
        .instance = {.source = arena_copy(image->arena, &source, sizeof(source)),
                     .name = tracepoint.name,
                     .function = &scope->instance},
        .tracepoint = tracepoint,
        .arguments = arena_array(image->arena, sizeof(struct tracepoint_variable)),
        .fields = arena_array(image->arena, sizeof(struct tracepoint_variable)),
        .result = {.value = value_computed(image->trees, type_of_integer(TYPE_SIGNED, sizeof(long)),
                                           expr_register(image->trees, SYSTEM_CALL_RESULT), NULL),
                   .meaning = {.kind = MEANING_ERROR}}};
    return scope;
}

struct site tracepoint_scope_site(const struct tracepoint_scope *scope, const struct target *target)
{
    return (struct site){.target = target,
                         .tracepoint = &scope->tracepoint,
                         .is_pinned = true,
                         .place = {.instance = &scope->instance, .view = VIEW_LAST},
                         .function = scope->tracepoint.name};
}

struct tracepoint_variable *tracepoint_scope_add_argument(struct tracepoint_scope *scope,
                                                          const char *name, const struct type *type)
{
    struct arena *trees = scope->instance.source->trees;
    unsigned index = scope->arguments->len;
    g_autofree char *position = g_strdup_printf("arg%u", index + 1);
    struct tracepoint_variable argument = {
        .name = g_intern_string(name ?: position),
        .value = value_computed(trees, type, expr_register(trees, index), NULL)};

    g_array_append_val(scope->arguments, argument);
    return &g_array_index(scope->arguments, struct tracepoint_variable, index);
}

bool tracepoint_records(const struct site *site, const char *name)
{
    return variable_named(scope_at(&site->place)->fields, name);
}

static void add_registers(const struct expr *expr, void *registers)
{
    *(uint64_t *)registers |= expr_registers(expr);
}

/* An exec leaves no memory to compare with. */
bool capture_is_constant_in_call(const struct site *site, const struct capture *capture)
{
    uint64_t registers = expr_registers(capture->expr);

    if (capture->shape)
        shape_each_expr(capture->shape, add_registers, &registers);
    return site->tracepoint && (site->tracepoint->replaces_memory ||
                                reads_only_call_inputs(site->tracepoint, registers));
}

struct value system_call_result(const struct site *site)
{
    return scope_at(&site->place)->result.value;
}

/* A string has a type of its own, which identifies it even once it has been saved for a return. */
static bool is_value_of(const struct tracepoint_variable *variable, const struct value *value)
{
    return variable->value.type == value->type &&
           (variable->is_string ||
            (!value->bit && location_equal(variable->value.location, value->location)));
}

const struct tracepoint_variable *tracepoint_variable_of(const struct site *site,
                                                         const struct value *value)
{
    const struct tracepoint_scope *scope = scope_at(&site->place);
    const GArray *lists[] = {scope->arguments, scope->fields};

    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        FOR_EACH (struct tracepoint_variable, variable, lists[i]) {
            if (is_value_of(variable, value))
                return variable;
        }
    }
    return site->is_return && is_value_of(&scope->result, value) ? &scope->result : NULL;
}
