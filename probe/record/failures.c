#include "record/failures.h"

#include "base/lazy.h"
#include "binary/arch.h"
#include "binary/result_flow.h"
#include "error_chains.h"
#include "function_hooks.h"
#include "kernel/core_memory.h"

#include <seccomp.h>

#define SECCOMP_SONAME "libseccomp.so.2"

enum { RESULT, FRAME, RETURN_ADDRESS, REGISTER_COUNT };
/* These tell the kernel to start the call again, and no program sees them. */
enum { FIRST_RESTART = 512, LAST_RESTART = 516 };

struct search {
    const struct failure_sink *sink;
    unsigned only_error;
    struct function_hooks *hooks;
    GHashTable *threads;   /* struct error_chains, by origin_stack_key() */
    GHashTable *recovered; /* those that have ended a failing call since the last gap */
    bool has_gap;
    uint64_t trampoline; /* to which, on some kernels, a tail call returns first */
    struct core_memory *memory;
    GHashTable *passed_on; /* whether a call site may, by its address and the error */
    GArray *stack;         /* struct frame */
};

static unsigned error_in(const struct kernel_function *function, uint64_t result)
{
    int64_t number = function->result == RESULT_WORD ? (int64_t)result : (int32_t)result;
    return number < 0 && number >= -MOST_ERRNO ? -number : 0;
}

static size_t read_kernel(void *memory, uint64_t address, uint8_t *bytes, size_t size)
{
    return core_memory_read(memory, address, bytes, size);
}

/* A caller that drops the error has handled it, even if it goes on to fail in the same way. */
static bool is_dropped(struct search *search, uint64_t return_address, unsigned error)
{
    struct code_reader reader = {
        .arch = arch_of_host(), .read = read_kernel, .state = search->memory};
    void *key = KEY(return_address * (MOST_ERRNO + 1) + error), *is_passed_on;

    if (!return_address || !error)
        return false;
    if (!g_hash_table_lookup_extended(search->passed_on, key, NULL, &is_passed_on)) {
        is_passed_on = KEY(result_may_be_passed_on(&reader, return_address, -(int32_t)error));
        g_hash_table_insert(search->passed_on, key, is_passed_on);
    }
    return !is_passed_on;
}

static void take_return(struct search *search, const struct event *event)
{
    const struct datum *fields = event->fields;
    const struct kernel_function *function = function_of_event(search->hooks, event);
    void *thread = origin_stack_key(&event->origin);
    struct error_chains *chains = g_hash_table_lookup(search->threads, thread);
    uint64_t return_address = fields[RETURN_ADDRESS].number;
    unsigned error = error_in(function, fields[RESULT].number);

    if (return_address == search->trampoline)
        return_address = 0;
    if (!chains)
        g_hash_table_insert(search->threads, thread, chains = error_chains_new());
    error_chains_take(
        chains, (struct hooked_return){
                    .function = function,
                    .caller = return_address
                                  ? kernel_function_at(search->hooks->functions, return_address - 1)
                                  : NULL,
                    .return_address = return_address,
                    .frame = fields[FRAME].number,
                    .error = error,
                    .is_dropped = is_dropped(search, return_address, error)});
}

/* Only its start is known, and so nothing that is inlined there counts. */
static const struct frame *add_function(struct search *search,
                                        const struct kernel_function *function)
{
    const struct located_code *code =
        symbolizer_kernel_function_code(search->hooks->symbolizer, function->address);
    struct frame frame = {.code = &g_array_index(located_code_levels(code), struct code_frame, 0),
                          .object = code->object,
                          .address = function->address};
    g_array_append_val(search->stack, frame);
    return &g_array_index(search->stack, struct frame, search->stack->len - 1);
}

static void add_call_site(struct search *search, uint64_t return_address)
{
    const struct located_code *code =
        symbolizer_kernel_code(search->hooks->symbolizer, return_address - 1);
    FOR_EACH (struct code_frame, level, located_code_levels(code)) {
        struct frame frame = {.code = level, .object = code->object, .address = return_address};
        g_array_append_val(search->stack, frame);
    }
}

static bool is_same_function(const struct kernel_function *a, const struct kernel_function *b)
{
    size_t length = a ? strcspn(a->name, ".") : 0;
    return a && length == strcspn(b->name, ".") && strncmp(a->name, b->name, length) == 0;
}

static void trace_back(struct search *search, const GArray *chain, struct failure *failure)
{
    const struct hooked_return *inner = NULL;

    FOR_EACH (struct hooked_return, step, chain) {
        if (!inner) {
            const struct frame *origin = add_function(search, step->function);
            failure->function = origin->code->function;
            failure->module = g_strcmp0(origin->object, "vmlinux") == 0 ? NULL : origin->object;
        } else if (!is_same_function(inner->caller, step->function)) {
            add_function(search, step->function);
        }
        if (step->return_address)
            add_call_site(search, step->return_address);
        inner = step;
    }
}

/* A 32-bit program has numbers of its own, which shows in the function that took the call. */
static const char *syscall_name(const GArray *chain, int number)
{
    const char *outermost =
        chain ? g_array_index(chain, struct hooked_return, chain->len - 1).function->name : "";
    uint32_t family = g_str_has_prefix(outermost, "__ia32_")           ? SCMP_ARCH_X86
                      : g_str_has_prefix(outermost, "__arm64_compat_") ? SCMP_ARCH_ARM
                                                                       : SCMP_ARCH_NATIVE;
    g_autofree char *name = LAZY(SECCOMP_SONAME, seccomp_syscall_resolve_num_arch)(family, number)
                                ?: g_strdup_printf("syscall_%d", number);
    return g_intern_string(name);
}

static bool is_wanted(const struct search *search, unsigned error)
{
    return search->only_error ? error == search->only_error
                              : error < FIRST_RESTART || error > LAST_RESTART;
}

/* After a gap, a thread's first chain may have lost its beginning. */
static bool take_exit(struct search *search, const struct event *event)
{
    void *thread = origin_stack_key(&event->origin);
    g_autoptr(ErrorChains) chains = g_hash_table_lookup(search->threads, thread);
    int number = (int)event_field(event, "id")->number;
    struct failure failure = {.origin = event->origin,
                              .error = -event_field(event, "ret")->number,
                              .stack = g_array_set_size(search->stack, 0)};
    bool is_sure = !search->has_gap || !g_hash_table_add(search->recovered, thread);
    const GArray *chain = chains && is_sure ? error_chains_last(chains, failure.error) : NULL;

    g_hash_table_steal(search->threads, thread);
    if (number < 0 || !is_wanted(search, failure.error))
        return true;
    failure.syscall = syscall_name(chain, number);
    if (chain)
        trace_back(search, chain, &failure);
    return search->sink->failed(search->sink->state, &failure);
}

static bool on_event(void *search, const struct event *event)
{
    if (!event->tag)
        return take_exit(search, event);
    take_return(search, event);
    return true;
}

static void on_break(void *state)
{
    struct search *search = state;
    g_hash_table_remove_all(search->threads);
    g_hash_table_remove_all(search->recovered);
    search->has_gap = true;
}

static void on_task_ended(void *state, const struct origin *origin)
{
    struct search *search = state;
    g_hash_table_remove(search->threads, origin_stack_key(origin));
    g_hash_table_remove(search->recovered, origin_stack_key(origin));
}

static bool subscribe(struct recording *recording, struct function_hooks *hooks,
                      uint8_t registers[static REGISTER_COUNT], GError **error)
{
    const struct arch *arch = arch_of_host();
    const struct existing_event *exit =
        existing_event_named(recording->existing, "raw_syscalls:sys_exit", error);

    if (!exit || !kernel_functions_find_results(hooks->functions, error))
        return false;
    FOR_EACH (struct kernel_function, function, hooks->functions) {
        if (may_return_error(function))
            function_hooks_add(hooks, function,
                               function->result == RESULT_WORD ? 0 : COOKIE_RETURNS_INT);
    }
    registers[RESULT] = arch->return_value;
    registers[FRAME] = arch->hooked_frame;
    registers[RETURN_ADDRESS] = arch->program_counter;
    function_hooks_subscribe(hooks, AT_RETURNS, registers, REGISTER_COUNT);
    return recorder_add_existing(hooks->recorder, exit, &(struct subscription){0}, error);
}

bool record_failures(struct recording *recording, unsigned only_error,
                     const struct failure_sink *sink, GError **error)
{
    g_autofree char *text = g_strdup_printf("ret < 0 && ret >= -%d", MOST_ERRNO);
    g_autoptr(Condition) fails = condition_parse(text);
    struct function_hooks_request request = {
        .what = "why",
        .hint =
            "The nearest way: 'cprobe graph __x64_sys_NAME -- CMD' shows the functions that the "
            "call ran, and \"cprobe lines FUNC --where '$retval < 0' -- CMD\" how one of them "
            "failed.",
        .gate = GATE_ERRORS,
        .options = &(struct plan_options){.condition = fails}};
    g_autoptr(FunctionHooks) hooks = function_hooks_new(recording, &request, error);
    uint8_t registers[REGISTER_COUNT];

    if (!hooks || !lazy_load(SECCOMP_SONAME, error) ||
        !subscribe(recording, hooks, registers, error))
        return false;
    g_autoptr(GHashTable) threads =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)error_chains_free);
    g_autoptr(GHashTable) recovered = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) passed_on = g_hash_table_new(NULL, NULL);
    g_autoptr(CoreMemory) memory = core_memory_open();
    g_autoptr(GArray) stack = ARRAY_OF(struct frame);
    struct search search = {
        .sink = sink,
        .only_error = only_error,
        .hooks = hooks,
        .trampoline = symbol_address(symbolizer_kallsyms(hooks->symbolizer), "return_to_handler"),
        .threads = threads,
        .recovered = recovered,
        .memory = memory,
        .passed_on = passed_on,
        .stack = stack};
    struct event_sink events = {
        .event = on_event, .broken = on_break, .task_ended = on_task_ended, .state = &search};

    if (!recorder_run(hooks->recorder, &events, error))
        return false;
    sink->finished(sink->state);
    return true;
}
