/* cprobe graph */
#include "call_choice.h"
#include "record/flows.h"
#include "resolve/call_conditions.h"

enum { EXCLUDE = FIRST_OPTION_AFTER_WHERE, INTERRUPTS, VALUES };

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
    GPtrArray *functions, *excluded;
    struct call_choice *choice;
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
    return call_choice_take_option(graph->choice, id, value, error);
}

static bool record_calls_in_kernel(struct graph *graph, GError **error)
{
    const struct condition *condition = graph->choice->condition;
    bool tests_values = condition && condition_needs_call_values(condition->syntax);
    struct recording *recording = &graph->run.recording;
    struct graph_options options = {.functions = graph->functions,
                                    .excluded = graph->excluded,
                                    .depth = graph->run.view.options.depth,
                                    .with_interrupts = graph->with_interrupts,
                                    .with_values = graph->with_values || tests_values};

    recording->wants_probe_costs = true;
    if (options.with_values || recording->workload.cgroup || recording->inside_functions)
        return record_hooked_graph(recording, &options, tests_values ? condition : NULL, error);
    return recording_open_tracefs(recording, error) && record_graph(recording, options, error);
}

static bool record(void *state, GError **error)
{
    struct graph *graph = state;

    if (!graph->functions->len)
        return FAIL(error, ERROR_USAGE,
                    "Error: graph needs the name of a kernel function. See --help.");
    if (!call_choice_begin(graph->choice, &graph->run, error) ||
        !record_calls_in_kernel(graph, error))
        return false;
    call_choice_finish(graph->choice, &graph->run);
    return true;
}

static int run(const struct command *command, int count, char **words)
{
    g_autoptr(GPtrArray) functions = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) excluded = g_ptr_array_new_with_free_func(g_free);
    g_auto(CallChoice) choice = {0};
    struct graph graph = {.run = {.kind = COMMAND_GRAPH,
                                  .take_option = take_option,
                                  .record = record,
                                  .state = &graph},
                          .functions = functions,
                          .excluded = excluded,
                          .choice = &choice};
    return recording_command_run(&graph.run, command, count, words);
}

const struct command graph_command = {
    .name = "graph",
    .usage = "cprobe graph [OPTION]... FUNC... [-- CMD]",
    .summary = "Shows the kernel's calls below each FUNC, which may be a glob, as a tree.",
    .example = "cprobe graph submit_bio_noacct --depth 10 -- dd if=/dev/vda of=/dev/null bs=512 "
               "count=5 iflag=direct",
    .tables = {call_where_options, own_options, tree_options, summary_options, recording_options,
               task_options, target_options, output_options},
    .run = run,
};
