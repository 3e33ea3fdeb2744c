#include "edge_values.h"

#include "../capture/arguments.h"
#include "../names/tree_names.h"
#include "resolve/call_conditions.h"
#include "resolve/tree_captures.h"

void entry_reach_parameters(struct site *entry, const struct spec *spec)
{
    entry->function = name_in_tree(entry, &spec->point);
    if (entry->place.instance)
        site_reach_variables(entry, &(struct plan_request){.spec = spec});
}

/* The edge has no probe at the entry that could save the address of a large result. */
static void add_result(struct call_edge *edge, const struct capabilities *capabilities)
{
    struct site end = *edge->start;
    struct capture result;

    if (instance_is_inlined(end.place.instance))
        return;
    end.is_return = true;
    end.exit = edge->owner == CALL_IN_KERNEL ? EXIT_NONE : EXIT_RETURN;
    edge->values.has_result = capture_result(&end, capabilities, &result);
    if (expr_contains(result.shape ? result.shape->expr : result.expr, EXPR_SAVED))
        result = capture_of_address("", NULL);
    if (edge->values.has_result && edge->kind == EDGE_RETURN)
        g_array_append_val(edge->site.captures, result);
}

/* `wanted` has the keys, and then the condition if there is one. */
static void add_entry_values(struct call_edge *edge, const GArray *wanted,
                             const struct capabilities *capabilities)
{
    struct site start = *edge->start;

    start.captures = edge->site.captures;
    if (start.place.instance)
        site_add_parameters(&start, capabilities);
    FOR_EACH (struct call_condition, planned, wanted) {
        g_autoptr(GArray) parts = call_condition_parts(planned, &start, capabilities);

        g_array_append_vals(start.captures, parts->data, parts->len);
        if (!planned->key)
            edge->values.condition_count = parts->len;
    }
}

static void clear_wanted(void *planned)
{
    call_condition_clear(planned);
}

static GArray *wanted_values(const struct inside_request *request)
{
    const struct call_values *values = request->values;
    GArray *wanted = ARRAY_OF(struct call_condition);

    g_array_set_clear_func(wanted, clear_wanted);
    FOR_EACH_POINTER (const struct argument, key, values->keys) {
        struct condition expression = {
            .option = "--by", .text = (char *)key->source, .syntax = key->syntax};
        struct call_condition planned = {
            .condition = arena_copy(request->arena, &expression, sizeof(expression)), .key = key};

        if (condition_needs_call_values(key->syntax))
            g_array_append_val(wanted, planned);
    }
    if (values->condition && condition_needs_call_values(values->condition->syntax))
        g_array_append_val(wanted, (struct call_condition){.condition = values->condition});
    return wanted;
}

static void add_owner_fields(struct call_edge *edge, const struct inside_plan *plan)
{
    struct arena *trees = edge->site.target->image->trees;
    struct capture fields[EDGE_FIELD_COUNT] = {
        [EDGE_FIELD_GOROUTINE] = capture_of_address(
            "", edge->owner == CALL_OF_GOROUTINE
                    ? goroutine_identity(&plan->go, goroutine_of_thread(&plan->go))
                    : NULL),
        [EDGE_FIELD_INTERRUPT_LEVEL] = capture_of_address(
            "",
            edge->owner == CALL_IN_KERNEL ? expr_context(trees, CONTEXT_INTERRUPT_LEVEL) : NULL)};

    g_array_append_vals(edge->site.captures, fields, EDGE_FIELD_COUNT);
}

static bool check_all_fit(const GArray *wanted, struct diagnostics *diagnostics, GError **error)
{
    FOR_EACH (const struct call_condition, planned, wanted) {
        if (!call_condition_check(planned, error))
            return false;
        if (planned->trouble)
            diagnostics_warn(diagnostics, WARNING_OMITTED_VALUE, planned->trouble->message,
                             "%s does not apply to every copy of the function.",
                             planned->condition->option);
    }
    return true;
}

bool edges_add_values(struct inside_plan *plan, const struct inside_request *request,
                      GError **error)
{
    FOR_EACH_POINTER (const struct argument, key, request->values->keys) {
        if (!key->syntax)
            return FAIL(error, ERROR_USAGE, "Error: here --by takes a C expression, not '%s'.",
                        key->text);
    }
    g_autoptr(GArray) wanted = wanted_values(request);

    FOR_EACH (struct call_edge, edge, plan->edges) {
        add_owner_fields(edge, plan);
        edge->values.first = edge->site.captures->len;
        if (edge->kind == EDGE_ENTRY)
            add_entry_values(edge, wanted, request->capabilities);
        if (edge->kind == EDGE_ENTRY || edge->kind == EDGE_RETURN)
            add_result(edge, request->capabilities);
    }
    return check_all_fit(wanted, request->diagnostics, error);
}
