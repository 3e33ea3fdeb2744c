/* cprobe graph */
#include "record/calls.h"
#include "tree_view.h"

enum { EXCLUDE = FIRST_OWN_OPTION, INTERRUPTS };

static const struct option_entry own_options[] = {
    {"exclude", EXCLUDE, "FUNC", "leave out this function or glob, and all below it; repeatable"},
    {"interrupts", INTERRUPTS, NULL, "show interrupts too"},
    {0},
};

struct graph {
    struct recording recording;
    struct tree_view view;
    GPtrArray *functions, *excluded;
    bool with_interrupts;
};

static bool take_option(void *state, int id, const char *value, GError **error)
{
    struct graph *graph = state;
    if (id == OPTION_WORD || id == EXCLUDE)
        g_ptr_array_add(id == EXCLUDE ? graph->excluded : graph->functions,
                        g_strstrip(g_strdup(value)));
    graph->with_interrupts |= id == INTERRUPTS;
    return tree_view_take_option(&graph->view, id, value, error);
}

static bool grow(void *state, struct tree *tree, GError **error)
{
    struct graph *graph = state;
    struct recording *recording = &graph->recording;
    struct kernel_recording kernel = {recording->tracefs, recording->targets, &recording->workload,
                                      recording->warnings};
    struct graph_options options = {graph->functions, graph->excluded, graph->view.options.depth,
                                    graph->with_interrupts};
    return record_graph(&kernel, options, tree, &recording->result, error);
}

static bool record(void *state, GError **error)
{
    struct graph *graph = state;
    if (!graph->functions->len)
        return FAIL(error, ERROR_USAGE,
                    "Error: graph needs the name of a kernel function. See --help.");
    return tree_view_show(&graph->view, grow, graph, error);
}

static int run(const struct command *command, int count, char **words)
{
    g_autoptr(GPtrArray) functions = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) excluded = g_ptr_array_new_with_free_func(g_free);
    struct graph graph = {
        .view.recording = &graph.recording, .functions = functions, .excluded = excluded};
    return recording_run(command, count, words, &graph.recording, take_option, record, &graph);
}

const struct command graph_command = {
    .name = "graph",
    .usage = "cprobe graph [OPTION]... FUNC... [-- CMD]",
    .summary = "Shows the kernel's calls below each FUNC, which may be a glob, as a tree.",
    .example = "cprobe graph submit_bio_noacct --depth 10 -- dd if=/dev/vda of=/dev/null bs=512 "
               "count=5 iflag=direct",
    .tables = {own_options, tree_view_options, recording_options, target_options, output_options},
    .run = run,
};
