#include "arguments.h"

#include "argument_values.h"
#include "verbatim.h"

enum { MOST_MARKER_OPERANDS = 64 };

struct resolver {
    struct site *site;
    struct image *image;
    const struct spec *spec;
    const struct capabilities *capabilities;
    GArray *omissions;
};

/* Past the prologue, optimized code may have lost a parameter that its entry has. */
static bool is_all_there(const struct spec *spec, const struct place *place)
{
    FOR_EACH_POINTER (struct argument, argument, spec->arguments) {
        struct variable variable;
        if (argument->kind != ARGUMENT_VARIABLE ||
            !variable_find(place, argument->base, &variable) ||
            variable.kind != VARIABLE_PARAMETER ||
            variable_location(place, &variable).pieces->awaits_prologue)
            return false;
    }
    return spec->arguments->len;
}

void site_reach_variables(struct site *site, const struct spec *spec)
{
    uint64_t start = site->place.address;
    /* A return's parameters are read by a probe of their own, which may be anywhere. */
    bool may_move = site->is_return || !point_is_exact(&spec->point);

    if (may_move && !instance_is_inlined(site->place.instance) && !is_all_there(spec, &site->place))
        place_skip_prologue(&site->place);
    if (!site->is_return && site->place.address != start)
        site->address = site->place.address;
}

static void clear_omission(void *omission)
{
    g_error_free(((struct site_omission *)omission)->reason);
}

GArray *site_omissions_new(void)
{
    GArray *omissions = ARRAY_OF(struct site_omission);
    g_array_set_clear_func(omissions, clear_omission);
    return omissions;
}

static bool is_name_taken(const struct resolver *resolver, const char *name)
{
    static const char *const reserved[] = {
        "common_type",       "common_flags", "common_preempt_count", "common_pid",   "common_tgid",
        "common_lock_depth", "__probe_ip",   "__probe_ret_ip",       "__probe_func", NULL};
    FOR_EACH (struct capture, capture, resolver->site->captures) {
        if (strcmp(capture->name, name) == 0)
            return true;
    }
    /* A name must mean the same at every site, even at those that lack the value. */
    FOR_EACH (struct site_omission, omission, resolver->omissions) {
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
    const char *kept = arena_keep_string(resolver->image->arena, name);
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
    if (argument->steps->len || argument->cast.kind == FORM_NONE)
        return g_strdup(argument->base);
    g_autofree char *cast = form_name(argument->cast);
    return g_strconcat(argument->base, "_", cast, NULL);
}

/* `reason`, which it takes, is why the capture could not be made; or NULL. */
static void keep_or_omit(struct resolver *resolver, const struct capture *capture, GError *reason)
{
    const struct capabilities *capabilities = resolver->capabilities;
    if (!reason && capabilities->can_capture(capabilities, resolver->site, capture, &reason)) {
        g_array_append_val(resolver->site->captures, *capture);
        return;
    }
    struct site_omission omission = {
        .name = capture->name, .argument = capture->argument, .reason = reason};
    g_array_append_val(resolver->omissions, omission);
}

/* A marker's operands are its first captures, and can be named again to give them a type. */
static bool cast_operand(struct resolver *resolver, const struct argument *argument,
                         struct capture *capture)
{
    struct form cast = argument->cast;
    if (!resolver->site->marker.name || argument->steps->len || argument->stars ||
        !(form_is_number(cast) || form_is_sequence(cast)))
        return false;
    FOR_EACH (struct capture, operand, resolver->site->captures) {
        if (operand->argument != UNNAMED_IN_SPEC || strcmp(operand->name, argument->base) != 0)
            continue;
        if (form_is_number(cast)) {
            capture->form = form_of_number(cast.kind, cast.size ?: sizeof(uint64_t));
            capture->expr = operand->expr;
        } else {
            capture->form = cast;
            capture->expr = expr_load(resolver->image->trees, operand->expr, 1);
        }
        return true;
    }
    return false;
}

static bool capture_argument(struct resolver *resolver, const struct argument *argument,
                             struct capture *capture, GError **reason)
{
    const struct site *site = resolver->site;
    bool reaches_user = argument->is_user && !target_is_program(site->target);
    struct reading reading = {.cast = argument->cast,
                              .space = reaches_user ? SPACE_USER : SPACE_OWN};
    struct named_value found;

    if (argument->kind == ARGUMENT_RAW) {
        struct verbatim_argument verbatim = {.point = &resolver->spec->point,
                                             .text = argument->base,
                                             .reading = reading,
                                             .is_recorded = resolver->capabilities->is_recording};
        return capture_verbatim(site, &verbatim, capture, reason);
    }
    if (cast_operand(resolver, argument, capture))
        return true;
    if (!argument_value(site, argument, &found, reason))
        return false;
    capture->is_from_entry = site->is_return && found.kind == VARIABLE_PARAMETER;
    return capture_value(resolver->image->trees, found.value, reading, capture, reason);
}

static bool add_argument(struct resolver *resolver, const struct argument *argument, int index,
                         GError **error)
{
    g_autofree char *wish =
        argument->name ? g_strdup(argument->name) : default_name(argument, index);
    struct capture capture = {.name = unique_name(resolver, wish), .argument = index};
    bool names_symbols =
        argument->cast.kind == FORM_SYMBOL || argument->cast.kind == FORM_SYMBOL_TEXT;
    GError *reason = NULL;

    if (argument->name && strcmp(capture.name, wish) != 0)
        return FAIL(
            error, ERROR_FAILED,
            "Semantic error: the argument name '%s' is used twice, or is reserved by the kernel.",
            wish);
    if (names_symbols && target_is_program(resolver->site->target)) {
        g_autofree char *cast = form_name(argument->cast);
        return FAIL(error, ERROR_FAILED,
                    "Semantic error: the type %s knows only the kernel's symbols, not a program's.",
                    cast);
    }
    /* A type can differ from site to site, as in overloads, so a mismatch is an omission too. */
    capture_argument(resolver, argument, &capture, &reason);
    keep_or_omit(resolver, &capture, reason);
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

/* `kind` is that of $vars or of $params. */
static bool is_among(const struct resolver *resolver, const struct variable *variable,
                     enum argument_kind kind)
{
    bool takes_locals = kind == ARGUMENT_VARS && !resolver->site->is_return;
    return (variable->kind == VARIABLE_PARAMETER || takes_locals) &&
           !is_asked_for_plainly(resolver->spec, variable->name) &&
           !g_str_has_prefix(variable->name, "__func__") &&
           !g_str_has_prefix(variable->name, "__PRETTY_FUNCTION__");
}

static void add_variables(struct resolver *resolver, enum argument_kind kind)
{
    const struct site *site = resolver->site;
    unsigned most = resolver->capabilities->most_captures;
    g_autoptr(GArray) variables = variables_at(&site->place, SCOPE_FUNCTION);

    FOR_EACH (struct variable, variable, variables) {
        if (!is_among(resolver, variable, kind))
            continue;
        struct capture capture = {.name = unique_name(resolver, variable->name),
                                  .argument = UNNAMED_IN_SPEC,
                                  .is_from_entry = site->is_return};
        GError *reason = NULL;
        if (site->captures->len + resolver->spec->arguments->len > most)
            g_set_error(&reason, CPROBE_ERROR, ERROR_UNAVAILABLE,
                        "is past the kernel's limit of %u arguments", most);
        else
            capture_value(resolver->image->trees, value_of_variable(&site->place, variable),
                          (struct reading){0}, &capture, &reason);
        keep_or_omit(resolver, &capture, reason);
    }
}

static struct form form_of_operand(const struct sdt_operand *operand)
{
    if (operand->is_float)
        return form_of_number(FORM_FLOAT, operand->size);
    return form_of_number(operand->is_signed ? FORM_SIGNED : FORM_UNSIGNED, operand->size);
}

static void add_marker_operands(struct resolver *resolver)
{
    struct image *image = resolver->image;
    g_autoptr(GArray) operands =
        sdt_operands(image->binary, image->trees, resolver->site->marker.operands);

    for (unsigned i = 0; i < MIN(operands->len, MOST_MARKER_OPERANDS); i++) {
        const struct sdt_operand *operand = &g_array_index(operands, struct sdt_operand, i);
        g_autofree char *name = g_strdup_printf("arg%u", i + 1);
        struct capture capture = {.name = unique_name(resolver, name),
                                  .argument = UNNAMED_IN_SPEC,
                                  .form = form_of_operand(operand),
                                  .expr = operand->value};
        GError *reason = NULL;
        if (!operand->value)
            g_set_error(&reason, CPROBE_ERROR, ERROR_UNAVAILABLE, "is %s, which probes cannot read",
                        operand->text);
        keep_or_omit(resolver, &capture, reason);
    }
}

bool arguments_resolve(struct site *site, const struct plan_request *request, GArray *omissions,
                       GError **error)
{
    const GPtrArray *arguments = request->spec->arguments;
    struct resolver resolver = {.site = site,
                                .image = site->target->image,
                                .spec = request->spec,
                                .capabilities = request->capabilities,
                                .omissions = omissions};

    if (site->marker.name)
        add_marker_operands(&resolver);
    for (unsigned i = 0; i < arguments->len; i++) {
        const struct argument *argument = arguments->pdata[i];
        if (argument->kind == ARGUMENT_VARS || argument->kind == ARGUMENT_PARAMS)
            add_variables(&resolver, argument->kind);
        else if (!add_argument(&resolver, argument, (int)i, error))
            return false;
    }
    return true;
}
