/* Records `graph` with ftrace's function graph tracer. */
#include "record/flows.h"

#include "../session/overhead.h"
#include "../session/startup.h"
#include "kernel/running_kernel.h"
#include "kernel_aliases.h"
#include "kernel_calls.h"
#include "module_symbols.h"
#include "untraceable.h"

struct grapher {
    struct recording *recording;
    const struct graph_options *options;
    struct kernel_calls *calls;
    struct symbolizer *symbolizer;
    struct range kernel_text; /* without the modules' */
    struct module_watch *modules;
    struct module_symbols *module_symbols;
    unsigned module_changes;     /* the number of module changes when `names` was filled */
    GHashTable *names;           /* by address */
    GHashTable *asked_names;     /* by address */
    GHashTable *unnamed_modules; /* those that have had a warning */
    struct sampler *sampler;     /* for task names, since a graph record has only a thread id */
    struct tasks *tasks;
    struct function_graph *graph;
    struct undo *undo;
    GError *undo_error;
    struct overhead_meter *meter;
    /* The meter's lock protects these two. */
    uint64_t records_measured;
    bool is_tracer_off;
    int own_pid;
    bool has_overrun;
};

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
    ((struct grapher *)grapher)->recording->result.lost_notes += count;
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
    memcpy(origin.comm, task->comm, sizeof(origin.comm));
    origin.probe_cost = overhead_meter_hit_cost(grapher->meter, load_of_function_hook());
    return origin;
}

static void warn_of_unnamed_code(struct grapher *grapher, const char *module)
{
    if (g_hash_table_add(grapher->unnamed_modules, (void *)module))
        diagnostics_warn(grapher->recording->diagnostics, WARNING_OMITTED_VALUE,
                         "'cprobe trace -m FILE' can probe them by name.",
                         "the module %s was loaded during the recording, and functions of it were "
                         "gone before they could be named. They are shown by their addresses.",
                         module);
}

/* The kernel frees a module's __init code after running it, and the whole module if it fails. */
static const char *name_freed_code(struct grapher *grapher, const struct graph_record *record)
{
    enum { MOST_FTRACE_SITE_OFFSET = 8 };
    g_autoptr(GPtrArray) modules = module_watch_newcomers_at(grapher->modules, record->time);
    g_autoptr(GString) name = g_string_new(NULL);

    FOR_EACH_POINTER (const char, module, modules) {
        uint64_t init = module_watch_init_function(grapher->modules, module, record->time);
        if (record->function - init > MOST_FTRACE_SITE_OFFSET)
            continue;
        g_string_printf(name, "init_module [%s]", module);
        return g_intern_string(name->str);
    }
    g_string_printf(name, "%#" PRIx64, record->function);
    if (modules->len == 1)
        g_string_append_printf(name, " [%s]", (const char *)modules->pdata[0]);
    FOR_EACH_POINTER (const char, module, modules)
        warn_of_unnamed_code(grapher, module);
    return g_intern_string(name->str);
}

static const char *find_name(struct grapher *grapher, const struct graph_record *record)
{
    uint64_t address = record->function;
    bool is_in_module = address < grapher->kernel_text.start || address >= grapher->kernel_text.end;
    const struct symbol *function = symbolizer_kernel_function(grapher->symbolizer, address);
    const char *name = NULL;

    if (is_in_module && grapher->module_changes)
        name = module_symbols_function_at(grapher->module_symbols, address, record->time);
    else if (function)
        name = g_hash_table_lookup(grapher->asked_names, KEY(function->address)) ?: function->name;
    return name ? name_in_graph(name) : name_freed_code(grapher, record);
}

/* A module may take the addresses of one that has been removed. */
static const char *name_of(struct grapher *grapher, const struct graph_record *record)
{
    unsigned changes = module_watch_changes_before(grapher->modules, record->time);

    if (changes != grapher->module_changes)
        g_hash_table_remove_all(grapher->names);
    grapher->module_changes = changes;
    const char *name = g_hash_table_lookup(grapher->names, KEY(record->function));
    if (!name) {
        name = find_name(grapher, record);
        g_hash_table_insert(grapher->names, KEY(record->function), (void *)name);
    }
    return name;
}

static void take_record(void *state, const struct graph_record *record)
{
    struct grapher *grapher = state;
    if (record->lost) {
        grapher->recording->result.lost += record->lost;
        kernel_calls_lose(grapher->calls, record->lost);
        return;
    }
    struct origin origin = origin_of(grapher, record);
    if (origin.pid == grapher->own_pid ||
        !workload_takes_comm(&grapher->recording->workload, origin.comm))
        return;
    if (record->follows_overrun && !grapher->has_overrun) {
        grapher->has_overrun = true;
        diagnostics_warn(grapher->recording->diagnostics, WARNING_MISSED_HITS,
                         "Start from a function further in, or use --values.",
                         "some calls lay deeper than ftrace can follow, and are not shown.");
    }
    if (!grapher->recording->sink->is_closed)
        kernel_calls_take(grapher->calls, record,
                          &(struct call_details){
                              .origin = &origin,
                              .function = record->is_return ? NULL : name_of(grapher, record)});
}

static void measure_tracer(void *state, struct load_reading *reading)
{
    struct grapher *grapher = state;
    uint64_t records = grapher->is_tracer_off ? 0 : function_graph_count_records(grapher->graph);

    if (records <= grapher->records_measured)
        return;
    load_add(reading->groups, load_of_function_hook(),
             (double)(records - grapher->records_measured));
    grapher->records_measured = records;
}

static bool withdraw_tracer(void *state, const bool *is_off)
{
    struct grapher *grapher = state;
    if (grapher->is_tracer_off)
        return false;
    grapher->is_tracer_off = true;
    function_graph_stop(grapher->graph);
    sampler_stop(grapher->sampler);
    undo_revert(grapher->undo, &grapher->undo_error);
    return false;
}

static void take_tracer_off(void *state)
{
    struct grapher *grapher = state;

    overhead_meter_stop(grapher->meter);
    withdraw_tracer(grapher, NULL);
}

static void announce_throttling(struct grapher *grapher)
{
    if (!overhead_meter_has_news(grapher->meter))
        return;

    g_mutex_lock(overhead_meter_lock(grapher->meter));
    struct throttling throttling = overhead_meter_take_news(grapher->meter);
    g_mutex_unlock(overhead_meter_lock(grapher->meter));
    sink_take(grapher->recording->sink,
              &(struct event){.kind = EVENT_THROTTLED, .throttling = &throttling});
    g_ptr_array_unref(throttling.names);
}

static struct function_graph *start_tracer(const struct grapher *grapher, GError **error)
{
    struct recording *recording = grapher->recording;
    g_autoptr(GError) cause = NULL;
    struct function_graph *graph = function_graph_start(
        recording->tracefs, grapher->undo, grapher->options, recording->diagnostics, &cause);

    if (error_is(cause, ERROR_NOT_FOUND))
        explain_untraceable(recording->tracefs, recording->targets, error_span(cause).text, error);
    else if (cause)
        error_pass(error, &cause);
    return graph;
}

static bool follow(struct grapher *grapher, struct workload *workload, GError **error)
{
    struct recording *recording = grapher->recording;
    g_autoptr(GPtrArray) no_events = g_ptr_array_new();
    g_autoptr(Sampler) sampler = grapher->sampler = sampler_open(
        &(struct sampler_options){.with_notes = true, .budget = grapher->options->budget},
        no_events, error);
    if (!sampler)
        return false;
    g_autoptr(Tasks) tasks = grapher->tasks = tasks_new(0, TASK_NAMES);
    g_autoptr(FunctionGraph) graph = grapher->graph = start_tracer(grapher, error);
    if (!graph || !workload_may_begin(error))
        return false;

    struct sample_sink notes = note_sink(grapher);
    recording->progress.started(recording->progress.state);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    g_ptr_array_add(names, (void *)g_intern_string(KERNEL_FUNCTIONS_NAME));
    g_autoptr(OverheadMeter) meter = grapher->meter =
        overhead_meter_start(recording, workload,
                             (struct metered_probes){.measure = measure_tracer,
                                                     .withdraw = withdraw_tracer,
                                                     .state = grapher,
                                                     .names = names});
    if (!workload_release(workload, take_tracer_off, grapher, error))
        return false;
    /* After throttling, a command keeps running, although it is no longer recorded. */
    while (workload_continues(workload, -1) && recording_tick(recording) &&
           (recording->workload.command || !overhead_meter_has_news(meter))) {
        uint64_t start = g_get_monotonic_time() * 1000;
        module_symbols_update(grapher->module_symbols);
        function_graph_drain(graph, take_record, grapher);
        sampler_drain_until(sampler, start - GRAPH_DELAY_NANOSECONDS, &notes);
        tasks_catch_up(tasks);
    }
    recording->result.status = workload_finish(workload);
    module_symbols_update(grapher->module_symbols);
    function_graph_finish(graph, take_record, grapher);
    announce_throttling(grapher);
    overhead_meter_finish(meter);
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

static struct range kernel_text_of(struct symbolizer *symbolizer)
{
    struct binary *kallsyms = symbolizer_kallsyms(symbolizer);
    return (struct range){.start = symbol_address(kallsyms, "_stext"),
                          .end = symbol_address(kallsyms, "_etext")};
}

bool record_graph(struct recording *recording, struct graph_options options, GError **error)
{
    g_autoptr(ModuleWatch) modules = module_watch_start(recording->tracefs);
    g_autoptr(Symbolizer) symbolizer = symbolizer_new(recording->targets);
    if (!function_graph_supported(recording->tracefs, error) ||
        !check_view_of_kernel(symbolizer, error))
        return false;
    AUTO_CLOSE int claim = tracers_claim(recording->tracefs, error);
    g_autoptr(Undo) undo = claim >= 0 ? undo_begin(recording->tracefs, claim, error) : NULL;
    g_autoptr(Workload) workload = undo ? workload_new(&recording->workload, error) : NULL;
    if (!workload)
        return false;
    g_auto(KernelAliases) asked = kernel_aliases_of(symbolizer, options.functions);
    g_auto(KernelAliases) excluded = kernel_aliases_of(symbolizer, options.excluded);
    g_autoptr(KernelCalls) calls = kernel_calls_new(&options, recording->stream, recording->sink);
    g_autoptr(GHashTable) names = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) unnamed_modules = g_hash_table_new(NULL, NULL);
    g_autoptr(ModuleSymbols) module_symbols =
        module_symbols_new(modules, targets_kallsyms(recording->targets));
    struct grapher grapher = {.recording = recording,
                              .options = &options,
                              .calls = calls,
                              .symbolizer = symbolizer,
                              .kernel_text = kernel_text_of(symbolizer),
                              .modules = modules,
                              .module_symbols = module_symbols,
                              .unnamed_modules = unnamed_modules,
                              .names = names,
                              .asked_names = asked.asked_names,
                              .undo = undo,
                              .own_pid = getpid()};
    struct startup startup = {.recording = recording, .undo = undo};

    options.checkpoint = startup_checkpoint(&startup);
    options.pids = workload->watched_pids;
    options.buffer_bytes = recording->workload.buffer_size.chosen;
    options.budget = recording_budget(recording);
    options.function_aliases = asked.ftrace_names;
    options.excluded_aliases = excluded.ftrace_names;
    /* This sorts the symbols now. With the tracer on, sorting would be slow and be traced. */
    symbol_at(symbolizer_kallsyms(symbolizer), 0);
    return follow(&grapher, workload, error);
}
