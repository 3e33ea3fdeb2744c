#include "hooked_conditions.h"

#include "engine/captured_data.h"
#include "resolve/register_values.h"

/* Each function makes the trees one level deeper. */
enum { MOST_FUNCTIONS_WITH_PARTS = 32 };

static void add_to_values(GArray *values, const GArray *parts, const struct expr *is_function,
                          struct arena *trees)
{
    for (unsigned i = 0; i < parts->len; i++) {
        const struct expr *part = g_array_index(parts, struct capture, i).expr;
        struct capture in_other_functions = capture_of_address("", expr_constant(trees, 0));

        if (i == values->len)
            g_array_append_val(values, in_other_functions);
        struct capture *value = &g_array_index(values, struct capture, i);
        value->expr = expr_choose(trees, is_function, part ?: expr_unknown(trees), value->expr);
    }
}

static bool needs_only_registers(const struct expr *expr)
{
    static const enum expr_op reads[] = {EXPR_LOAD,  EXPR_MATCH,   EXPR_PATH,
                                         EXPR_FOUND, EXPR_ADDRESS, EXPR_CONTEXT};

    for (size_t i = 0; i < G_N_ELEMENTS(reads); i++) {
        if (expr_contains(expr, reads[i]))
            return false;
    }
    return true;
}

/* Otherwise cprobe computes the parts from the registers, which every hit has. */
static bool needs_program(const GArray *parts)
{
    FOR_EACH (const struct capture, part, parts) {
        if (!needs_only_registers(part->expr))
            return true;
    }
    return false;
}

static bool check_values(const struct hooked_condition *planned, const struct function_hooks *hooks,
                         const struct capabilities *capabilities, GError **error)
{
    g_autoptr(GError) cause = NULL;

    FOR_EACH (const struct capture, value, planned->values) {
        if (!capabilities->can_capture(capabilities, &(struct site){.target = hooks->kernel}, value,
                                       &cause))
            return FAIL(error, ERROR_FAILED, "--where %s.", cause->message);
    }
    return true;
}

bool hooked_condition_plan(struct hooked_condition *planned, const struct function_hooks *hooks,
                           struct hooked_condition_request request, GError **error)
{
    g_auto(CallCondition) condition = {.condition = request.condition};
    unsigned readers = 0;

    planned->parts = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    planned->values = ARRAY_OF(struct capture);
    FOR_EACH (const struct kernel_function, function, hooks->functions) {
        if (!g_hash_table_contains(request.roots, function))
            continue;
        const struct located_code *code =
            symbolizer_kernel_code(hooks->symbolizer, function->address);
        GArray *parts = register_condition_parts(request.recording->targets, code->image,
                                                 located_function(code), &condition);

        g_hash_table_insert(planned->parts, (void *)function, parts);
        if (!needs_program(parts))
            continue;
        if (++readers > MOST_FUNCTIONS_WITH_PARTS)
            return FAIL(error, ERROR_FAILED,
                        "--where can read memory in at most %d of graph's functions. Name fewer.",
                        MOST_FUNCTIONS_WITH_PARTS);
        add_to_values(planned->values, parts, function_hooks_test_for(hooks, function),
                      hooks->kernel->image->trees);
    }
    return call_condition_check(&condition, error) &&
           check_values(planned, hooks, &request.recording->engine->capabilities, error);
}

unsigned hooked_condition_read(const struct hooked_condition *planned,
                               const struct kernel_function *function, const struct event *hit,
                               GArray *fields)
{
    const GArray *parts = planned->parts ? g_hash_table_lookup(planned->parts, function) : NULL;
    if (!parts)
        return 0;
    unsigned register_count = arch_of_host()->argument_register_count;
    bool is_recorded = needs_program(parts);

    for (unsigned i = 0; i < parts->len; i++) {
        const struct capture *part = &g_array_index(parts, struct capture, i);
        struct datum datum = {.name = part->name, .kind = DATUM_NULL};

        if (!is_recorded)
            datum = hooked_value(hit, register_count, part);
        else if (hit->fields[register_count + i].kind != DATUM_NULL)
            datum = datum_of_capture(part, hit->fields[register_count + i].number);
        g_array_append_val(fields, datum);
    }
    return parts->len;
}

void hooked_condition_clear(struct hooked_condition *planned)
{
    g_clear_pointer(&planned->parts, g_hash_table_unref);
    g_clear_pointer(&planned->values, g_array_unref);
}
