#include "function_hooks.h"

#include "../hits/recorder_private.h"
#include "binary/symbols.h"
#include "kernel/bpf_links.h"
#include "kernel_calls.h"
#include "untraceable.h"

static bool open_with_bpf(struct recording *recording, const struct function_hooks_request *request,
                          GError **error)
{
    enum engine_choice choice = recording->engine_choice;

    recording->engine_choice = ENGINE_BPF;
    bool is_open = recording_open(recording, error);
    recording->engine_choice = choice;
    if (!is_open || bpf_can_link_functions())
        return is_open;
    return FAIL_WITH_HINT(error, ERROR_FAILED, request->hint,
                          "%s needs BPF's multi-kprobe links, and so Linux 5.18 or later with "
                          "CONFIG_FPROBE, which this kernel lacks.",
                          request->what);
}

struct function_hooks *function_hooks_new(struct recording *recording,
                                          const struct function_hooks_request *request,
                                          GError **error)
{
    if (!open_with_bpf(recording, request, error))
        return NULL;
    g_autoptr(ModuleWatch) modules = module_watch_start(recording->tracefs);
    const struct target *kernel =
        targets_get(recording->targets, (struct target_request){.kind = BINARY_KERNEL}, error);
    if (!kernel)
        return NULL;

    g_autoptr(FunctionHooks) hooks = g_new(struct function_hooks, 1);
    struct recorder *recorder = recorder_new(recording, request->options);
    *hooks = (struct function_hooks){
        .recorder = recorder,
        .symbolizer = recorder->symbolizer,
        .kernel = kernel,
        .modules = g_steal_pointer(&modules),
        .functions = kernel_functions_list(symbolizer_kallsyms(recorder->symbolizer)),
        .set = {
            .gate = request->gate, .addresses = ARRAY_OF(uint64_t), .cookies = ARRAY_OF(uint64_t)}};
    hooks->set.all = hooks->functions;
    if (!symbolizer_sees_kernel(hooks->symbolizer))
        return FAIL_NULL(error, ERROR_FAILED,
                         "%s cannot name the kernel's functions: kernel.kptr_restrict hides their "
                         "addresses. Set it to 1.",
                         request->what);
    return g_steal_pointer(&hooks);
}

void function_hooks_free(struct function_hooks *hooks)
{
    g_array_unref(hooks->set.addresses);
    g_array_unref(hooks->set.cookies);
    g_array_unref(hooks->functions);
    module_watch_free(hooks->modules);
    g_free(hooks);
}

bool function_hooks_choose(const struct function_hooks *hooks, const char *glob, GHashTable *chosen,
                           GError **error)
{
    const struct recording *recording = hooks->recorder->recording;
    size_t count;
    const struct symbol *symbols = symbols_all(symbolizer_kallsyms(hooks->symbolizer), &count);
    bool has_matched = false;

    for (const struct symbol *symbol = symbols; symbol < symbols + count; symbol++) {
        const struct kernel_function *function =
            graph_takes_name(glob, symbol->name) && !symbol_is_fragment(symbol)
                ? kernel_function_at(hooks->functions, symbol->address)
                : NULL;
        if (!function || function->address != symbol->address || !function->takes_hook)
            continue;
        g_hash_table_insert(chosen, (void *)function, (void *)symbol->name);
        has_matched = true;
    }
    return has_matched || explain_untraceable(recording->tracefs, recording->targets, glob, error);
}

static uint64_t index_of(const struct function_hooks *hooks, const struct kernel_function *function)
{
    return function - (const struct kernel_function *)(void *)hooks->functions->data;
}

void function_hooks_add(struct function_hooks *hooks, const struct kernel_function *function,
                        unsigned gate_bits)
{
    uint64_t cookie = index_of(hooks, function) << COOKIE_GATE_BITS | gate_bits;
    g_array_append_val(hooks->set.addresses, function->address);
    g_array_append_val(hooks->set.cookies, cookie);
}

const struct expr *function_hooks_test_for(const struct function_hooks *hooks,
                                           const struct kernel_function *function)
{
    enum { INDEX_BITS = 32 };
    struct arena *trees = hooks->kernel->image->trees;
    const struct expr *index =
        expr_bits(trees, expr_context(trees, CONTEXT_COOKIE), COOKIE_GATE_BITS, INDEX_BITS);

    return expr_binary(trees, EXPR_EQUAL, index, expr_constant(trees, index_of(hooks, function)));
}

void function_hooks_subscribe(struct function_hooks *hooks, enum hook_side side,
                              struct hook_fields fields)
{
    struct arena *trees = hooks->kernel->image->trees;
    struct capture cookie = capture_of_address("", expr_context(trees, CONTEXT_COOKIE));
    g_autoptr(GArray) captures = ARRAY_OF(struct capture);

    for (unsigned i = 0; i < fields.register_count; i++) {
        struct capture capture = capture_of_address("", expr_register(trees, fields.registers[i]));
        g_array_append_val(captures, capture);
    }
    if (fields.values)
        g_array_append_vals(captures, fields.values->data, fields.values->len);
    g_array_append_val(captures, cookie);
    struct site model = {
        .target = hooks->kernel, .is_return = side == AT_RETURNS, .captures = captures};
    recorder_add_function_set(hooks->recorder, &model, &hooks->set,
                              &(struct subscription){.tag = fields.registers});
}

bool function_hooks_run(struct function_hooks *hooks, struct event_sink *sink,
                        const struct run_options *options, GError **error)
{
    if (!recorder_run(hooks->recorder, sink, options, error))
        return false;
    g_autoptr(GPtrArray) modules = module_watch_newcomers(hooks->modules);
    FOR_EACH_POINTER (const char, module, modules)
        diagnostics_warn(
            hooks->recorder->recording->diagnostics, WARNING_MISSED_HITS,
            "Load it beforehand; or for its init function, use 'cprobe lines -m FILE'.",
            "the module %s was loaded during the recording, so its functions were not "
            "hooked.",
            module);
    return true;
}

const struct kernel_function *function_of_event(const struct function_hooks *hooks,
                                                const struct event *event)
{
    uint64_t cookie = event->fields[event->field_count - 1].number;
    return &g_array_index(hooks->functions, struct kernel_function, cookie >> COOKIE_GATE_BITS);
}

/* The event's tag lists the registers that it has. */
struct datum hooked_value(const struct event *event, unsigned register_count,
                          const struct capture *capture)
{
    uint64_t registers[MOST_REGISTERS], bits;
    struct machine_state state = {.registers = registers};
    const uint8_t *numbers = tag_of_hit(event);

    for (unsigned i = 0; i < register_count; i++) {
        registers[numbers[i]] = event->fields[i].number;
        state.known_registers |= REGISTER_BIT(numbers[i]);
    }
    return capture->expr && expr_evaluate(capture->expr, &state, &bits)
               ? datum_of_capture(capture, bits)
               : (struct datum){.name = capture->name, .kind = DATUM_NULL};
}
