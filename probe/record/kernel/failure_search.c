#include "record/failure_search.h"

#include "binary/symbols.h"
#include "error_chains.h"
#include "function_hooks.h"
#include "kernel_code.h"
#include "resolve/extra_uses.h"
#include "resolve/system_calls.h"
#include "stream/failure.h"

#include <errno.h>

enum { RESULT, FRAME, RETURN_ADDRESS, REGISTER_COUNT };
/* With --function, one more field follows the registers. */
enum { IN_INTERRUPT = REGISTER_COUNT };
/* These tell the kernel to start the call again, and no program sees them. */
enum { FIRST_RESTART = 512, LAST_RESTART = 516 };

struct search {
    struct recording *recording;
    const struct event_site *site;
    struct failure_request request;
    /* The names of the functions of --function, by struct kernel_function. It may be empty. */
    GHashTable *chosen;
    struct function_hooks *hooks;
    GHashTable *threads; /* struct error_chains, by stack_key() */
    /* The stacks on which a failing call has ended since the last gap, each with that call's frame.
     */
    GHashTable *recovered;
    bool has_gap;
    uint64_t trampoline; /* On some kernels, a tail call returns here first. */
    struct running_code *code;
    GHashTable *fates;  /* enum result_fate, by the call's return address and the error */
    GArray *stack;      /* struct frame */
    GArray *candidates; /* struct candidate */
    uint64_t restarts;  /* calls that ended with a restart code, and were not shown */
    unsigned last_restart;
    bool has_failures;
};

static unsigned error_in(const struct kernel_function *function, uint64_t result)
{
    int64_t number = function->result == RESULT_WORD ? (int64_t)result : (int32_t)result;
    return number < 0 && number >= -MOST_ERRNO ? -number : 0;
}

static enum result_fate fate_of(struct search *search, uint64_t return_address, unsigned error)
{
    void *key = KEY(return_address * (MOST_ERRNO + 1) + error), *fate;

    if (!g_hash_table_lookup_extended(search->fates, key, NULL, &fate)) {
        struct failed_call call = {.return_address = return_address, .result = -(int32_t)error};
        fate = KEY(result_fate(search->code, call));
        g_hash_table_insert(search->fates, key, fate);
    }
    return GPOINTER_TO_SIZE(fate);
}

static bool may_tail_call(void *state, const struct kernel_function *caller,
                          const struct kernel_function *callee)
{
    const struct search *search = state;
    return running_code_may_tail_call(search->code, caller->address, callee->address);
}

static bool passes_on(void *state, const struct kernel_function *caller,
                      const struct kernel_function *callee, unsigned error)
{
    struct search *search = state;
    bool is_called = false;

    FOR_EACH (struct transfer, transfer, running_code_transfers(search->code, caller->address)) {
        if (transfer->callee != callee->address)
            continue;
        if (transfer->return_address &&
            fate_of(search, transfer->return_address, error) != FATE_PASSED_ON)
            return false;
        is_called = true;
    }
    return is_called;
}

/* Identifies the stack that a hook ran on: its task's, or the one of its CPU's interrupts. */
static void *stack_key(const struct search *search, const struct event *event)
{
    const uint64_t interrupt_mark = UINT64_C(1) << 62;
    bool in_interrupt = search->request.functions->len && event->fields[IN_INTERRUPT].number;

    return KEY(in_interrupt ? interrupt_mark | event->origin.cpu
                            : origin_thread_key(&event->origin));
}

static struct error_chains *follow_return(struct search *search, const struct event *event)
{
    const struct datum *fields = event->fields;
    const struct kernel_function *function = function_of_event(search->hooks, event);
    void *thread = stack_key(search, event);
    struct error_chains *chains = g_hash_table_lookup(search->threads, thread);
    uint64_t return_address = fields[RETURN_ADDRESS].number;
    unsigned error = error_in(function, fields[RESULT].number);

    if (return_address == search->trampoline)
        return_address = 0;
    if (!chains) {
        chains = error_chains_new((struct code_questions){
            .may_tail_call = may_tail_call, .passes_on = passes_on, .state = search});
        g_hash_table_insert(search->threads, thread, chains);
    }
    const struct kernel_function *caller =
        return_address ? kernel_function_at(search->hooks->functions, return_address - 1) : NULL;
    error_chains_take(chains, (struct hooked_return){
                                  .function = function,
                                  .caller = caller,
                                  .return_address = return_address,
                                  .frame = fields[FRAME].number,
                                  .time = event->origin.time,
                                  .error = error,
                                  .fate = caller && error ? fate_of(search, return_address, error)
                                                          : FATE_UNSURE});
    return chains;
}

/* Only the function's start address is known, so code that is inlined there is ignored. */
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

static void trace_back(struct search *search, const GArray *chain, struct failure *failure)
{
    const struct hooked_return *inner = NULL;

    FOR_EACH (struct hooked_return, step, chain) {
        if (!inner) {
            const struct frame *origin = add_function(search, step->function);
            failure->function = origin->code->function;
            failure->address = step->function->address;
            failure->module = g_strcmp0(origin->object, "vmlinux") == 0 ? NULL : origin->object;
        } else if (!is_same_function(inner->caller, step->function)) {
            add_function(search, step->function);
        }
        if (step->return_address)
            add_call_site(search, step->return_address);
        inner = step;
    }
}

static void add_candidate(struct search *search, const char *name, uint64_t return_address)
{
    struct candidate candidate = {.name = g_intern_string(name), .return_address = return_address};
    g_array_append_val(search->candidates, candidate);
}

/*
 * A module that was loaded after the hooks were attached has none. The kernel reaches its functions
 * only through pointers, and the calls that they make return to unknown code.
 */
static void add_unhooked_modules(struct search *search, const GArray *returns)
{
    const struct hooked_return *origin = &g_array_index(returns, struct hooked_return, 0);
    g_autoptr(GPtrArray) modules = module_watch_newcomers_at(search->hooks->modules, origin->time);
    bool has_unknown_caller = false;

    FOR_EACH (struct hooked_return, step, returns)
        has_unknown_caller |= step->return_address && !step->caller;
    if (!modules->len || !(has_unknown_caller || running_code_calls_through_pointer(
                                                     search->code, origin->function->address)))
        return;
    FOR_EACH_POINTER (const char, module, modules) {
        g_autofree char *name = g_strdup_printf("[%s]", module);
        add_candidate(search, name, 0);
    }
}

static void list_candidates(struct search *search, const struct error_chain *chain,
                            const char *origin_name)
{
    const struct hooked_return *origin = &g_array_index(chain->returns, struct hooked_return, 0);

    add_unhooked_modules(search, chain->returns);
    FOR_EACH (struct doubt, doubt, chain->doubts) {
        const char *symbol = doubt->function->name;
        g_autofree char *name = g_strndup(symbol, symbol_stem_length(symbol));
        add_candidate(search,
                      is_same_function(doubt->function, origin->function) ? origin_name : name,
                      doubt->return_address);
    }
}

static bool is_restart(unsigned error)
{
    return error >= FIRST_RESTART && error <= LAST_RESTART;
}

static bool is_wanted(const struct search *search, unsigned error)
{
    return search->request.only_error ? error == search->request.only_error : !is_restart(error);
}

static void count_restart(struct search *search, unsigned error)
{
    if (!is_restart(error) || (search->request.only_error && search->request.only_error != EINTR))
        return;
    search->restarts++;
    search->last_restart = error;
}

/* `chain` is NULL if the origin is unknown. */
static bool send_failure(struct search *search, const struct origin *origin, struct failure failure,
                         const struct error_chain *chain)
{
    failure.candidates = g_array_set_size(search->candidates, 0);
    g_array_set_size(search->stack, 0);
    if (chain) {
        trace_back(search, chain->returns, &failure);
        list_candidates(search, chain, failure.function);
    }
    struct event hit = {.origin = *origin,
                        .site = search->site,
                        .stack = stack_table_add(search->recording->stream->stacks, search->stack)};
    search->has_failures = true;
    return failure_send(&failure, hit, search->recording->sink);
}

/* A call that returns after another at the same depth, or further out, began after that one ended.
 */
static bool began_after_gap(struct search *search, void *stack, uint64_t frame)
{
    if (!search->has_gap ||
        frame <= GPOINTER_TO_SIZE(g_hash_table_lookup(search->recovered, stack)))
        return true;
    g_hash_table_insert(search->recovered, stack, KEY(frame));
    return false;
}

static bool take_return(struct search *search, const struct event *event)
{
    const struct error_chains *chains = follow_return(search, event);
    const struct kernel_function *function = function_of_event(search->hooks, event);
    const char *symbol = g_hash_table_lookup(search->chosen, function);
    unsigned error = error_in(function, event->fields[RESULT].number);
    unsigned only_error = search->request.only_error;

    if (!symbol || !error || (only_error && error != only_error))
        return true;
    const struct error_chain *chain = error_chains_last(chains, error);
    bool is_whole = began_after_gap(search, stack_key(search, event), event->fields[FRAME].number);
    g_autofree char *name = g_strndup(symbol, symbol_stem_length(symbol));

    if (chain &&
        g_array_index(chain->returns, struct hooked_return, chain->returns->len - 1).function !=
            function)
        chain = NULL;
    return send_failure(search, &event->origin,
                        (struct failure){.returned_by = g_intern_string(name), .error = error},
                        is_whole ? chain : NULL);
}

/* After a gap, a thread's first chain may have lost its beginning. */
static bool take_exit(struct search *search, const struct event *event)
{
    void *thread = KEY(origin_thread_key(&event->origin));
    g_autoptr(ErrorChains) chains = g_hash_table_lookup(search->threads, thread);
    int number = (int)event_field(event, "id")->number;
    bool is_compat = event->fields[event->field_count - 1].number;
    struct failure failure = {.error = -event_field(event, "ret")->number};
    bool is_whole = !search->has_gap || !g_hash_table_add(search->recovered, thread);
    const struct error_chain *chain =
        chains && is_whole ? error_chains_last(chains, failure.error) : NULL;

    g_hash_table_steal(search->threads, thread);
    count_restart(search, failure.error);
    if (number < 0 || !is_wanted(search, failure.error))
        return true;
    failure.syscall = system_call_name(is_compat ? ABI_COMPAT : ABI_NATIVE, number);
    return send_failure(search, &event->origin, failure, chain);
}

static bool take_event(void *state, const struct event *event)
{
    struct search *search = state;

    if (event->kind == EVENT_HIT && !tag_of_hit(event))
        return take_exit(search, event);
    if (event->kind == EVENT_HIT)
        return take_return(search, event);
    if (event->kind == EVENT_GAP) {
        g_hash_table_remove_all(search->threads);
        g_hash_table_remove_all(search->recovered);
        search->has_gap = true;
    } else if (event->kind == EVENT_TASK_ENDED) {
        g_hash_table_remove(search->threads, KEY(origin_thread_key(&event->origin)));
        g_hash_table_remove(search->recovered, KEY(origin_thread_key(&event->origin)));
    }
    return !event_is_about_recording(event) || sink_take(search->recording->sink, event);
}

static int returns_no_error(void *function, void *name, void *unused)
{
    return !may_return_error(function);
}

static bool choose_functions(const struct search *search, GError **error)
{
    FOR_EACH_POINTER (const char, glob, search->request.functions) {
        g_autoptr(GHashTable) matches = g_hash_table_new(NULL, NULL);
        GHashTableIter iterator;

        if (!function_hooks_choose(search->hooks, glob, matches, error))
            return false;
        g_hash_table_foreach_remove(matches, returns_no_error, NULL);
        if (!g_hash_table_size(matches))
            return FAIL_WITH_HINT(
                error, ERROR_FAILED,
                "Name a function that it calls: 'cprobe graph --values' shows those with their "
                "results.",
                "'%s' cannot return an error: its result is not an int, a long or a pointer.",
                glob);
        g_hash_table_iter_init(&iterator, matches);
        for (void *function, *name; g_hash_table_iter_next(&iterator, &function, &name);)
            g_hash_table_insert(search->chosen, function, name);
    }
    return true;
}

static bool watch_system_calls(const struct search *search, GError **error)
{
    const struct existing_event *exit =
        existing_event_named(search->recording->existing, "raw_syscalls:sys_exit", error);

    return exit && system_call_names_load(error) &&
           recorder_add_existing(search->hooks->recorder, exit, &(struct subscription){0}, error);
}

static bool subscribe(const struct search *search, uint8_t registers[static REGISTER_COUNT],
                      GError **error)
{
    const struct arch *arch = arch_of_host();
    struct function_hooks *hooks = search->hooks;
    struct capture in_interrupt =
        capture_of_address("", expr_context(hooks->kernel->image->trees, CONTEXT_IN_INTERRUPT));
    g_autoptr(GArray) values = ARRAY_OF(struct capture);

    if (!kernel_functions_find_results(hooks->functions, error) || !choose_functions(search, error))
        return false;
    FOR_EACH (struct kernel_function, function, hooks->functions) {
        unsigned bits = (function->result == RESULT_WORD ? 0 : COOKIE_RETURNS_INT) |
                        (g_hash_table_contains(search->chosen, function) ? COOKIE_IS_ROOT : 0);
        if (may_return_error(function))
            function_hooks_add(hooks, function, bits);
    }
    registers[RESULT] = arch->return_value;
    registers[FRAME] = arch->hooked_frame;
    registers[RETURN_ADDRESS] = arch->program_counter;
    if (search->request.functions->len)
        g_array_append_val(values, in_interrupt);
    function_hooks_subscribe(hooks, AT_RETURNS,
                             (struct hook_fields){.registers = registers,
                                                  .register_count = REGISTER_COUNT,
                                                  .values = values});
    return search->request.functions->len || watch_system_calls(search, error);
}

static const struct event_site *add_site(const struct search *search)
{
    g_autoptr(GString) names = g_string_new(NULL);

    FOR_EACH_POINTER (const char, glob, search->request.functions)
        g_string_append_printf(names, "%s%s", names->len ? " or " : "", glob);
    return event_stream_add_site(search->recording->stream,
                                 (struct event_site){.role = SITE_FAILURE,
                                                     .name = "error",
                                                     .function = names->len ? names->str : NULL});
}

static void note_restarts(const struct search *search, struct diagnostics *diagnostics)
{
    if (!search->restarts)
        return;
    g_autofree char *message = g_strdup_printf(
        "%" PRIu64 " system call%s interrupted, and either restarted or seen to fail with EINTR.",
        search->restarts, search->restarts == 1 ? " was" : "s were");
    g_autofree char *hint =
        g_strdup_printf("'cprobe why %u' shows those that ended with %s.", search->last_restart,
                        errno_name(search->last_restart) ?: "that code");
    diagnostics_add(diagnostics, (struct diagnostic){.severity = SEVERITY_NOTE,
                                                     .code = WARNING_MISSED_HITS,
                                                     .message = message,
                                                     .hint = hint});
}

static bool search_for_failures(struct search search, struct diagnostics *diagnostics,
                                GError **error)
{
    struct binary *kallsyms = symbolizer_kallsyms(search.hooks->symbolizer);
    g_autoptr(KernelCode) kernel = kernel_code_open(search.hooks->functions);
    g_autoptr(GHashTable) threads =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)error_chains_free);
    g_autoptr(GHashTable) recovered = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) fates = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) stack = ARRAY_OF(struct frame);
    g_autoptr(GArray) candidates = ARRAY_OF(struct candidate);
    struct event_sink events = {.take = take_event, .state = &search};

    search.trampoline = symbol_address(kallsyms, "return_to_handler");
    search.site = add_site(&search);
    search.code = kernel->code;
    search.threads = threads;
    search.recovered = recovered;
    search.fates = fates;
    search.stack = stack;
    search.candidates = candidates;
    if (!running_code_at(kernel->code, symbol_address(kallsyms, "vfs_read")))
        diagnostics_warn(diagnostics, WARNING_OMITTED_VALUE, "That takes /proc/kcore and capstone.",
                         "the kernel's code cannot be read, so few origins are certain.");
    if (!function_hooks_run(search.hooks, &events, &(struct run_options){.reports_tasks = true},
                            error))
        return false;
    note_restarts(&search, diagnostics);
    if (search.request.functions->len && !search.has_failures &&
        search.recording->result.is_narrowed)
        diagnostics_add(
            diagnostics,
            (struct diagnostic){
                .severity = SEVERITY_NOTE,
                .code = WARNING_MISSED_HITS,
                .message =
                    "the function may have failed in other tasks, such as the kernel's workers.",
                .hint = "-a records all tasks."});
    return true;
}

static const struct function_hooks_request hooks_for_system_calls = {
    .what = "why",
    .hint = "The nearest way: 'cprobe graph __x64_sys_NAME -- CMD' shows the functions that the "
            "call ran, and \"cprobe lines FUNC --where '$retval < 0' -- CMD\" how one of them "
            "failed.",
    .gate = GATE_ERRORS};

static const struct function_hooks_request hooks_for_functions = {
    .what = "why",
    .hint = "The nearest way: \"cprobe trace 'FUNC%return $retval'\" shows the function's errors, "
            "and 'cprobe graph FUNC' the functions that it ran.",
    .gate = GATE_ERRORS_ANYWHERE};

static bool check_inside(const struct search *search, GError **error)
{
    const struct inside_plan *plan = search->recording->inside;

    return !plan || !inside_is_only_in_kernel(plan) || search->request.functions->len ||
           FAIL_WITH_HINT(error, ERROR_FAILED,
                          "--function explains the errors that a kernel function returns.",
                          "--inside %s names a kernel function, and a system call fails only after "
                          "that has returned.",
                          plan->names);
}

bool record_failures(struct recording *recording, struct failure_request wanted, GError **error)
{
    g_autofree char *text = g_strdup_printf("ret < 0 && ret >= -%d", MOST_ERRNO);
    g_autoptr(Condition) fails = condition_parse(text);
    g_autoptr(GPtrArray) extras = g_ptr_array_new_with_free_func(argument_free);
    struct extra_use use __attribute__((cleanup(extra_use_clear))) = {0};
    struct plan_options of_exits = {.condition = fails, .extras = extras, .extra_uses = &use};
    struct function_hooks_request request =
        wanted.functions->len ? hooks_for_functions : hooks_for_system_calls;
    uint8_t registers[REGISTER_COUNT];

    g_ptr_array_add(extras, argument_of_text(compat_call_expression(), NULL));
    request.options = wanted.functions->len ? NULL : &of_exits;
    g_autoptr(FunctionHooks) hooks = function_hooks_new(recording, &request, error);
    g_autoptr(GHashTable) chosen = g_hash_table_new(NULL, NULL);
    struct search search = {
        .recording = recording, .request = wanted, .chosen = chosen, .hooks = hooks};

    return hooks && check_inside(&search, error) && subscribe(&search, registers, error) &&
           search_for_failures(search, recording->diagnostics, error);
}
