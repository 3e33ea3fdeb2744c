/* Records `graph` with BPF hooks, which unlike ftrace can read registers and cgroups. */
#include "record/flows.h"

#include "binary/arch.h"
#include "function_hooks.h"
#include "hooked_conditions.h"
#include "kernel_calls.h"
#include "resolve/register_values.h"
#include "spec/filter.h"
#include "stream/spans.h"

struct graphed_function {
    const char *name; /* interned */
    struct register_values values;
};

/* The hooks give no depth, so every call is tracked here, even those that are not shown. */
struct hooked_call {
    struct open_span span;
    bool is_excluded; /* by itself, or by a call that encloses it */
};

struct grapher {
    struct recording *recording;
    const struct graph_options *options;
    struct function_hooks *hooks;
    struct kernel_calls *calls;
    struct hooked_condition *condition;
    GHashTable *asked_names; /* of the roots, by struct kernel_function */
    GHashTable *excluded;    /* a set of struct kernel_function */
    GHashTable *graphed;     /* struct graphed_function, by struct kernel_function */
    struct span_table *open; /* The kind of each span is its struct kernel_function. */
    GArray *fields;          /* struct datum */
    uint8_t results[1];
};

static void free_graphed(void *function)
{
    g_array_unref(((struct graphed_function *)function)->values.parameters);
    g_free(function);
}

static const struct graphed_function *graphed_of(struct grapher *grapher,
                                                 const struct kernel_function *function)
{
    struct graphed_function *graphed = g_hash_table_lookup(grapher->graphed, function);
    if (graphed)
        return graphed;
    const struct located_code *code =
        grapher->options->with_values
            ? symbolizer_kernel_code(grapher->hooks->symbolizer, function->address)
            : NULL;

    graphed = g_new(struct graphed_function, 1);
    *graphed = (struct graphed_function){
        .name =
            name_in_graph(g_hash_table_lookup(grapher->asked_names, function) ?: function->name),
        .values = register_values_of(grapher->recording->targets, code ? code->image : NULL,
                                     code ? located_function(code) : NULL)};
    g_hash_table_insert(grapher->graphed, (void *)function, graphed);
    return graphed;
}

static void read_values(struct grapher *grapher, const struct event *event,
                        const struct register_values *values)
{
    GArray *fields = g_array_set_size(grapher->fields, 0);
    bool is_return = tag_of_hit(event) == grapher->results;
    const struct capture *captures = is_return ? &values->result : (void *)values->parameters->data;
    unsigned count = is_return ? values->has_result : values->parameters->len;
    unsigned register_count =
        is_return ? G_N_ELEMENTS(grapher->results) : arch_of_host()->argument_register_count;

    for (unsigned i = 0; i < count; i++) {
        struct datum datum = hooked_value(event, register_count, &captures[i]);
        if (datum.meaning.kind == MEANING_SYMBOL && datum_is_integer(&datum))
            datum.label = symbolizer_label(grapher->hooks->symbolizer, NULL, datum.number);
        g_array_append_val(fields, datum);
    }
}

/* Returns the call that the hit begins or ends, as its thread's innermost; or NULL if it has none.
 */
static struct hooked_call *call_of_hit(struct grapher *grapher, const struct event *hit)
{
    const struct kernel_function *function = function_of_event(grapher->hooks, hit);
    struct span_id id = {.owner = origin_thread_key(&hit->origin), .kind = function};
    struct hooked_call *call = span_innermost(grapher->open, id.owner);

    if (tag_of_hit(hit) != grapher->results) {
        bool is_inside_excluded = call && call->is_excluded;
        call = span_open(grapher->open, id);
        call->is_excluded =
            is_inside_excluded || g_hash_table_contains(grapher->excluded, function);
        return call;
    }
    while (call && call->span.kind != function)
        call = (struct hooked_call *)call->span.outer;
    while (call && call->span.inner)
        span_close(grapher->open, call->span.inner);
    return call;
}

static void take_hit(struct grapher *grapher, const struct event *hit)
{
    struct hooked_call *call = call_of_hit(grapher, hit);
    if (!call)
        return;
    const struct kernel_function *function = call->span.kind;
    struct graph_record record = {.function = function->address,
                                  .depth = (int)call->span.owner->count - 1,
                                  .is_return = tag_of_hit(hit) == grapher->results};
    unsigned levels = grapher->options->depth;

    if (!call->is_excluded && (!levels || (unsigned)record.depth < levels)) {
        const struct graphed_function *graphed = graphed_of(grapher, function);
        read_values(grapher, hit, &graphed->values);
        unsigned parts = record.is_return ? 0
                                          : hooked_condition_read(grapher->condition, function, hit,
                                                                  grapher->fields);
        kernel_calls_take(grapher->calls, &record,
                          &(struct call_details){.origin = &hit->origin,
                                                 .function = graphed->name,
                                                 .values = (void *)grapher->fields->data,
                                                 .value_count = grapher->fields->len,
                                                 .condition_field_count = parts});
    }
    if (record.is_return)
        span_close(grapher->open, call);
}

static bool take_event(void *state, const struct event *event)
{
    struct grapher *grapher = state;

    if (event->kind == EVENT_HIT)
        take_hit(grapher, event);
    else if (event->kind == EVENT_GAP)
        span_close_all(grapher->open); /* Any of their returns may be among the missing events. */
    else if (event->kind == EVENT_LOST)
        kernel_calls_lose(grapher->calls, event->count);
    else
        sink_take(grapher->recording->sink, event);
    return !grapher->recording->sink->is_closed;
}

static bool choose_functions(const struct function_hooks *hooks, const GPtrArray *globs,
                             GHashTable *chosen, GError **error)
{
    FOR_EACH_POINTER (const char, glob, globs) {
        if (!function_hooks_choose(hooks, glob, chosen, error))
            return false;
    }
    return true;
}

static bool subscribe(struct grapher *grapher, const struct condition *condition, GError **error)
{
    const struct arch *arch = arch_of_host();
    struct function_hooks *hooks = grapher->hooks;

    if (!choose_functions(hooks, grapher->options->functions, grapher->asked_names, error) ||
        !choose_functions(hooks, grapher->options->excluded, grapher->excluded, error))
        return false;
    if (condition &&
        !hooked_condition_plan(grapher->condition, hooks,
                               (struct hooked_condition_request){.condition = condition,
                                                                 .roots = grapher->asked_names,
                                                                 .recording = grapher->recording},
                               error))
        return false;
    FOR_EACH (struct kernel_function, function, hooks->functions) {
        bool is_root = g_hash_table_contains(grapher->asked_names, function);
        if (is_root || (function->takes_hook && grapher->options->depth != 1))
            function_hooks_add(hooks, function, is_root ? COOKIE_IS_ROOT : 0);
    }
    grapher->results[0] = arch->return_value;
    function_hooks_subscribe(hooks, AT_ENTRIES,
                             (struct hook_fields){.registers = arch->argument_order,
                                                  .register_count = arch->argument_register_count,
                                                  .values = grapher->condition->values});
    function_hooks_subscribe(
        hooks, AT_RETURNS,
        (struct hook_fields){.registers = grapher->results,
                             .register_count = G_N_ELEMENTS(grapher->results)});
    return true;
}

static const char *reason_for_hooks(const struct recording *recording,
                                    const struct graph_options *options,
                                    const struct condition *condition)
{
    if (recording->inside_functions)
        return "graph --inside";
    if (condition)
        return "graph --where on more than $duration and the task";
    return options->with_values ? "graph --values" : "graph --cgroup";
}

bool record_hooked_graph(struct recording *recording, const struct graph_options *options,
                         const struct condition *condition, GError **error)
{
    struct function_hooks_request request = {
        .what = reason_for_hooks(recording, options, condition),
        .hint = recording->inside_functions
                    ? "The nearest way: \"cprobe trace 'GLOB' --inside FUNC --by '$function'\" "
                      "counts the functions that run."
                    : "The nearest way: graph without it, and \"cprobe trace 'FUNC%return $params "
                      "$retval'\" "
                      "for the functions that it shows.",
        .gate = GATE_INSIDE_ROOTS};
    g_autoptr(FunctionHooks) hooks = function_hooks_new(recording, &request, error);
    g_autoptr(KernelCalls) calls = kernel_calls_new(options, recording->stream, recording->sink);
    g_autoptr(GHashTable) asked_names = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) excluded = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) graphed = g_hash_table_new_full(NULL, NULL, NULL, free_graphed);
    g_autoptr(SpanTable) open =
        span_table_new((struct span_table_options){.span_size = sizeof(struct hooked_call)});
    g_autoptr(GArray) fields = ARRAY_OF(struct datum);
    g_auto(HookedCondition) parts = {0};
    struct grapher grapher = {.recording = recording,
                              .options = options,
                              .hooks = hooks,
                              .calls = calls,
                              .condition = &parts,
                              .asked_names = asked_names,
                              .excluded = excluded,
                              .graphed = graphed,
                              .open = open,
                              .fields = fields};
    struct event_sink events = {.take = take_event, .state = &grapher};

    return hooks && subscribe(&grapher, condition, error) &&
           function_hooks_run(hooks, &events, &(struct run_options){0}, error);
}
