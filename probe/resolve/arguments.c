#include "arguments.h"

#include "resolve/nearest.h"

#include <dwarf.h>

struct resolver {
    const struct argument_site *site;
    struct image *image;
    GArray *fields, *omissions;
};

/* Past the prologue, optimized code may have lost a parameter that its entry has. */
static bool is_all_there(struct image *image, const struct spec *spec, const struct place *place)
{
    FOR_EACH_POINTER (struct argument, argument, spec->arguments) {
        struct variable variable;
        if (argument->kind != ARGUMENT_VARIABLE ||
            !variable_find(image, place, argument->base, &variable) ||
            variable.kind != VARIABLE_PARAMETER ||
            variable_awaits_prologue(image, place, &variable))
            return false;
    }
    return spec->arguments->len;
}

struct argument_site argument_site_for(const struct target *target, const struct spec *spec,
                                       const struct spot *spot, const struct plan_options *options,
                                       bool reads_variables)
{
    const struct point *point = &spec->point;
    struct argument_site site = {
        .fetch = {target, &options->features, .is_return = point->detail == ON_RETURN},
        .spot = spot,
        .place = spot->place,
        .is_recorded = options->is_recorded,
    };
    if (reads_variables && point->detail != ON_OFFSET &&
        (point->kind != POINT_ADDRESS || site.fetch.is_return) &&
        !instance_is_inlined(&site.place.instance) &&
        !is_all_there(target->image, spec, &site.place))
        place_skip_prologue(target->image, &site.place);
    bool is_at_start = site.fetch.is_return || site.place.address == spot->place.address;
    site.fetch.address = is_at_start ? spot->called ?: spot->place.address : site.place.address;
    return site;
}

static void clear_omission(void *omission)
{
    g_error_free(((struct omission *)omission)->reason);
}

GArray *omissions_new(void)
{
    GArray *omissions = ARRAY_OF(struct omission);
    g_array_set_clear_func(omissions, clear_omission);
    return omissions;
}

static bool is_name_taken(const struct resolver *resolver, const char *name)
{
    static const char *const reserved[] = {
        "common_type",       "common_flags", "common_preempt_count", "common_pid",   "common_tgid",
        "common_lock_depth", "__probe_ip",   "__probe_ret_ip",       "__probe_func", NULL};
    FOR_EACH (struct field, field, resolver->fields) {
        if (strcmp(field->name, name) == 0)
            return true;
    }
    /* A name must mean the same at every site, even at those that lack the field. */
    FOR_EACH (struct omission, omission, resolver->omissions) {
        if (strcmp(omission->name, name) == 0)
            return true;
    }
    return g_strv_contains(reserved, name);
}

static const char *unique_name(const struct resolver *resolver, const char *wish)
{
    char *name = identifier_from(wish, MOST_ARGUMENT_NAME);
    for (unsigned number = 1; is_name_taken(resolver, name); number++) {
        g_autofree char *stem = identifier_from(wish, MOST_ARGUMENT_NAME - 4);
        g_free(name);
        name = g_strdup_printf("%s_%u", stem, number);
    }
    const char *kept = image_keep_string(resolver->image, name);
    g_free(name);
    return kept;
}

static char *default_name(const struct argument *argument, unsigned index)
{
    for (unsigned i = argument->steps->len; i-- > 0;) {
        const char *member = g_array_index(argument->steps, struct step, i).member;
        if (member)
            return g_strdup(member);
    }
    if (argument->kind == ARGUMENT_RAW || *argument->base == '$')
        return g_strdup_printf("arg%u", index + 1);
    return g_strjoin("_", argument->base, argument->steps->len ? NULL : argument->type, NULL);
}

static void keep_or_omit(struct resolver *resolver, struct field *field, int argument,
                         GError **reason)
{
    field->argument = argument;
    if (!*reason && field_is_deliverable(resolver->site, field, reason))
        g_array_append_val(resolver->fields, *field);
    else
        g_array_append_val(resolver->omissions,
                           ((struct omission){field->name, argument, g_steal_pointer(reason)}));
}

static bool take_member(const struct resolver *resolver, struct value *value,
                        const struct step *step, GError **error)
{
    const struct place *place = &resolver->site->place;
    bool is_pointer = value_shape(resolver->image, value).kind == SHAPE_POINTER;
    g_autofree char *type = type_name(value->type);
    g_autoptr(GPtrArray) members = g_ptr_array_new();
    g_autoptr(GError) cause = NULL;

    /* Rust and C++ reach through a reference with a dot. */
    bool is_reference = *type == '&' || g_str_has_suffix(type, "&");
    if (step->kind == STEP_MEMBER && is_pointer && !is_reference)
        return FAIL(error, ERROR_FAILED, "Semantic error: %s is a pointer, so write '->%s'.", type,
                    step->member);
    if (step->kind == STEP_ARROW && value_shape(resolver->image, value).kind == SHAPE_STRUCT &&
        !value->is_reference)
        return FAIL(error, ERROR_FAILED, "Semantic error: %s is not a pointer, so write '.%s'.",
                    type, step->member);
    if ((is_pointer ||
         (step->kind == STEP_ARROW && value_shape(resolver->image, value).kind == SHAPE_ARRAY)) &&
        !value_first_element(resolver->image, place, value, error))
        return false;
    if (value_member(resolver->image, place, value, step->member, members, &cause))
        return true;
    g_autofree char *advice = nearest_among(step->member, members);
    return FAIL(error, ERROR_FAILED, "%s%s", cause->message, advice);
}

static bool take_steps(const struct resolver *resolver, const struct argument *argument,
                       struct value *value, GError **error)
{
    const struct place *place = &resolver->site->place;
    FOR_EACH (struct step, step, argument->steps) {
        if (step->kind == STEP_INDEX
                ? !value_index(resolver->image, place, value, step->index, error)
                : !take_member(resolver, value, step, error))
            return false;
    }
    for (unsigned i = 0; i < argument->stars; i++) {
        if (!value_first_element(resolver->image, place, value, error))
            return false;
    }
    return true;
}

/* In a lambda, clang's `this` is the closure, which holds the object's under the same name. */
static bool find_member_of_this(const struct resolver *resolver, const char *name,
                                struct value *value, GError **error)
{
    const struct place *place = &resolver->site->place;
    struct image *image = resolver->image;
    struct variable self;
    if (language_is_c(instance_language(&place->instance)) || *name == ':')
        return false;
    if (!variable_find(image, place, "this", &self)) {
        *value = value_of_class(image, &place->instance);
        return value_member(image, place, value, name, NULL, error);
    }
    *value = value_of_variable(image, place, &self);
    if (!value_index(image, place, value, 0, NULL))
        return false;
    struct value object = *value;
    if (value_member(image, place, &object, "this", NULL, NULL) &&
        value_index(image, place, &object, 0, NULL)) {
        if (value_member(image, place, value, name, NULL, NULL))
            return true;
        *value = object;
    }
    return value_member(image, place, value, name, NULL, error);
}

static bool find_value(const struct resolver *resolver, const char *name, struct value *value,
                       struct field *field, GError **error)
{
    const struct place *place = &resolver->site->place;
    struct variable variable;

    if (!place->instance.die.addr)
        return image_dwarf(resolver->image, error) &&
               FAIL(error, ERROR_NO_VARIABLE, "%s",
                    image_debug_gap(resolver->image) ?: "It has no debug information.");
    if (*name == '$') {
        *value = value_of_result(resolver->image, &resolver->site->spot->place.instance);
        return true;
    }
    bool is_found = variable_find(resolver->image, place, name, &variable);
    const struct variable *rival = is_found ? &variable : NULL;
    bool may_be_hidden = !is_found || (variable.kind == VARIABLE_GLOBAL && !variable.is_imported);
    g_autoptr(GError) cause = NULL;

    if (value_of_local_enumerator(resolver->image, place, name, rival, value))
        return true;
    if (may_be_hidden && find_member_of_this(resolver, name, value, &cause))
        variable.kind = VARIABLE_PARAMETER;
    else if (error_is(cause, ERROR_AMBIGUOUS))
        return FAIL(error, ERROR_FAILED, "%s", cause->message);
    else if (may_be_hidden && !strchr(name, ':') &&
             value_of_outer_name(resolver->image, place, name, rival, value))
        return true;
    else if (!is_found)
        return FAIL(error, ERROR_NO_VARIABLE, "%s", "");
    else if (variable.is_ambiguous)
        return FAIL(error, ERROR_FAILED,
                    "'%s' is ambiguous here: write it with its namespace or class.", name);
    else
        *value = value_of_variable(resolver->image, place, &variable);
    if (resolver->site->fetch.is_return) {
        field->is_from_entry = variable.kind == VARIABLE_PARAMETER;
        const struct expr *where = value->location.pieces->expr;
        bool is_static = where && where->op == EXPR_ADDRESS;
        if (variable.kind == VARIABLE_LOCAL && !is_static)
            value->location = location_missing(
                resolver->image,
                "is a local variable, which is gone when the function has returned");
    }
    return true;
}

/* A marker's operands are its first fields, and can be named again to give them a type. */
static bool cast_operand(struct resolver *resolver, const struct argument *argument,
                         struct field *field)
{
    if (!resolver->site->spot->marker.name || !argument->type || argument->steps->len ||
        argument->stars)
        return false;
    FOR_EACH (struct field, operand, resolver->fields) {
        if (operand->argument >= 0 || strcmp(operand->name, argument->base) != 0)
            continue;
        field_set_raw_type(resolver->image, field, argument->type);
        field->expr = field->size ? operand->expr : expr_load(resolver->image, operand->expr, 1);
        return field->size || field->form == FIELD_STRING || strchr(argument->type, '[');
    }
    return false;
}

static bool add_argument(struct resolver *resolver, const struct argument *argument, int index,
                         GError **error)
{
    g_autofree char *wish =
        argument->name ? g_strdup(argument->name) : default_name(argument, index);
    struct field field = {
        .name = unique_name(resolver, wish),
        .is_user = argument->is_user && resolver->site->fetch.target->probe_kind == PROBE_KERNEL,
    };
    g_autoptr(GError) reason = NULL;
    struct value value;

    if (argument->name && strcmp(field.name, wish) != 0)
        return FAIL(
            error, ERROR_FAILED,
            "Semantic error: the argument name '%s' is used twice, or is reserved by the kernel.",
            wish);
    if (argument->type && g_str_has_prefix(argument->type, "sym") &&
        resolver->site->fetch.target->probe_kind == PROBE_USER)
        return FAIL(error, ERROR_FAILED,
                    "Semantic error: the type %s knows only the kernel's symbols, not a program's.",
                    argument->type);
    if (argument->kind == ARGUMENT_RAW) {
        field_from_raw(resolver->site, argument, &field, &reason);
        keep_or_omit(resolver, &field, index, &reason);
        return true;
    }
    /* A type can differ from site to site, as in overloads, so a mismatch is an omission too. */
    if (!cast_operand(resolver, argument, &field) &&
        find_value(resolver, argument->base, &value, &field, &reason) &&
        take_steps(resolver, argument, &value, &reason))
        field_from_value(resolver->site, value, argument->type, &field, &reason);
    keep_or_omit(resolver, &field, index, &reason);
    return true;
}

static bool is_asked_for_plainly(const struct spec *spec, const char *name)
{
    FOR_EACH_POINTER (struct argument, argument, spec->arguments) {
        if (strcmp(argument->text, name) == 0 || g_strcmp0(argument->name, name) == 0)
            return true;
    }
    return false;
}

static void add_all(struct resolver *resolver, const struct spec *spec, bool parameters_only)
{
    const struct argument_site *site = resolver->site;
    g_autoptr(GArray) variables = variables_at(resolver->image, &site->place, false);

    FOR_EACH (struct variable, variable, variables) {
        bool is_parameter = variable->kind == VARIABLE_PARAMETER;
        if ((!is_parameter && (parameters_only || site->fetch.is_return)) ||
            is_asked_for_plainly(spec, variable->name) ||
            g_str_has_prefix(variable->name, "__func__") ||
            g_str_has_prefix(variable->name, "__PRETTY_FUNCTION__"))
            continue;
        struct field field = {.name = unique_name(resolver, variable->name),
                              .is_from_entry = site->fetch.is_return};
        struct value value = value_of_variable(resolver->image, &site->place, variable);
        g_autoptr(GError) reason = NULL;
        if (resolver->fields->len + spec->arguments->len > MOST_ARGUMENTS)
            g_set_error(&reason, CPROBE_ERROR, ERROR_UNAVAILABLE,
                        "is past the kernel's limit of %d arguments", MOST_ARGUMENTS);
        else
            field_from_value(site, value, NULL, &field, &reason);
        keep_or_omit(resolver, &field, -1, &reason);
    }
}

static void add_marker_operands(struct resolver *resolver)
{
    g_autoptr(GArray) operands =
        sdt_operands(resolver->image, resolver->site->spot->marker.operands);
    for (unsigned i = 0; i < MIN(operands->len, MOST_ARGUMENTS / 2); i++) {
        const struct sdt_operand *operand = &g_array_index(operands, struct sdt_operand, i);
        g_autofree char *name = g_strdup_printf("arg%u", i + 1);
        struct field field = {.name = unique_name(resolver, name), .expr = operand->value};
        g_autoptr(GError) reason = NULL;
        field_set_number(resolver->image, &field,
                         operand->is_float    ? FIELD_FLOAT
                         : operand->is_signed ? FIELD_SIGNED
                                              : FIELD_UNSIGNED,
                         operand->size);
        if (!operand->value)
            g_set_error(&reason, CPROBE_ERROR, ERROR_UNAVAILABLE, "is %s, which probes cannot read",
                        operand->text);
        keep_or_omit(resolver, &field, -1, &reason);
    }
}

bool arguments_resolve(const struct argument_site *site, const struct spec *spec, GArray *fields,
                       GArray *omissions, GError **error)
{
    struct resolver resolver = {site, site->fetch.target->image, fields, omissions};
    if (site->spot->marker.name)
        add_marker_operands(&resolver);
    for (unsigned i = 0; i < spec->arguments->len; i++) {
        const struct argument *argument = spec->arguments->pdata[i];
        if (argument->kind == ARGUMENT_VARS || argument->kind == ARGUMENT_PARAMS)
            add_all(&resolver, spec, argument->kind == ARGUMENT_PARAMS);
        else if (!add_argument(&resolver, argument, (int)i, error))
            return false;
    }
    return true;
}
