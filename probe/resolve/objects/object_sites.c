#include "object_sites.h"

#include "../capture/arguments.h"

struct object_planner object_planner_new(const struct object_request *request)
{
    GArray *probes = arena_array(request->arena, sizeof(struct object_probe));

    g_array_set_clear_func(probes, site_clear);
    return (struct object_planner){.request = request, .probes = probes};
}

const struct plan *object_plan_spec(const struct object_request *request, const char *text,
                                    const struct condition *condition, GError **error)
{
    struct spec *spec = spec_parse(text, error);
    if (!spec)
        return NULL;
    struct plan_request wanted = {.target = request->target,
                                  .spec = ADOPT(request->arena, spec, spec_free),
                                  .options = request->options,
                                  .capabilities = request->capabilities,
                                  .diagnostics = request->diagnostics};

    wanted.options.condition = condition;
    wanted.options.followed_pointers = 0;
    struct plan *plan = plan_new(request->targets, &wanted, error);
    if (!plan)
        return NULL;
    ADOPT(request->arena, plan, plan_free);
    FOR_EACH (struct site, site, plan->sites) {
        if (site->condition_use == CONDITION_UNFIT) {
            g_propagate_error(error, g_error_copy(plan->condition_trouble));
            return NULL;
        }
    }
    return plan;
}

const struct capture *capture_of_argument(const struct site *site, int argument)
{
    FOR_EACH (const struct capture, capture, site->captures) {
        if (capture->argument == argument)
            return capture->is_withheld ? NULL : capture;
    }
    return NULL;
}

struct op_search {
    enum expr_op op;
    bool is_found;
};

static void search_for_op(const struct expr *expr, void *data)
{
    struct op_search *search = data;
    search->is_found |= expr_contains(expr, search->op);
}

static bool capture_contains(const struct site *site, const struct capture *capture,
                             enum expr_op op)
{
    struct op_search search = {.op = op};

    shape_each_expr(capture_shape(site, capture), search_for_op, &search);
    return search.is_found;
}

void object_add_probe(const struct object_planner *planner, enum object_step step,
                      const struct site *site, const struct capture *const *own)
{
    struct object_probe probe = {.site = *site, .step = step, .watched = planner->watched};
    GArray *captures = probe.site.captures = ARRAY_OF(struct capture);

    /* A cheaper address could be past a write that the watch must see. */
    probe.site.is_pinned |= planner->watched != NULL;
    for (unsigned i = 0; i < OBJECT_FIELD_COUNT; i++) {
        struct capture capture = own[i] ? *own[i] : capture_of_address("", NULL);
        g_array_append_val(captures, capture);
    }
    for (unsigned i = 0; planner->common_captures && i < planner->common_captures->len; i++) {
        struct capture capture = g_array_index(planner->common_captures, struct capture, i);
        /* A link address means something else in another file. */
        if (site->target != planner->home && capture_contains(site, &capture, EXPR_ADDRESS))
            capture = capture_of_address(capture.name, NULL);
        g_array_append_val(captures, capture);
    }
    g_array_append_val(planner->probes, probe);
}

/*
 * Each file has its own copy of a type, so names are compared. A false match does no harm, since a
 * hit also needs the object's address.
 */
bool type_takes_pointer(const struct type *parameter, const struct type *pointer)
{
    if (!type_is_address(parameter) || !type_is_address(pointer))
        return false;
    const struct type *taken = type_target(parameter), *given = type_target(pointer);

    if (type_kind(taken) != type_kind(given))
        return false;
    if (type_is_address(given))
        return type_takes_pointer(taken, given);
    if (type_kind(given) != TYPE_STRUCT)
        return type_size(taken) == type_size(given);
    return type_goes_by(taken, type_plain_name(given)) ||
           type_goes_by(given, type_plain_name(taken));
}

/* A function such as free() takes any object as a pointer to void. */
static const char *parameter_taking(const struct plan *plan, const struct type *pointer)
{
    const char *of_void = NULL;

    FOR_EACH (const struct site, site, plan->sites) {
        g_autoptr(GArray) variables = variables_at(&site->place, SCOPE_FUNCTION);

        FOR_EACH (const struct variable, variable, variables) {
            const struct type *type =
                variable->kind == VARIABLE_PARAMETER ? variable_type(&site->place, variable) : NULL;

            if (type_takes_pointer(type, pointer))
                return type_kind(type) == TYPE_REFERENCE
                           ? arena_adopt(site->target->image->arena,
                                         g_strconcat("&", variable->name, NULL), g_free)
                           : variable->name;
            if (!of_void && type_is_address(type) && type_kind(type_target(type)) == TYPE_VOID)
                of_void = variable->name;
        }
    }
    return of_void;
}

static bool check_until(const struct plan *plan, GError **error)
{
    bool are_pointers = plan->spec->arguments->len <= 1;

    FOR_EACH (const struct site, site, plan->sites) {
        const struct capture *pointer = capture_of_argument(site, 0);
        are_pointers &= !pointer || capture_is_integer(pointer);
    }
    return are_pointers ||
           FAIL(error, ERROR_USAGE,
                "Error: --until takes a point, and at most one pointer, as in 'conn_free c'.");
}

const struct plan *object_plan_until(const struct object_request *request,
                                     const struct type *pointer, GError **error)
{
    const struct plan *plan = object_plan_spec(request, request->until, NULL, error);
    if (!plan || !check_until(plan, error))
        return NULL;
    const char *name =
        pointer && !plan->spec->arguments->len ? parameter_taking(plan, pointer) : NULL;
    if (!name)
        return plan;
    g_autofree char *text = g_strdup_printf("%s %s", request->until, name);
    return object_plan_spec(request, text, NULL, error);
}

const struct expr *object_block_word(struct arena *trees, size_t offset)
{
    return expr_load_in(trees, SPACE_KERNEL,
                        expr_offset(trees, expr_context(trees, CONTEXT_OBJECT), offset),
                        sizeof(uint64_t));
}

static bool fail_out_of_scope(const char *text, const char *allowed, GError **error)
{
    return FAIL(error, ERROR_FAILED,
                "'%s' has a variable of one function. It can use %s, globals and constants.", text,
                allowed);
}

static bool capture_shown(const struct object_request *request, struct evaluation evaluation,
                          const struct argument *argument, struct capture *capture, GError **error)
{
    g_autoptr(GError) cause = NULL;
    struct operand operand;

    if (!argument->syntax)
        return FAIL(error, ERROR_USAGE, "Error: '%s' is not an expression.", argument->text);
    evaluation.source = argument->source;
    evaluation.origin.shows_collections = request->capabilities->runs_walks;
    evaluation.origin.followed_pointers = request->options.followed_pointers;
    if (evaluate(&evaluation, argument->syntax, &operand, &cause) &&
        capture_operand(&evaluation, &operand, (struct reading){.cast = argument->cast}, capture,
                        &cause) &&
        (!argument->is_summed || capture_check_summable(capture, argument->text, &cause)) &&
        request->capabilities->can_capture(request->capabilities, evaluation.site, capture, &cause))
        return true;
    if (error_is(cause, ERROR_NO_VARIABLE)) {
        g_propagate_error(error,
                          error_of_unknown_name(NULL, evaluation.fields, cause, argument->text));
        return false;
    }
    return error_is(cause, ERROR_FAILED)
               ? error_pass(error, &cause)
               : FAIL(error, ERROR_FAILED, "'%s' %s.", argument->text, cause->message);
}

bool object_capture_values(const struct object_request *request,
                           const struct evaluation *evaluation, const char *allowed,
                           GArray *captures, GError **error)
{
    for (unsigned i = 0; i < request->shown->len; i++) {
        const struct argument *argument = request->shown->pdata[i];
        struct capture capture = {
            .name = arena_adopt(request->arena, argument_field_name(argument, i), g_free),
            .argument = UNNAMED_IN_SPEC};

        if (!capture_shown(request, *evaluation, argument, &capture, error))
            return false;
        if (capture_contains(evaluation->site, &capture, EXPR_REGISTER))
            return fail_out_of_scope(argument->text, allowed, error);
        g_array_append_val(captures, capture);
    }
    return true;
}

const struct expr *object_evaluate_test(const struct evaluation *evaluation,
                                        const struct condition *condition, const char *allowed,
                                        GError **error)
{
    struct evaluation own = *evaluation;
    g_autoptr(GError) cause = NULL;
    const char *why = NULL;

    own.source = condition->text;
    const struct expr *test = evaluate_test(&own, condition->syntax, &why, &cause);
    if (error_is(cause, ERROR_NO_VARIABLE))
        g_propagate_error(error, error_of_unknown_name(NULL, own.fields, cause, condition->option));
    else if (cause)
        error_pass(error, &cause);
    else if (why)
        (void)FAIL(error, ERROR_FAILED, "%s needs a value that %s.", condition->option, why);
    else if (expr_contains(test, EXPR_REGISTER))
        fail_out_of_scope(condition->text, allowed, error);
    else
        return test;
    return NULL;
}
