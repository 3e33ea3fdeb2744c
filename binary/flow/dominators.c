/* Computes dominators with the iterative algorithm of Cooper, Harvey and Kennedy. */
#include "binary/dominators.h"

struct vertex {
    unsigned first_out, first_in; /* lists of edges, by their indexes; or NO_EDGE */
    unsigned postorder;
    bool is_reached, is_visited;
};

struct edge {
    unsigned from, to;
    unsigned next_out, next_in;
};

enum { NO_EDGE = UINT_MAX };

struct graph {
    const struct code *code;
    struct vertex *vertices;
    struct flow_node *nodes;
    GArray *edges;
    GArray *postorder; /* instruction indexes */
};

static struct edge *edge_at(const struct graph *graph, unsigned index)
{
    return &g_array_index(graph->edges, struct edge, index);
}

static void add_edge(struct graph *graph, unsigned from, unsigned to)
{
    struct edge edge = {.from = from, .to = to, .next_out = graph->vertices[from].first_out};
    graph->vertices[from].first_out = graph->edges->len;
    graph->nodes[to].ways_in++;
    g_array_append_val(graph->edges, edge);
}

/* Adds the edges of every instruction that direct control flow reaches from `start`. */
static void reach_from(struct graph *graph, unsigned start)
{
    const struct code *code = graph->code;
    g_autoptr(GArray) pending = ARRAY_OF(unsigned);

    g_array_append_val(pending, start);
    while (pending->len) {
        unsigned index = g_array_index(pending, unsigned, pending->len - 1);
        const struct instruction *at =
            &g_array_index(code->instructions, struct instruction, index);
        bool jumps = at->flow == FLOW_BRANCH || at->flow == FLOW_JUMP;
        const struct instruction *next[] = {instruction_may_go_on(at) ? code_next(code, at) : NULL,
                                            jumps ? code_at(code, at->target) : NULL};

        g_array_set_size(pending, pending->len - 1);
        if (graph->vertices[index].is_reached)
            continue;
        graph->vertices[index].is_reached = true;
        for (size_t i = 0; i < G_N_ELEMENTS(next); i++) {
            if (!next[i])
                continue;
            unsigned successor = code_index_of(code, next[i]);
            add_edge(graph, index, successor);
            g_array_append_val(pending, successor);
        }
    }
}

static void reach_dispatched(struct graph *graph, unsigned entry, const GArray *starts)
{
    const struct instruction *all = (const void *)graph->code->instructions->data;
    unsigned dispatcher = entry, searched = 0;

    FOR_EACH (uint64_t, address, starts) {
        const struct instruction *start = code_at(graph->code, *address);
        if (!start || graph->vertices[start - all].is_reached)
            continue;
        for (; searched < start - all; searched++) {
            if (all[searched].flow == FLOW_JUMP && !all[searched].target &&
                graph->vertices[searched].is_reached)
                dispatcher = searched;
        }
        add_edge(graph, dispatcher, start - all);
        graph->nodes[start - all].is_dispatched = true;
        reach_from(graph, start - all);
    }
}

/* This consumes the lists of outgoing edges. */
static void number_in_postorder(struct graph *graph, unsigned entry)
{
    g_autoptr(GArray) path = ARRAY_OF(unsigned);

    graph->vertices[entry].is_visited = true;
    g_array_append_val(path, entry);
    while (path->len) {
        unsigned index = g_array_index(path, unsigned, path->len - 1);
        struct vertex *vertex = &graph->vertices[index];
        if (vertex->first_out == NO_EDGE) {
            vertex->postorder = graph->postorder->len;
            g_array_append_val(graph->postorder, index);
            g_array_set_size(path, path->len - 1);
            continue;
        }
        const struct edge *edge = edge_at(graph, vertex->first_out);
        vertex->first_out = edge->next_out;
        if (!graph->vertices[edge->to].is_visited)
            g_array_append_val(path, edge->to);
        graph->vertices[edge->to].is_visited = true;
    }
}

static int compare_sources(const void *a, const void *b, void *data)
{
    const struct vertex *vertices = data;
    return COMPARE(vertices[((const struct edge *)a)->from].postorder,
                   vertices[((const struct edge *)b)->from].postorder);
}

/*
 * The edges are sorted with the deepest source first, so that a join of many paths climbs the tree
 * only once.
 */
static void link_incoming_edges(struct graph *graph)
{
    g_array_sort_with_data(graph->edges, compare_sources, graph->vertices);
    for (unsigned i = graph->edges->len; i-- > 0;) {
        struct edge *edge = edge_at(graph, i);
        struct vertex *to = &graph->vertices[edge->to];
        edge->next_in = to->first_in;
        to->first_in = i;
        graph->nodes[edge->to].heads_loop |= graph->vertices[edge->from].postorder <= to->postorder;
    }
}

static unsigned common_dominator(const struct graph *graph, unsigned a, unsigned b)
{
    while (a != b) {
        if (graph->vertices[a].postorder < graph->vertices[b].postorder)
            a = graph->nodes[a].dominator;
        else
            b = graph->nodes[b].dominator;
    }
    return a;
}

/* One pass in reverse postorder, without the entry. Returns whether it changed anything. */
static bool refine(const struct graph *graph)
{
    bool has_changed = false;

    for (unsigned i = graph->postorder->len - 1; i-- > 0;) {
        unsigned index = g_array_index(graph->postorder, unsigned, i), found = NO_INSTRUCTION;
        for (unsigned in = graph->vertices[index].first_in; in != NO_EDGE;
             in = edge_at(graph, in)->next_in) {
            unsigned from = edge_at(graph, in)->from;
            if (graph->nodes[from].dominator != NO_INSTRUCTION)
                found = found == NO_INSTRUCTION ? from : common_dominator(graph, from, found);
        }
        has_changed |= graph->nodes[index].dominator != found;
        graph->nodes[index].dominator = found;
    }
    return has_changed;
}

struct flow_node *code_dominators(const struct code *code, uint64_t entry, const GArray *starts)
{
    unsigned count = code->instructions->len;
    const struct instruction *first = code_at(code, entry);
    unsigned root = first ? code_index_of(code, first) : 0;
    g_autofree struct vertex *vertices = g_new(struct vertex, count);
    g_autoptr(GArray) edges = ARRAY_OF(struct edge);
    g_autoptr(GArray) postorder = ARRAY_OF(unsigned);
    struct graph graph = {.code = code,
                          .vertices = vertices,
                          .nodes = g_new(struct flow_node, count),
                          .edges = edges,
                          .postorder = postorder};

    for (unsigned i = 0; i < count; i++) {
        vertices[i] = (struct vertex){.first_out = NO_EDGE, .first_in = NO_EDGE};
        graph.nodes[i] = (struct flow_node){.dominator = NO_INSTRUCTION};
    }
    graph.nodes[root] = (struct flow_node){.dominator = root, .ways_in = 1};
    reach_from(&graph, root);
    reach_dispatched(&graph, root, starts);
    number_in_postorder(&graph, root);
    link_incoming_edges(&graph);
    while (refine(&graph))
        continue;
    graph.nodes[root].dominator = NO_INSTRUCTION;
    return graph.nodes;
}
