/* The kernel's calls from BPF's hooks, which unlike ftrace's graph see registers and cgroups. */
#include "record/flows.h"

#include "binary/arch.h"
#include "function_hooks.h"
#include "kernel_calls.h"
#include "resolve/register_values.h"
#include "spec/filter.h"
#include "untraceable.h"

struct graphed_function {
    const char *name; /* interned */
    struct register_values values;
};

struct grapher {
    struct recording *recording;
    const struct graph_options *options;
    const struct call_sink *sink;
    struct function_hooks *hooks;
    struct kernel_calls *calls;
    GHashTable *asked_names; /* of the roots, by struct kernel_function */
    GHashTable *excluded;    /* a set of those */
    GHashTable *graphed;     /* struct graphed_function, by the same */
    GHashTable *threads;     /* a GPtrArray of the open ones, by origin_stack_key() */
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

/* The event's tag lists the registers that it has. */
static struct datum value_in(const struct event *event, const struct capture *capture)
{
    uint64_t registers[MOST_REGISTERS], bits;
    struct machine_state state = {.registers = registers};
    const uint8_t *numbers = event->tag;

    for (unsigned i = 0; i + 1 < event->field_count; i++) {
        registers[numbers[i]] = event->fields[i].number;
        state.known_registers |= REGISTER_BIT(numbers[i]);
    }
    return capture->expr && expr_evaluate(capture->expr, &state, &bits)
               ? datum_of_capture(capture, bits)
               : (struct datum){.name = capture->name, .kind = DATUM_NULL};
}

static void read_values(struct grapher *grapher, const struct event *event,
                        const struct register_values *values)
{
    GArray *fields = g_array_set_size(grapher->fields, 0);
    bool is_return = event->tag == grapher->results;
    const struct capture *captures = is_return ? &values->result : (void *)values->parameters->data;
    unsigned count = is_return ? values->has_result : values->parameters->len;

    for (unsigned i = 0; i < count; i++) {
        struct datum datum = value_in(event, &captures[i]);
        if (datum.meaning.kind == MEANING_SYMBOL && datum_is_integer(&datum))
            datum.label = symbolizer_label(grapher->hooks->symbolizer, NULL, datum.number);
        g_array_append_val(fields, datum);
    }
}

/* Opens or ends the call among the thread's, and returns its depth; or -1 if it was not open. */
static int depth_of(GPtrArray *open, const struct kernel_function *function, enum hook_side side)
{
    int depth = (int)open->len;
    if (side == AT_ENTRIES) {
        g_ptr_array_add(open, (void *)function);
        return depth;
    }
    while (--depth >= 0 && open->pdata[depth] != function)
        continue;
    if (depth >= 0)
        g_ptr_array_set_size(open, depth);
    return depth;
}

static bool is_left_out(const struct grapher *grapher, const GPtrArray *open,
                        const struct kernel_function *function, int depth)
{
    bool is_excluded = g_hash_table_contains(grapher->excluded, function);
    for (int i = 0; i < depth && g_hash_table_size(grapher->excluded); i++)
        is_excluded |= g_hash_table_contains(grapher->excluded, open->pdata[i]);
    return is_excluded || depth < 0 ||
           (grapher->options->depth && (unsigned)depth >= grapher->options->depth);
}

static bool on_event(void *state, const struct event *event)
{
    struct grapher *grapher = state;
    const struct kernel_function *function = function_of_event(grapher->hooks, event);
    enum hook_side side = event->tag == grapher->results ? AT_RETURNS : AT_ENTRIES;
    GPtrArray *open = g_hash_table_lookup(grapher->threads, origin_stack_key(&event->origin));

    if (side == AT_ENTRIES && grapher->sink->is_full(grapher->sink->state))
        return false;
    if (!open)
        g_hash_table_insert(grapher->threads, origin_stack_key(&event->origin),
                            open = g_ptr_array_new());
    int depth = depth_of(open, function, side);
    if (!is_left_out(grapher, open, function, depth)) {
        const struct graphed_function *graphed = graphed_of(grapher, function);
        read_values(grapher, event, &graphed->values);
        struct graph_record record = {
            .function = function->address, .depth = depth, .is_return = side == AT_RETURNS};
        kernel_calls_take(grapher->calls, &record,
                          &(struct call_details){.origin = &event->origin,
                                                 .function = graphed->name,
                                                 .values = (void *)grapher->fields->data,
                                                 .value_count = grapher->fields->len});
    }
    if (!open->len)
        g_hash_table_remove(grapher->threads, origin_stack_key(&event->origin));
    return true;
}

/* A return may be among what is missing. */
static void on_break(void *grapher)
{
    g_hash_table_remove_all(((struct grapher *)grapher)->threads);
}

static void on_loss(void *grapher, uint64_t count)
{
    kernel_calls_lose(((struct grapher *)grapher)->calls, count);
}

static bool on_pause(void *grapher)
{
    const struct call_sink *sink = ((struct grapher *)grapher)->sink;
    return sink->pause(sink->state);
}

/* Any of a function's names will do, and a name stands for its clones too. */
static bool choose_functions(const struct grapher *grapher, const GPtrArray *globs,
                             GHashTable *chosen, GError **error)
{
    size_t count;
    const struct symbol *symbols =
        symbols_all(symbolizer_kallsyms(grapher->hooks->symbolizer), &count);

    FOR_EACH_POINTER (const char, glob, globs) {
        bool has_matched = false;
        for (const struct symbol *symbol = symbols; symbol < symbols + count; symbol++) {
            const struct kernel_function *function =
                graph_takes_name(glob, symbol->name) && !symbol_is_fragment(symbol)
                    ? kernel_function_at(grapher->hooks->functions, symbol->address)
                    : NULL;
            if (!function || function->address != symbol->address || !function->takes_hook)
                continue;
            g_hash_table_insert(chosen, (void *)function, (void *)symbol->name);
            has_matched = true;
        }
        if (!has_matched)
            return explain_untraceable(grapher->recording->tracefs, grapher->recording->targets,
                                       glob, error);
    }
    return true;
}

static bool subscribe(struct grapher *grapher, GError **error)
{
    const struct arch *arch = arch_of_host();
    struct function_hooks *hooks = grapher->hooks;

    if (!choose_functions(grapher, grapher->options->functions, grapher->asked_names, error) ||
        !choose_functions(grapher, grapher->options->excluded, grapher->excluded, error))
        return false;
    FOR_EACH (struct kernel_function, function, hooks->functions) {
        bool is_root = g_hash_table_contains(grapher->asked_names, function);
        if (is_root || (function->takes_hook && grapher->options->depth != 1))
            function_hooks_add(hooks, function, is_root ? COOKIE_IS_ROOT : 0);
    }
    grapher->results[0] = arch->return_value;
    function_hooks_subscribe(hooks, AT_ENTRIES, arch->argument_order,
                             arch->argument_register_count);
    function_hooks_subscribe(hooks, AT_RETURNS, grapher->results, G_N_ELEMENTS(grapher->results));
    return true;
}

bool record_hooked_graph(struct recording *recording, const struct graph_options *options,
                         const struct call_sink *sink, GError **error)
{
    struct function_hooks_request request = {
        .what = options->with_values ? "graph --values" : "graph --cgroup",
        .hint =
            "The nearest way: graph without it, and \"cprobe trace 'FUNC%return $params $retval'\" "
            "for the functions that it shows.",
        .gate = GATE_INSIDE_ROOTS};
    g_autoptr(FunctionHooks) hooks = function_hooks_new(recording, &request, error);
    g_autoptr(KernelCalls) calls = kernel_calls_new(options, sink);
    g_autoptr(GHashTable) asked_names = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) excluded = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) graphed = g_hash_table_new_full(NULL, NULL, NULL, free_graphed);
    g_autoptr(GHashTable) threads =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GArray) fields = ARRAY_OF(struct datum);
    struct grapher grapher = {.recording = recording,
                              .options = options,
                              .sink = sink,
                              .hooks = hooks,
                              .calls = calls,
                              .asked_names = asked_names,
                              .excluded = excluded,
                              .graphed = graphed,
                              .threads = threads,
                              .fields = fields};
    struct event_sink events = {.event = on_event,
                                .pause = on_pause,
                                .broken = on_break,
                                .lost = on_loss,
                                .state = &grapher};

    return hooks && subscribe(&grapher, error) && function_hooks_run(hooks, &events, error);
}
