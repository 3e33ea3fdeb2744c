#include "function_hooks.h"

#include "../hits/recorder_private.h"
#include "kernel/bpf_links.h"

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

void function_hooks_add(struct function_hooks *hooks, const struct kernel_function *function,
                        unsigned gate_bits)
{
    uint64_t index = function - (const struct kernel_function *)(void *)hooks->functions->data;
    uint64_t cookie = index << COOKIE_GATE_BITS | gate_bits;
    g_array_append_val(hooks->set.addresses, function->address);
    g_array_append_val(hooks->set.cookies, cookie);
}

void function_hooks_subscribe(struct function_hooks *hooks, enum hook_side side,
                              const uint8_t *registers, unsigned count)
{
    struct arena *trees = hooks->kernel->image->trees;
    g_autoptr(GArray) captures = ARRAY_OF(struct capture);

    for (unsigned i = 0; i <= count; i++) {
        struct capture capture =
            capture_of_address("", i < count ? expr_register(trees, registers[i])
                                             : expr_context(trees, CONTEXT_COOKIE));
        g_array_append_val(captures, capture);
    }
    struct site model = {
        .target = hooks->kernel, .is_return = side == AT_RETURNS, .captures = captures};
    recorder_add_function_set(hooks->recorder, &model, &hooks->set, registers);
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
