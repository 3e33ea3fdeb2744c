/* The kernel's function graph as a tree. */
#include "record/calls.h"

#include "kernel_aliases.h"
#include "resolve/filter.h"
#include "resolve/untraceable.h"
#include "tracefs/running_kernel.h"

enum { NOT_HIDING = INT_MAX };

struct open_call {
    uint64_t function;
    int depth;
};

struct kernel_thread {
    GArray *calls;
    int hidden_from;         /* the depth of an interrupt whose calls are being passed over */
    bool began_in_interrupt; /* then that interrupt is what was asked for */
};

struct grapher {
    const struct kernel_recording *recording;
    const struct graph_options *options;
    struct tree *tree;
    struct recording_result *result;
    struct symbolizer *symbolizer;
    GHashTable *threads, *names;
    GHashTable *asked_names; /* by address */
    struct sampler
        *sampler; /* for notes only: the graph's records have no more than a thread's id */
    struct tasks *tasks;
    struct function_graph *graph;
    struct undo *undo;
    GError *undo_error;
    int own_pid;
    bool is_over;
};

static void free_thread(void *thread)
{
    g_array_unref(((struct kernel_thread *)thread)->calls);
    g_free(thread);
}

static void take_note(void *grapher, const struct task_note *note)
{
    tasks_note(((struct grapher *)grapher)->tasks, note);
}

static void take_break(void *grapher, enum stream stream)
{
    if (stream == STREAM_NOTES)
        tasks_doubt(((struct grapher *)grapher)->tasks);
}

static void take_lost_notes(void *grapher, enum stream stream, uint64_t count)
{
    ((struct grapher *)grapher)->result->lost_notes += count;
}

static struct sample_sink note_sink(struct grapher *grapher)
{
    return (struct sample_sink){
        .note = take_note, .broken = take_break, .lost = take_lost_notes, .state = grapher};
}

static struct origin origin_of(struct grapher *grapher, const struct graph_record *record)
{
    struct origin origin = {.time = record->time, .tid = record->tid, .cpu = record->cpu};
    struct sample_sink notes = note_sink(grapher);

    sampler_drain_until(grapher->sampler, record->time, &notes);
    tasks_advance(grapher->tasks, record->time);
    const struct task *task = tasks_get(grapher->tasks, record->tid, origin_thread(&origin));
    origin.pid = task->pid;
    origin.comm = task->comm;
    return origin;
}

static struct kernel_thread *thread_of(struct grapher *grapher, const struct origin *origin)
{
    void *key = GINT_TO_POINTER(origin_thread(origin));
    struct kernel_thread *thread = g_hash_table_lookup(grapher->threads, key);
    if (thread)
        return thread;
    thread = g_new(struct kernel_thread, 1);
    *thread =
        (struct kernel_thread){.calls = ARRAY_OF(struct open_call), .hidden_from = NOT_HIDING};
    g_hash_table_insert(grapher->threads, key, thread);
    return thread;
}

static const char *name_of(struct grapher *grapher, uint64_t address)
{
    const char *name = g_hash_table_lookup(grapher->names, KEY(address));
    if (name)
        return name;
    const struct symbol *function = symbolizer_kernel_function(grapher->symbolizer, address);
    const char *symbol =
        function
            ? g_hash_table_lookup(grapher->asked_names, KEY(function->address)) ?: function->name
            : NULL;
    g_autofree char *shown =
        !symbol ? g_strdup_printf("%#" PRIx64, address)
                : g_strndup(symbol,
                            strstr(symbol, ".part.") ? strlen(symbol) : symbol_stem_length(symbol));
    g_hash_table_insert(grapher->names, KEY(address), (void *)(name = g_intern_string(shown)));
    return name;
}

/* These run on an interrupt's way in and out, while the kernel does not yet count it as one. */
static bool starts_interrupt(const char *name)
{
    static const char *const names[] = {"irq_enter",
                                        "irq_enter_rcu",
                                        "irq_exit",
                                        "irq_exit_rcu",
                                        "__irq_exit_rcu",
                                        "__common_interrupt",
                                        "do_interrupt_handler",
                                        "gic_handle_irq",
                                        "raw_irqentry_exit_cond_resched",
                                        "irqentry_exit_cond_resched",
                                        "preempt_schedule_irq",
                                        "kvm_set_cpu_l1tf_flush_l1d",
                                        NULL};
    return g_str_has_prefix(name, "__sysvec_") || g_strv_contains(names, name);
}

static bool is_wanted(const struct grapher *grapher, const char *name)
{
    g_autofree char *stem = g_strndup(name, symbol_stem_length(name));
    FOR_EACH_POINTER (const char, glob, grapher->options->functions) {
        if (glob_matches(glob, name) ||
            strncmp(glob, stem, MAX(symbol_stem_length(glob), strlen(stem))) == 0)
            return true;
    }
    return false;
}

static void take_record(void *state, const struct graph_record *record)
{
    struct grapher *grapher = state;
    if (record->lost) {
        grapher->result->lost += record->lost;
        tree_gap(grapher->tree, record->lost);
        return;
    }
    struct origin origin = origin_of(grapher, record);
    if (origin.pid == grapher->own_pid ||
        (grapher->is_over |= !record->is_return && tree_is_full(grapher->tree)))
        return;
    struct kernel_thread *thread = thread_of(grapher, &origin);
    GArray *calls = thread->calls;
    if (record->depth > thread->hidden_from)
        return;
    thread->hidden_from = NOT_HIDING;

    while (calls->len &&
           g_array_index(calls, struct open_call, calls->len - 1).depth >= record->depth) {
        struct open_call call = g_array_index(calls, struct open_call, calls->len - 1);
        bool is_its_return =
            record->is_return && call.depth == record->depth && call.function == record->function;
        tree_return(grapher->tree, &origin, NULL, is_its_return ? ENDING_RETURNED : ENDING_UNWOUND);
        g_array_set_size(calls, calls->len - 1);
    }
    if (record->is_return)
        return;
    const char *name = name_of(grapher, record->function);
    /* Tracing may have been switched on in the middle of a call. */
    bool is_orphan = !calls->len && !grapher->result->lost && !is_wanted(grapher, name);
    if (is_orphan ||
        (!grapher->options->with_interrupts && calls->len &&
         (record->in_interrupt > thread->began_in_interrupt || starts_interrupt(name)))) {
        thread->hidden_from = is_orphan ? NOT_HIDING : record->depth;
        return;
    }
    if (!calls->len)
        thread->began_in_interrupt = record->in_interrupt;
    g_array_append_val(calls, ((struct open_call){record->function, record->depth}));
    tree_call(grapher->tree, &origin, name, NULL, 0);
}

static void take_tracer_off(void *state)
{
    struct grapher *grapher = state;
    function_graph_stop(grapher->graph);
    sampler_stop(grapher->sampler);
    undo_revert(grapher->undo, &grapher->undo_error);
}

static bool follow(struct grapher *grapher, struct workload *workload, GError **error)
{
    const struct kernel_recording *recording = grapher->recording;
    g_autoptr(GPtrArray) no_events = g_ptr_array_new();
    g_autoptr(Sampler) sampler = grapher->sampler =
        sampler_open(&(struct sampler_options){.with_notes = true}, no_events, error);
    if (!sampler)
        return false;
    g_autoptr(Tasks) tasks = grapher->tasks = tasks_new(0, false);
    g_autoptr(GError) cause = NULL;
    g_autoptr(FunctionGraph) graph = grapher->graph = function_graph_start(
        recording->tracefs, grapher->undo, grapher->options, recording->warnings, &cause);
    if (!graph)
        return error_is(cause, ERROR_NOT_FOUND)
                   ? explain_untraceable(recording->tracefs, recording->targets, cause->message,
                                         error)
                   : error_pass(error, &cause);

    struct sample_sink notes = note_sink(grapher);
    tree_start(grapher->tree);
    if (!workload_release(workload, take_tracer_off, grapher, error))
        return false;
    while (workload_continues(workload, -1) && tree_pause(grapher->tree)) {
        uint64_t start = g_get_monotonic_time() * 1000;
        function_graph_drain(graph, false, take_record, grapher);
        sampler_drain_until(sampler, start - GRAPH_DELAY_NANOSECONDS, &notes);
        tasks_catch_up(tasks);
    }
    grapher->result->status = workload_finish(workload);
    function_graph_drain(graph, true, take_record, grapher);
    return !grapher->undo_error || error_pass(error, &grapher->undo_error);
}

static bool check_view_of_kernel(struct symbolizer *symbolizer, GError **error)
{
    if (!running_kernel_shares_pids())
        return FAIL(error, ERROR_FAILED,
                    "graph cannot run in a PID namespace, as ftrace knows tasks only by the host's "
                    "ids. Run it on the host, or in a container that shares the host's PIDs.");
    return symbolizer_sees_kernel(symbolizer) ||
           FAIL(error, ERROR_FAILED,
                "graph cannot name the kernel's functions: kernel.kptr_restrict hides their "
                "addresses. Set it to 1.");
}

bool record_graph(const struct kernel_recording *recording, struct graph_options options,
                  struct tree *tree, struct recording_result *result, GError **error)
{
    g_autoptr(Symbolizer) symbolizer = symbolizer_new(recording->targets);
    if (!function_graph_supported(recording->tracefs, error) ||
        !check_view_of_kernel(symbolizer, error))
        return false;
    AUTO_CLOSE int claim = tracers_claim(recording->tracefs, error);
    g_autoptr(Undo) undo = claim >= 0 ? undo_begin(recording->tracefs, claim, error) : NULL;
    g_autoptr(Workload) workload = undo ? workload_new(recording->workload, error) : NULL;
    if (!workload)
        return false;
    g_auto(KernelAliases) asked = kernel_aliases_of(symbolizer, options.functions);
    g_auto(KernelAliases) excluded = kernel_aliases_of(symbolizer, options.excluded);
    g_autoptr(GHashTable) threads = g_hash_table_new_full(NULL, NULL, NULL, free_thread);
    g_autoptr(GHashTable) names = g_hash_table_new(NULL, NULL);
    struct grapher grapher = {.recording = recording,
                              .options = &options,
                              .tree = tree,
                              .result = result,
                              .symbolizer = symbolizer,
                              .threads = threads,
                              .names = names,
                              .asked_names = asked.asked_names,
                              .undo = undo,
                              .own_pid = getpid()};

    options.pid = workload->watched;
    options.buffer_bytes = recording->workload->buffer_bytes;
    options.function_aliases = asked.ftrace_names;
    options.excluded_aliases = excluded.ftrace_names;
    /* Sorted now, as that would be slow, and traced, once the tracer is on. */
    symbol_at(symbolizer_kallsyms(symbolizer), 0);
    bool is_done = follow(&grapher, workload, error);
    tree_finish(tree);
    return is_done;
}
