/* cprobe graph */
#include "../views/tree_view.h"
#include "record/flows.h"

enum { EXCLUDE = FIRST_OWN_OPTION, INTERRUPTS, VALUES };

static const struct option_entry own_options[] = {
    {.name = "exclude",
     .id = EXCLUDE,
     .value = "FUNC",
     .help = "leave out this function or glob, and all below it; repeatable"},
    {.name = "interrupts", .id = INTERRUPTS, .help = "show interrupts too"},
    {.name = "values", .id = VALUES, .help = "show each call's arguments and result"},
    {0},
};

struct graph {
    struct recording_command run;
    struct tree_view view;
    GPtrArray *functions, *excluded;
    bool with_interrupts, with_values;
};

static bool take_option(void *state, int id, const char *value, GError **error)
{
    struct graph *graph = state;
    if (id == OPTION_WORD || id == EXCLUDE)
        g_ptr_array_add(id == EXCLUDE ? graph->excluded : graph->functions,
                        g_strstrip(g_strdup(value)));
    graph->with_interrupts |= id == INTERRUPTS;
    graph->with_values |= id == VALUES;
    return tree_view_take_option(&graph->view, id, value, error);
}

static bool record_into(void *state, const struct call_sink *sink, GError **error)
{
    struct graph *graph = state;
    struct graph_options options = {.functions = graph->functions,
                                    .excluded = graph->excluded,
                                    .depth = graph->view.options.depth,
                                    .with_interrupts = graph->with_interrupts,
                                    .with_values = graph->with_values};

    if (graph->with_values || graph->run.recording.workload.cgroup)
        return record_hooked_graph(&graph->run.recording, &options, sink, error);
    return recording_open_tracefs(&graph->run.recording, error) &&
           record_graph(&graph->run.recording, options, sink, error);
}

static bool record(void *state, GError **error)
{
    struct graph *graph = state;
    if (!graph->functions->len)
        return FAIL(error, ERROR_USAGE,
                    "Error: graph needs the name of a kernel function. See --help.");
    return tree_view_show(&graph->view, record_into, graph, error);
}

static int run(const struct command *command, int count, char **words)
{
    g_autoptr(GPtrArray) functions = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) excluded = g_ptr_array_new_with_free_func(g_free);
    struct graph graph = {.run = {.take_option = take_option, .record = record, .state = &graph},
                          .view.run = &graph.run,
                          .functions = functions,
                          .excluded = excluded};
    return recording_command_run(&graph.run, command, count, words);
}

const struct command graph_command = {
    .name = "graph",
    .usage = "cprobe graph [OPTION]... FUNC... [-- CMD]",
    .summary = "Shows the kernel's calls below each FUNC, which may be a glob, as a tree.",
    .example = "cprobe graph submit_bio_noacct --depth 10 -- dd if=/dev/vda of=/dev/null bs=512 "
               "count=5 iflag=direct",
    .tables = {own_options, tree_view_options, recording_options, task_options, target_options,
               output_options},
    .run = run,
};
