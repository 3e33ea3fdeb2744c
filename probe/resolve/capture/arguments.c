#include "arguments.h"

#include "../expression/operand_names.h"
#include "../points/entry_links.h"
#include "../tracepoints/tracepoint_scope.h"
#include "unassigned.h"
#include "value/moments.h"
#include "verbatim.h"

enum { MOST_MARKER_OPERANDS = 64 };

struct resolver {
    struct site *site;
    struct image *image;
    const struct spec *spec;
    const struct capabilities *capabilities;
    struct evaluation evaluation;
    GArray *omissions, *fields;
};

/* Returns the part of an expression that its field is named after, such as a member or a variable.
 * Returns NULL if there is none. */
static const struct syntax *named_part(const struct syntax *syntax)
{
    switch (syntax->kind) {
    case SYNTAX_NAME:
        return syntax;
    case SYNTAX_MEMBER:
    case SYNTAX_ARROW:
        return g_ascii_isdigit(*syntax->word) ? named_part(syntax->parts[0]) : syntax;
    case SYNTAX_CAST:
        return named_part(syntax->parts[1]);
    case SYNTAX_UNARY:
        return strchr("*&", *syntax->word) ? named_part(syntax->parts[0]) : NULL;
    case SYNTAX_CALL:
        if (strcmp(syntax->word, "str") != 0 && strcmp(syntax->word, "array") != 0 &&
            strcmp(syntax->word, "strv") != 0 && strcmp(syntax->word, "dynamic") != 0 &&
            !g_str_has_prefix(syntax->word, "at_"))
            return syntax;
        G_GNUC_FALLTHROUGH;
    case SYNTAX_ASSERTION:
    case SYNTAX_INDEX:
        return named_part(syntax->parts[0]);
    default:
        return NULL;
    }
}

/* perf names an unnamed $retval argN, like a raw fetch. Scripts rely on that name, so it is kept,
 * and text output shows a label instead. */
static bool is_unnamed_result(const struct argument *argument)
{
    const struct syntax *part = argument->syntax ? named_part(argument->syntax) : NULL;
    return !argument->name && part && strcmp(part->word, "$retval") == 0;
}

char *argument_field_name(const struct argument *argument, unsigned index)
{
    const struct syntax *whole = argument->kind == ARGUMENT_EXPRESSION ? argument->syntax : NULL;
    const struct syntax *part = whole ? named_part(whole) : NULL;

    if (argument->name)
        return g_strdup(argument->name);
    if (!part || strcmp(part->word, "$retval") == 0)
        return g_strdup_printf("arg%u", index + 1);
    while (syntax_is(whole, SYNTAX_UNARY, "*"))
        whole = whole->parts[0];
    if (whole->kind != SYNTAX_NAME || argument->cast.kind == FORM_NONE ||
        form_is_own(argument->cast))
        return g_strdup(part->word + (*part->word == '$'));
    g_autofree char *cast = form_name(argument->cast);
    return g_strconcat(part->word + (*part->word == '$'), "_", cast, NULL);
}

static bool names_field(const struct spec *spec, const char *name)
{
    FOR_EACH_POINTER (struct argument, argument, spec->arguments) {
        g_autofree char *own = argument_field_name(argument, 0);
        if (strcmp(own, name) == 0)
            return true;
    }
    return false;
}

GPtrArray *variables_named_by(const struct plan_request *request)
{
    GPtrArray *names = g_ptr_array_new();
    g_autoptr(GPtrArray) others = g_ptr_array_new();
    const struct condition *condition = request->options.condition;

    FOR_EACH_POINTER (struct argument, argument, request->spec->arguments) {
        if (argument->kind == ARGUMENT_EXPRESSION)
            syntax_list_names(argument->syntax, names);
    }
    if (condition)
        syntax_list_names(condition->syntax, others);
    for (unsigned i = 0; request->options.extras && i < request->options.extras->len; i++) {
        const struct argument *extra = request->options.extras->pdata[i];
        if (extra->syntax)
            syntax_list_names(extra->syntax, others);
    }
    FOR_EACH_POINTER (char, name, others) {
        if (*name != '$' && !names_field(request->spec, name) && !is_filters_own_name(name))
            g_ptr_array_add(names, name);
    }
    return names;
}

/* Returns whether the name can be read at the entry itself. That is preferred, because optimized
 * code may have lost a parameter by the end of the prologue. */
static bool is_at_entry(const struct place *place, const char *name)
{
    struct variable variable;
    if (*name == '$' || (!variable_find(place, name, &variable) && errno_named(name)))
        return true;
    if (!variable_find(place, name, &variable) || variable.kind != VARIABLE_PARAMETER)
        return false;
    const struct piece *piece = variable_location(place, &variable).pieces;
    /* Unoptimized Rust describes some parameters only after the prologue. */
    return !piece->awaits_prologue &&
           (piece->kind != PIECE_MISSING || instance_language(place->instance) != LANGUAGE_RUST);
}

static bool are_all_readable_at_entry(const struct plan_request *request, const struct place *place)
{
    g_autoptr(GPtrArray) names = variables_named_by(request);
    FOR_EACH_POINTER (const char, name, names) {
        if (!is_at_entry(place, name))
            return false;
    }
    FOR_EACH_POINTER (struct argument, argument, request->spec->arguments) {
        if (argument->kind != ARGUMENT_EXPRESSION)
            return false;
    }
    return names->len;
}

void site_reach_variables(struct site *site, const struct plan_request *request)
{
    uint64_t start = site->place.address;
    /* A return's parameters are read by a separate probe, which is free to move. */
    bool may_move = site->is_return || !point_is_exact(&request->spec->point);

    if (may_move && !instance_is_inlined(site->place.instance) &&
        !are_all_readable_at_entry(request, &site->place))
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

static const char *unique_name(const struct resolver *resolver, const char *preferred_name)
{
    char *name = identifier_from(preferred_name, MOST_ARGUMENT_NAME);
    for (unsigned number = 1; is_name_taken(resolver, name); number++) {
        g_autofree char *stem = identifier_from(preferred_name, MOST_ARGUMENT_NAME - 4);
        g_free(name);
        name = g_strdup_printf("%s_%u", stem, number);
    }
    const char *kept = arena_keep_string(resolver->image->arena, name);
    g_free(name);
    return kept;
}

/* Returns the operand for a field. After a cast, this differs from the value that was captured. */
static struct operand operand_of_capture(const struct resolver *resolver,
                                         const struct capture *capture)
{
    struct arena *trees = resolver->image->trees;
    const struct shape *shape = capture_shape(resolver->site, capture);
    if (!shape)
        return (struct operand){.value = value_computed(trees, NULL, NULL, NULL)};

    struct shape own = *shape;
    if (own.is_at_entry)
        own.expr = expr_of(trees, (struct expr){.op = EXPR_PASSED, .a = own.expr});
    return operand_of_shape(trees, arena_copy(trees, &own, sizeof(own)));
}

/* Records the capture or its omission, and adds its field. `reason` says why the capture could not
 * be made, or is NULL; this function takes ownership of it. `operand` is the field's value, or NULL
 * to derive that from the capture. */
static void keep_or_omit(struct resolver *resolver, const struct capture *capture,
                         const struct operand *operand, GError *reason)
{
    const struct capabilities *capabilities = resolver->capabilities;
    struct field field = {.name = capture->name};

    if (!reason && capture_can_reach_entry(resolver->site, capture, &reason) &&
        capabilities->can_capture(capabilities, resolver->site, capture, &reason)) {
        g_array_append_val(resolver->site->captures, *capture);
    } else {
        struct site_omission omission = {
            .name = capture->name, .argument = capture->argument, .reason = reason};
        g_array_append_val(resolver->omissions, omission);
    }
    if (operand)
        field.operand = *operand;
    else if (reason)
        field.operand.value = value_computed(resolver->image->trees, NULL, NULL, NULL);
    else
        field.operand = operand_of_capture(resolver, capture);
    g_array_append_val(resolver->fields, field);
}

/* A marker's operands are its first captures, and can be named again to give them a type. */
static bool cast_operand(struct resolver *resolver, const struct argument *argument,
                         struct capture *capture)
{
    struct form cast = argument->cast;
    if (!resolver->site->marker.name || argument->syntax->kind != SYNTAX_NAME ||
        !(form_is_number(cast) || form_is_sequence(cast)))
        return false;
    FOR_EACH (struct capture, operand, resolver->site->captures) {
        if (operand->argument != UNNAMED_IN_SPEC ||
            strcmp(operand->name, argument->syntax->word) != 0)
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

/* A raw fetch goes to the kernel unchanged, as in perf. The exception is one such as "$retval" with
 * a cast that only cprobe knows, which is evaluated as an expression. */
static bool is_verbatim(const struct argument *argument)
{
    return argument->kind == ARGUMENT_RAW && !(argument->syntax && form_is_own(argument->cast));
}

/* Sets `operand` only if the capture is an expression's value, unchanged by a cast. */
static bool capture_argument(struct resolver *resolver, const struct argument *argument,
                             struct capture *capture, struct operand *operand, GError **reason)
{
    const struct site *site = resolver->site;
    bool reaches_user = argument->is_user && !target_is_program(site->target);
    struct reading reading = {.cast = argument->cast,
                              .space = reaches_user ? SPACE_USER : SPACE_OWN};
    struct evaluation evaluation = resolver->evaluation;
    struct operand result;

    evaluation.source = argument->source;
    evaluation.origin.shows_dynamic_types = resolver->capabilities->runs_walks;
    if (is_verbatim(argument)) {
        struct verbatim_argument verbatim = {.point = &resolver->spec->point,
                                             .text = argument->fetch,
                                             .reading = reading,
                                             .followed_pointers =
                                                 evaluation.origin.followed_pointers,
                                             .capabilities = resolver->capabilities};
        if (!capture_verbatim(site, &verbatim, capture, reason))
            return false;
        if (!capture->verbatim && argument->syntax && argument->cast.kind == FORM_NONE)
            evaluate(&evaluation, argument->syntax, operand, NULL);
        return true;
    }
    if (cast_operand(resolver, argument, capture))
        return true;
    evaluation.fields = site->marker.name ? resolver->fields : NULL;
    if (!evaluate(&evaluation, argument->syntax, &result, reason))
        return false;
    if ((argument->cast.kind == FORM_NONE || form_is_own(argument->cast)) && !reaches_user)
        *operand = result;
    return capture_operand(&evaluation, &result, reading, capture, reason);
}

static bool uses_at_entry(const struct syntax *syntax)
{
    return syntax && (syntax_is(syntax, SYNTAX_CALL, "at_entry") ||
                      uses_at_entry(syntax->parts[0]) || uses_at_entry(syntax->parts[1]));
}

static void note_read_at_entry(const struct resolver *resolver, const struct argument *argument)
{
    const char *start = argument->text + (argument->name ? strlen(argument->name) + 1 : 0);
    g_autofree char *expression = g_strndup(start, argument->expression_length);
    g_autofree char *message =
        g_strdup_printf("%s is read when the function is entered.", expression);
    g_autofree char *hint = g_strdup_printf(
        "Write at_return(%s) for what the call left there, or at_entry(%s) to say so.", expression,
        expression);
    diagnostics_add_once(resolver->evaluation.diagnostics,
                         (struct diagnostic){.severity = SEVERITY_NOTE,
                                             .code = WARNING_OMITTED_VALUE,
                                             .message = message,
                                             .hint = hint});
}

static bool add_argument(struct resolver *resolver, const struct argument *argument, int index,
                         GError **error)
{
    g_autofree char *preferred_name = argument_field_name(argument, index);
    struct capture capture = {.name = unique_name(resolver, preferred_name), .argument = index};
    bool names_symbols =
        argument->cast.kind == FORM_SYMBOL_TEXT ||
        (argument->cast.kind == FORM_SYMBOL && (argument->cast.count || is_verbatim(argument)));
    struct operand operand = {0};
    GError *reason = NULL;

    if (is_unnamed_result(argument))
        capture.label = "retval";
    if (argument->name && strcmp(capture.name, preferred_name) != 0)
        return FAIL(
            error, ERROR_FAILED,
            "Semantic error: the argument name '%s' is used twice, or is reserved by the kernel.",
            preferred_name);
    if (names_symbols && target_is_program(resolver->site->target)) {
        g_autofree char *cast = form_name(argument->cast);
        return FAIL(error, ERROR_FAILED,
                    "Semantic error: the type %s knows only the kernel's symbols, not a program's.",
                    cast);
    }
    /* A type can differ from site to site, as in overloads, so a mismatch is an omission too. */
    capture_argument(resolver, argument, &capture, &operand, &reason);
    if (!reason && resolver->capabilities->is_recording && capture_follows_parameter(&capture) &&
        !uses_at_entry(argument->syntax) && !capture_is_constant_in_call(resolver->site, &capture))
        note_read_at_entry(resolver, argument);
    keep_or_omit(resolver, &capture, operand.value.type || operand.shape ? &operand : NULL, reason);
    return true;
}

static bool is_named_in_spec(const struct spec *spec, const char *name)
{
    FOR_EACH_POINTER (struct argument, argument, spec->arguments) {
        if (strcmp(argument->text, name) == 0 || g_strcmp0(argument->name, name) == 0)
            return true;
    }
    return false;
}

/* Returns whether $vars or $params, as given by `kind`, includes the variable. */
static bool is_in_variable_set(const struct resolver *resolver, const struct variable *variable,
                               enum argument_kind kind)
{
    bool takes_locals = kind == ARGUMENT_VARS && !resolver->site->is_return;
    return (variable->kind == VARIABLE_PARAMETER || takes_locals) &&
           !is_named_in_spec(resolver->spec, variable->name) &&
           !g_str_has_prefix(variable->name, "__func__") &&
           !g_str_has_prefix(variable->name, "__PRETTY_FUNCTION__");
}

static void add_variable(struct resolver *resolver, const struct variable *variable)
{
    const struct site *site = resolver->site;
    unsigned most = resolver->capabilities->most_captures;
    struct capture capture = {.name = unique_name(resolver, variable->name),
                              .argument = UNNAMED_IN_SPEC};
    struct named_value found = {.value = value_of_variable(&site->place, variable),
                                .kind = variable->kind};
    struct operand operand = {.value = value_at_moment(&resolver->evaluation, found)};
    GError *reason = NULL;
    if (site->captures->len + resolver->spec->arguments->len > most)
        g_set_error(&reason, CPROBE_ERROR, ERROR_UNAVAILABLE,
                    "is past the kernel's limit of %u arguments", most);
    else
        capture_operand(&resolver->evaluation, &operand, (struct reading){0}, &capture, &reason);
    keep_or_omit(resolver, &capture, &operand, reason);
}

static void add_variables(struct resolver *resolver, enum argument_kind kind)
{
    g_autoptr(GArray) variables = variables_at(&resolver->site->place, SCOPE_FUNCTION);
    FOR_EACH (struct variable, variable, variables) {
        if (is_in_variable_set(resolver, variable, kind))
            add_variable(resolver, variable);
    }
}

bool takes_default_fields(const struct plan_request *request)
{
    return request->options.shows_tracepoint_fields &&
           request->spec->point.kind == POINT_TRACEPOINT && !request->spec->arguments->len;
}

static void add_dollar_name(struct resolver *resolver, const char *name)
{
    struct capture capture = {.name = unique_name(resolver, name + 1), .argument = UNNAMED_IN_SPEC};
    struct operand operand = {0};
    GError *reason = NULL;

    if (operand_of_name(&resolver->evaluation, name, &operand, &reason))
        capture_operand(&resolver->evaluation, &operand, (struct reading){0}, &capture, &reason);
    keep_or_omit(resolver, &capture, &operand, reason);
}

/* Adds a tracepoint's recorded fields, or a system call's arguments and result. */
static void add_default_fields(struct resolver *resolver)
{
    const struct site *site = resolver->site;
    g_autoptr(GArray) variables = variables_at(&site->place, SCOPE_FUNCTION);
    bool is_other =
        site->tracepoint->is_system_call && strcmp(site->function, OTHER_SYSTEM_CALLS) == 0;
    bool takes_arguments = site->tracepoint->is_system_call && !is_other;

    if (is_other)
        add_dollar_name(resolver, "$syscall");
    FOR_EACH (struct variable, variable, variables) {
        if (takes_arguments || tracepoint_records(site, variable->name))
            add_variable(resolver, variable);
    }
    if (site->is_return)
        add_dollar_name(resolver, "$retval");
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
        keep_or_omit(resolver, &capture, NULL, reason);
    }
}

bool arguments_resolve(struct site *site, const struct plan_request *request, GArray *omissions,
                       GArray *fields, GError **error)
{
    const GPtrArray *arguments = request->spec->arguments;
    struct resolver resolver = {.site = site,
                                .image = site->target->image,
                                .spec = request->spec,
                                .capabilities = request->capabilities,
                                .evaluation = evaluation_at_site(site, request->diagnostics),
                                .omissions = omissions,
                                .fields = fields};

    resolver.evaluation.keeps_boxes = !request->capabilities->reads_aggregates;
    resolver.evaluation.origin.shows_collections = request->capabilities->runs_walks;
    resolver.evaluation.origin.followed_pointers = request->options.followed_pointers;
    if (site->marker.name)
        add_marker_operands(&resolver);
    if (takes_default_fields(request))
        add_default_fields(&resolver);
    for (unsigned i = 0; i < arguments->len; i++) {
        const struct argument *argument = arguments->pdata[i];
        if (argument->kind == ARGUMENT_VARS || argument->kind == ARGUMENT_PARAMS)
            add_variables(&resolver, argument->kind);
        else if (!add_argument(&resolver, argument, (int)i, error))
            return false;
    }
    if (request->capabilities->is_recording && arguments->len && !site->tracepoint)
        note_unassigned_locals(site, request->spec, request->diagnostics);
    return true;
}
