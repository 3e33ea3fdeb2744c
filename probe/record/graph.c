/* The kernel's function graph as a tree. */
#include "record/calls.h"

#include "dwarf/symbols.h"
#include "resolve/filter.h"
#include "resolve/untraceable.h"
#include "symbolizer.h"

enum { NOT_HIDING = INT_MAX };

struct open_call {
    uint64_t function;
    int depth;
};

struct kernel_thread {
    GArray *calls;
    int hidden_from; /* the depth of an interrupt whose calls are being passed over */
    int pid;
    char comm[16];
    bool began_in_interrupt; /* then that interrupt is what was asked for */
};

struct grapher {
    const struct kernel_recording *recording;
    const struct graph_options *options;
    struct tree *tree;
    struct recording_result *result;
    struct symbolizer *symbolizer;
    GHashTable *threads, *names;
    int own_pid;
    bool is_over;
};

static void free_thread(void *thread)
{
    g_array_unref(((struct kernel_thread *)thread)->calls);
    g_free(thread);
}

/* What follows `label` on its line, or NULL. */
static char *value_after(const char *text, const char *label)
{
    const char *found = text ? strstr(text, label) : NULL;
    return found ? g_strndup(found + strlen(label), strcspn(found + strlen(label), "\n")) : NULL;
}

/* The task may have gone by now; ftrace then remembers it, in lines of "TID VALUE". */
static char *task_fact(const struct tracefs *tracefs, int tid, const char *status_label,
                       const char *saved_file)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/status", tid);
    g_autofree char *status = tracefs_read(tracefs, path, NULL);
    g_autofree char *lines = g_strconcat("\n", status, NULL);
    if (status)
        return value_after(lines, status_label);
    g_autofree char *saved = tracefs_read(tracefs, saved_file, NULL);
    g_autofree char *saved_lines = g_strconcat("\n", saved, NULL);
    g_autofree char *label = g_strdup_printf("\n%d ", tid);
    return value_after(saved_lines, label);
}

static struct kernel_thread *thread_of(struct grapher *grapher, const struct origin *origin)
{
    void *key = GINT_TO_POINTER(origin_thread(origin));
    struct kernel_thread *thread = g_hash_table_lookup(grapher->threads, key);
    if (thread)
        return thread;
    g_autofree char *comm =
        task_fact(grapher->recording->tracefs, origin->tid, "\nName:\t", "saved_cmdlines");
    g_autofree char *pid =
        task_fact(grapher->recording->tracefs, origin->tid, "\nTgid:\t", "saved_tgids");
    thread = g_new(struct kernel_thread, 1);
    *thread = (struct kernel_thread){ARRAY_OF(struct open_call), NOT_HIDING,
                                     pid ? (int)g_ascii_strtoll(pid, NULL, 10) : origin->tid};
    g_strlcpy(thread->comm, origin->tid ? comm ?: "<...>" : "swapper", sizeof(thread->comm));
    g_hash_table_insert(grapher->threads, key, thread);
    return thread;
}

static const char *name_of(struct grapher *grapher, uint64_t address)
{
    const char *name = g_hash_table_lookup(grapher->names, KEY(address));
    if (!name) {
        const char *symbol = symbolizer_kernel_name(grapher->symbolizer, address);
        g_autofree char *shown =
            !symbol ? g_strdup_printf("%#" PRIx64, address)
                    : g_strndup(symbol, strstr(symbol, ".part.") ? strlen(symbol)
                                                                 : symbol_stem_length(symbol));
        g_hash_table_insert(grapher->names, KEY(address), (void *)(name = g_intern_string(shown)));
    }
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
    if (record->tid == grapher->own_pid ||
        (grapher->is_over |= !record->is_return && tree_is_full(grapher->tree)))
        return;
    struct origin origin = {record->time, .tid = record->tid, .cpu = record->cpu};
    struct kernel_thread *thread = thread_of(grapher, &origin);
    GArray *calls = thread->calls;
    if (record->depth > thread->hidden_from)
        return;
    origin.pid = thread->pid;
    origin.comm = thread->comm;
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

static bool follow(struct grapher *grapher, struct undo *undo, struct workload *workload,
                   GError **error)
{
    const struct kernel_recording *recording = grapher->recording;
    g_autoptr(GError) cause = NULL;
    g_autoptr(FunctionGraph) graph = function_graph_start(
        recording->tracefs, undo, grapher->options, recording->warnings, &cause);
    if (!graph)
        return error_is(cause, ERROR_NOT_FOUND)
                   ? explain_untraceable(recording->tracefs, recording->targets, cause->message,
                                         error)
                   : error_pass(error, &cause);

    tree_start(grapher->tree);
    if (!workload_release(workload, error))
        return false;
    while (workload_continues(workload, -1) && tree_pause(grapher->tree))
        function_graph_drain(graph, false, take_record, grapher);
    function_graph_drain(graph, true, take_record, grapher);
    return true;
}

bool record_graph(const struct kernel_recording *recording, struct graph_options options,
                  struct tree *tree, struct recording_result *result, GError **error)
{
    AUTO_CLOSE int claim = function_graph_supported(recording->tracefs, error)
                               ? tracers_claim(recording->tracefs, error)
                               : -1;
    g_autoptr(Undo) undo = claim >= 0 ? undo_begin(recording->tracefs, claim, error) : NULL;
    g_autoptr(Workload) workload = undo ? workload_new(recording->workload, error) : NULL;
    if (!workload)
        return false;
    g_autoptr(Symbolizer) symbolizer = symbolizer_new(recording->targets);
    g_autoptr(GHashTable) threads = g_hash_table_new_full(NULL, NULL, NULL, free_thread);
    g_autoptr(GHashTable) names = g_hash_table_new(NULL, NULL);
    struct grapher grapher = {recording,  &options, tree,  result,
                              symbolizer, threads,  names, getpid()};

    options.pid = workload->watched;
    options.buffer_bytes = recording->workload->buffer_bytes;
    /* Read now, as it would be slow, and traced, once the tracer is on. */
    symbolizer_kernel_name(symbolizer, 0);
    bool is_done = follow(&grapher, undo, workload, error);
    result->status = workload_finish(workload);
    is_done = undo_revert(undo, is_done ? error : NULL) && is_done;
    tree_finish(tree);
    return is_done;
}
