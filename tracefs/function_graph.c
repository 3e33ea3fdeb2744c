/* Sets up ftrace's function graph tracer, and reads its binary ring buffers. */
#include "tracefs/tracers.h"

#include "base/lazy.h"
#include "base/units.h"
#include "kernel/cpus.h"
#include "kernel/memory_costs.h"
#include "kernel/processes.h"
#include "kernel/sampler.h"
#include "tracefs/event_format.h"
#include "tracefs_private.h"

#include <fcntl.h>
#include <traceevent/kbuffer.h>

#define KBUFFER(function) LAZY(TRACEEVENT_SONAME, function)

enum { ALL_BUFFERS_BYTES = 256 << 20, BUFFER_BYTES = 32 << 20 };
/* The kernel creates an instance with a buffer of this size for each CPU, before it is resized. */
enum { FIRST_BUFFER_BYTES = 1408 << 10 };
enum { FLAGS_AT = 2, TID_AT = 4, IN_HARD_INTERRUPT = 0x08, IN_NMI = 0x40 };

struct cpu_reader {
    int fd;
    unsigned cpu;
    struct kbuffer *page;
    uint8_t *bytes;
    struct graph_record next; /* its time is 0 if there is none */
    uint64_t lost_reported;
    /*
     * Once the tracer has stopped, `fd` is -1, and the next two fields replace the kernel's files.
     */
    GQueue pages;
    uint64_t final_lost;
};

struct function_graph {
    const struct tracefs *tracefs;
    char *folder;                    /* the instance's directory, or "" for the top level */
    struct event_format *formats[2]; /* entry, exit */
    const struct format_field *function_fields[2], *depth_fields[2];
    const struct format_field *overrun_field; /* of an exit; or NULL */
    GArray *readers;
    size_t page_size, buffer_bytes;
    GMutex lock; /* protects each reader's `fd`, `pages` and loss counts */
};

static void clear_reader(void *data)
{
    struct cpu_reader *reader = data;
    close_descriptor(&reader->fd);
    g_queue_clear_full(&reader->pages, g_free);
    KBUFFER(kbuffer_free)(reader->page);
    g_free(reader->bytes);
}

void function_graph_free(struct function_graph *graph)
{
    if (!graph)
        return;
    g_array_unref(graph->readers);
    event_format_free(graph->formats[0]);
    event_format_free(graph->formats[1]);
    g_free(graph->folder);
    g_mutex_clear(&graph->lock);
    g_free(graph);
}

/* An instance's settings vanish with it, so only top-level settings are written to the journal. */
static bool set(struct function_graph *graph, struct undo *undo, const char *name,
                const char *value, GError **error)
{
    g_autofree char *path = g_strconcat(graph->folder, name, NULL);
    if (!tracefs_has(graph->tracefs, path))
        return true;
    return *graph->folder ? tracefs_set(graph->tracefs, path, value, error)
                          : undo_set(undo, path, value, error);
}

/* Each buffer counts twice, because function_graph_stop() copies what is left in it. */
static bool choose_buffer_size(struct function_graph *graph, const struct graph_options *options,
                               GError **error)
{
    size_t cpus = online_cpus();
    struct buffer_size size = {.chosen = options->buffer_bytes,
                               .usual = MIN(ALL_BUFFERS_BYTES / cpus, BUFFER_BYTES)};

    if (memory_budget_take(options->budget, "shadow stacks", shadow_stacks_bytes(), error) &&
        memory_budget_take(options->budget, "event buffers", cpus * FIRST_BUFFER_BYTES, error))
        graph->buffer_bytes = memory_budget_fit_buffers(options->budget, size, 2 * cpus, error);
    return graph->buffer_bytes;
}

static bool choose_folder(struct function_graph *graph, struct undo *undo,
                          struct diagnostics *diagnostics, GError **error)
{
    g_autofree char *instance = undo_make_instance(undo, NULL);
    g_autofree char *path = g_strconcat(instance ?: "instances/", "available_tracers", NULL);
    g_autofree char *tracers = tracefs_read(graph->tracefs, path, NULL);
    if (tracers && strstr(tracers, "function_graph")) {
        graph->folder = g_steal_pointer(&instance);
        return true;
    }
    graph->folder = g_strdup("");
    if (!tracefs_is(graph->tracefs, "events/enable", "0", NULL))
        return FAIL(
            error, ERROR_FAILED,
            "Someone else's tracing is running: events are enabled at the top level of tracefs, "
            "which is the only place where this kernel can run the graph tracer.");
    g_autofree char *statistics = tracefs_read(graph->tracefs, "per_cpu/cpu0/stats", NULL);
    if (statistics && !g_str_has_prefix(statistics, "entries: 0\n"))
        diagnostics_warn(
            diagnostics, WARNING_SIDE_EFFECT, NULL,
            "this kernel graphs only in the top-level trace buffer, whose old contents are lost.");
    return undo_remember(undo, "tracing_on", error);
}

/* Adds a function and its clones, such as f.isra.0. Returns false if ftrace knows none of them. */
static bool add_function(const struct tracefs *tracefs, const char *path, const char *name)
{
    g_autofree char *line = g_strconcat(name, "\n", NULL);
    g_autofree char *clones = g_strconcat(name, ".[ic][so][rn]*\n", NULL);
    bool is_plain = *name && !g_ascii_isdigit(*name) &&
                    !name[strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_.*?[]-")];
    bool is_known = is_plain && tracefs_write(tracefs, path, O_APPEND, line) == 0;
    if (is_plain && !g_str_has_suffix(name, "*"))
        is_known |= tracefs_write(tracefs, path, O_APPEND, clones) == 0;
    return is_known;
}

static bool set_functions(const struct tracefs *tracefs, struct undo *undo, const char *path,
                          const GPtrArray *names, const GPtrArray *aliases,
                          struct checkpoint checkpoint, GError **error)
{
    if (!undo_remember(undo, path, error) || !tracefs_set(tracefs, path, "", error))
        return false;
    for (unsigned i = 0; i < names->len; i++) {
        struct step step = {.phase = "Choosing functions", .done = i, .total = names->len};
        if (!checkpoint_pass(checkpoint, step, error))
            return false;
        bool is_known = add_function(tracefs, path, names->pdata[i]);
        FOR_EACH_POINTER (const char, alias, (GPtrArray *)aliases->pdata[i])
            is_known |= add_function(tracefs, path, alias);
        if (is_known)
            continue;
        g_set_error(error, CPROBE_ERROR, ERROR_NOT_FOUND, "ftrace cannot trace '%s'.",
                    (char *)names->pdata[i]);
        error_set_span(error, (struct span){.text = names->pdata[i]});
        return false;
    }
    return true;
}

static bool set_tasks(struct function_graph *graph, struct undo *undo, const GArray *pids,
                      GError **error)
{
    g_autoptr(GArray) threads = threads_of_all(pids);
    g_autoptr(GString) list = g_string_new(NULL);
    FOR_EACH (int, thread, threads)
        g_string_append_printf(list, "%d ", *thread);
    if (pids && !threads->len)
        return FAIL(error, ERROR_FAILED, "There is no process %d.", g_array_index(pids, int, 0));
    return set(graph, undo, "options/function-fork", "1", error) &&
           set(graph, undo, "set_ftrace_pid", list->str, error);
}

static bool switch_tracing(struct function_graph *graph, const char *value, GError **error)
{
    g_autofree char *path = g_strconcat(graph->folder, "tracing_on", NULL);
    return tracefs_set(graph->tracefs, path, value, error);
}

static bool configure(struct function_graph *graph, struct undo *undo,
                      const struct graph_options *options, GError **error)
{
    static const char *const cleared[] = {"set_ftrace_filter", "set_ftrace_notrace",
                                          "set_ftrace_notrace_pid"};
    const struct tracefs *tracefs = graph->tracefs;
    g_autofree char *kilobytes = g_strdup_printf("%zu", graph->buffer_bytes >> 10);
    g_autofree char *depth = g_strdup_printf("%u", options->depth);

    if (!set_functions(tracefs, undo, "set_graph_function", options->functions,
                       options->function_aliases, options->checkpoint, error) ||
        !set_functions(tracefs, undo, "set_graph_notrace", options->excluded,
                       options->excluded_aliases, options->checkpoint, error) ||
        !undo_set(undo, "max_graph_depth", depth, error) ||
        !undo_set(undo, "tracing_thresh", "0", error) || !switch_tracing(graph, "0", error))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(cleared) && !*graph->folder; i++) {
        if (!set(graph, undo, cleared[i], "", error))
            return false;
    }
    /* Without this option, the kernel hides an interrupt's start but not the work at its end. */
    if (tracefs_has(tracefs, "options/funcgraph-irqs") &&
        !undo_set(undo, "options/funcgraph-irqs", "1", error))
        return false;
    return set_tasks(graph, undo, options->pids, error) &&
           set(graph, undo, "trace_clock", "mono", error) &&
           set(graph, undo, "buffer_size_kb", kilobytes, error) &&
           set(graph, undo, "options/function-trace", "1", error) &&
           checkpoint_pass(options->checkpoint, (struct step){.phase = "Starting the tracer"},
                           error) &&
           set(graph, undo, "current_tracer", "function_graph", error);
}

static bool open_readers(struct function_graph *graph, GError **error)
{
    static const char *const events[] = {"funcgraph_entry", "funcgraph_exit"};
    for (int i = 0; i < 2; i++) {
        if (!(graph->formats[i] = event_format_read(graph->tracefs, "ftrace", events[i], error)))
            return false;
        graph->function_fields[i] = event_format_field(graph->formats[i], "func");
        graph->depth_fields[i] = event_format_field(graph->formats[i], "depth");
        if (!graph->function_fields[i] || !graph->depth_fields[i])
            return FAIL(error, ERROR_FAILED, "This kernel's %s records have an unknown format.",
                        events[i]);
    }
    graph->overrun_field = event_format_field(graph->formats[1], "overrun");
    g_autofree char *size_path = g_strconcat(graph->folder, "buffer_subbuf_size_kb", NULL);
    g_autofree char *kilobytes = tracefs_read(graph->tracefs, size_path, NULL);
    graph->page_size =
        kilobytes ? g_ascii_strtoull(kilobytes, NULL, 10) << 10 : (size_t)sysconf(_SC_PAGESIZE);
    for (unsigned cpu = 0; cpu < (unsigned)sysconf(_SC_NPROCESSORS_CONF); cpu++) {
        g_autofree char *path =
            g_strdup_printf("%sper_cpu/cpu%u/trace_pipe_raw", graph->folder, cpu);
        int fd = tracefs_open_file(graph->tracefs, path, O_RDONLY | O_NONBLOCK);
        if (fd >= 0)
            g_array_append_val(graph->readers,
                               ((struct cpu_reader){.fd = fd,
                                                    .cpu = cpu,
                                                    .page = KBUFFER(kbuffer_alloc)(
                                                        KBUFFER_LSIZE_8, KBUFFER_ENDIAN_LITTLE),
                                                    .bytes = g_malloc0(graph->page_size)}));
    }
    FOR_EACH (struct cpu_reader, reader, graph->readers)
        KBUFFER(kbuffer_load_subbuffer)(reader->page, reader->bytes);
    return true;
}

struct function_graph *function_graph_start(const struct tracefs *tracefs, struct undo *undo,
                                            const struct graph_options *options,
                                            struct diagnostics *diagnostics, GError **error)
{
    g_autoptr(FunctionGraph) graph = g_new0(struct function_graph, 1);
    graph->tracefs = tracefs;
    g_mutex_init(&graph->lock);
    graph->readers = ARRAY_OF(struct cpu_reader);
    g_array_set_clear_func(graph->readers, clear_reader);
    if (!choose_buffer_size(graph, options, error) ||
        !choose_folder(graph, undo, diagnostics, error) ||
        !configure(graph, undo, options, error) || !open_readers(graph, error) ||
        !switch_tracing(graph, "1", error))
        return NULL;
    return g_steal_pointer(&graph);
}

#define LOSS_LABELS "\noverrun: ", "\ncommit overrun: ", "\ndropped events: "

/* Adds up the figures with these labels in a CPU's stats file. The list ends with NULL. */
static uint64_t sum_statistics(const struct function_graph *graph, const struct cpu_reader *reader,
                               const char *const *labels)
{
    g_autofree char *path = g_strdup_printf("%sper_cpu/cpu%u/stats", graph->folder, reader->cpu);
    g_autofree char *statistics = tracefs_read(graph->tracefs, path, NULL);
    uint64_t total = 0;
    for (; *labels && statistics; labels++) {
        const char *line = strstr(statistics, *labels);
        total += line ? g_ascii_strtoull(line + strlen(*labels), NULL, 10) : 0;
    }
    return total;
}

static uint64_t count_losses(const struct function_graph *graph, const struct cpu_reader *reader)
{
    return sum_statistics(graph, reader, (const char *[]){LOSS_LABELS, NULL});
}

uint64_t function_graph_count_records(const struct function_graph *graph)
{
    uint64_t total = 0;
    FOR_EACH (struct cpu_reader, reader, graph->readers)
        total += sum_statistics(
            graph, reader, (const char *[]){"entries: ", "\nread events: ", LOSS_LABELS, NULL});
    return total;
}

void function_graph_stop(struct function_graph *graph)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&graph->lock);
    g_autofree uint8_t *page = g_malloc0(graph->page_size);

    switch_tracing(graph, "0", NULL);
    FOR_EACH (struct cpu_reader, reader, graph->readers) {
        while (read(reader->fd, page, graph->page_size) > 0)
            g_queue_push_tail(&reader->pages, g_memdup2(page, graph->page_size));
        reader->final_lost = count_losses(graph, reader);
        close(reader->fd);
        reader->fd = -1;
    }
}

/*
 * The page after a loss does not always have space for the count, so read it from the statistics.
 */
static uint64_t new_losses(struct function_graph *graph, struct cpu_reader *reader)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&graph->lock);
    uint64_t total = reader->fd < 0 ? reader->final_lost : count_losses(graph, reader);
    uint64_t before = reader->lost_reported;
    reader->lost_reported = MAX(total, before);
    return reader->lost_reported - before;
}

static bool read_page(struct function_graph *graph, struct cpu_reader *reader)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&graph->lock);
    if (reader->fd >= 0)
        return read(reader->fd, reader->bytes, graph->page_size) > 0;
    g_autofree uint8_t *page = g_queue_pop_head(&reader->pages);
    if (page)
        memcpy(reader->bytes, page, graph->page_size);
    return page;
}

static void read_next(struct function_graph *graph, struct cpu_reader *reader)
{
    unsigned long long time;
    while (!reader->next.time) {
        struct bytes record = {.data = KBUFFER(kbuffer_read_event)(reader->page, &time)};
        if (!record.data) {
            if (!read_page(graph, reader))
                return;
            KBUFFER(kbuffer_load_subbuffer)(reader->page, reader->bytes);
            uint64_t lost =
                KBUFFER(kbuffer_missed_events)(reader->page) ? new_losses(graph, reader) : 0;
            if (lost)
                reader->next = (struct graph_record){
                    .time = KBUFFER(kbuffer_timestamp)(reader->page), .lost = lost};
            continue;
        }
        record.size = KBUFFER(kbuffer_event_size)(reader->page);
        unsigned type = bytes_number(record, 0, 2);
        bool is_return = type == graph->formats[1]->id;
        if (is_return || type == graph->formats[0]->id)
            reader->next = (struct graph_record){
                .time = time,
                .function = bytes_number(record, graph->function_fields[is_return]->offset,
                                         sizeof(uint64_t)),
                .tid = (int)bytes_number(record, TID_AT, sizeof(int)),
                .depth =
                    (int)bytes_number(record, graph->depth_fields[is_return]->offset, sizeof(int)),
                .cpu = reader->cpu,
                .is_return = is_return,
                .follows_overrun = is_return && graph->overrun_field &&
                                   bytes_number(record, graph->overrun_field->offset, sizeof(int)),
                .in_interrupt = bytes_number(record, FLAGS_AT, 1) & (IN_HARD_INTERRUPT | IN_NMI),
            };
        KBUFFER(kbuffer_next_event)(reader->page, NULL);
    }
}

static void drain_until(struct function_graph *graph, uint64_t limit, graph_reader *deliver,
                        void *state)
{
    FOR_EACH (struct cpu_reader, reader, graph->readers)
        read_next(graph, reader);
    for (;;) {
        struct cpu_reader *oldest = NULL;
        FOR_EACH (struct cpu_reader, reader, graph->readers) {
            if (reader->next.time && reader->next.time <= limit &&
                (!oldest || reader->next.time < oldest->next.time))
                oldest = reader;
        }
        if (!oldest)
            break;
        deliver(state, &oldest->next);
        oldest->next.time = 0;
        read_next(graph, oldest);
    }
}

void function_graph_drain(struct function_graph *graph, graph_reader *deliver, void *state)
{
    uint64_t now = g_get_monotonic_time() * NANOSECONDS_PER_MICROSECOND;
    drain_until(graph, now - GRAPH_DELAY_NANOSECONDS, deliver, state);
}

void function_graph_finish(struct function_graph *graph, graph_reader *deliver, void *state)
{
    drain_until(graph, UINT64_MAX, deliver, state);
    FOR_EACH (struct cpu_reader, reader, graph->readers) {
        uint64_t lost = new_losses(graph, reader);
        if (lost)
            deliver(state, &(struct graph_record){.lost = lost});
    }
}
