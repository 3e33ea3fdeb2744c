#include "resolve/inside_plan.h"

#include "../target/workload_files.h"
#include "binary/symbols.h"
#include "call_edges.h"
#include "edge_values.h"
#include "late_entries.h"
#include "resolve/inquiry.h"

static const char *follower_of(const struct inside_request *request)
{
    return request->values ? "slow" : "--inside";
}

static struct spec *parse_function(const char *follower, const char *text, GError **error)
{
    g_autoptr(Spec) spec = spec_parse(text, error);

    if (spec && (spec->point.kind != POINT_FUNCTION || spec->point.detail != ON_ENTRY ||
                 spec->arguments->len || spec->event))
        return FAIL_NULL(error, ERROR_USAGE,
                         "Error: %s takes a function's name or a glob, not '%s'.", follower, text);
    return g_steal_pointer(&spec);
}

static bool exports(struct targets *targets, struct target_request request, const char *name)
{
    const struct target *target = targets_get(targets, request, NULL);
    g_autoptr(GArray) exported =
        target ? exported_functions_named(target->image->binary, name) : NULL;
    return exported && exported->len;
}

static void add_files(GArray *places, struct targets *targets, const GPtrArray *files,
                      const char *name)
{
    FOR_EACH_POINTER (const struct workload_file, file, files) {
        struct target_request request = {.kind = BINARY_PROGRAM, .name = file->path};
        if (file->is_program || exports(targets, request, name))
            g_array_append_val(places, request);
    }
}

/*
 * Returns the struct target_requests to try, in order. The workload precedes the kernel, which has
 * many static functions with everyday names. The search of the kernel ends with all libraries.
 */
static GArray *places_to_search(struct targets *targets, const struct inside_function *function,
                                const char *name)
{
    GArray *places = ARRAY_OF(struct target_request);
    struct target_request kernel = {.kind = BINARY_KERNEL};

    if (function->target.name)
        g_array_append_val(places, function->target);
    add_files(places, targets, workload_files(targets), name);
    add_files(places, targets, files_of_launched_programs(targets), name);
    return g_array_append_val(places, kernel);
}

static struct plan *plan_entries(const struct inside_request *request,
                                 const struct inside_function *function, const struct spec *spec,
                                 GError **error)
{
    g_autoptr(GArray) places = places_to_search(request->targets, function, spec->point.name);
    unsigned earlier = request->diagnostics->list->len;
    g_autoptr(GError) absence = NULL;

    FOR_EACH (struct target_request, place, places) {
        g_autoptr(GError) cause = NULL;
        struct plan_request wanted = {.target = *place,
                                      .spec = spec,
                                      .capabilities = request->capabilities,
                                      .diagnostics = request->diagnostics};
        struct plan *plan = plan_new(request->targets, &wanted, &cause);
        if (plan)
            return plan;
        if (!error_is(cause, ERROR_NOT_FOUND) && !error_is(cause, ERROR_NO_DEBUG_INFO)) {
            error_pass(error, &cause);
            return NULL;
        }
        diagnostics_truncate(request->diagnostics, earlier);
        if (absence && function->target.name)
            continue;
        g_clear_error(&absence);
        absence = g_steal_pointer(&cause);
    }
    if (places->len == 1)
        error_extend_hint(&absence,
                          "Only the kernel and its modules were searched. For a program's "
                          "function, put -x FILE before its name, or give -p PID.");
    error_pass(error, &absence);
    return NULL;
}

/* Appends the struct sites at which the function's copies begin. The request's arena owns them. */
static bool find_entries(const struct inside_request *request,
                         const struct inside_function *function, GPtrArray *entries, GError **error)
{
    struct spec *spec = parse_function(follower_of(request), function->text, error);
    if (!spec)
        return false;
    ADOPT(request->arena, spec, spec_free);

    struct plan *plan = plan_entries(request, function, spec, error);
    if (!plan) {
        g_prefix_error(error, "%s", request->values ? "" : "--inside: ");
        return false;
    }
    ADOPT(request->arena, plan, plan_free);
    FOR_EACH (struct site, site, plan->sites) {
        if (request->values)
            entry_reach_parameters(site, spec);
        g_ptr_array_add(entries, site);
    }
    return true;
}

static int compare_edges(const void *a, const void *b)
{
    const struct call_edge *first = a, *second = b;
    return COMPARE((uintptr_t)first->site.target, (uintptr_t)second->site.target)
               ?: COMPARE(first->site.address, second->site.address)
               ?: COMPARE((unsigned)first->kind, (unsigned)second->kind)
               ?: COMPARE(first->copy, second->copy);
}

/* Functions share exits through tail calls, and inlined copies share those of their caller. */
static void merge_equal_edges(GArray *edges)
{
    g_array_sort(edges, compare_edges);
    for (unsigned i = edges->len - 1; i > 0; i--) {
        struct call_edge *edge = &g_array_index(edges, struct call_edge, i);
        if (compare_edges(edge - 1, edge) != 0)
            continue;
        edge[-1].is_own |= edge->is_own;
        g_array_remove_index_fast(edges, i);
    }
}

const struct inside_plan *inside_plan_new(const struct inside_request *request, GError **error)
{
    struct inside_plan *plan = arena_allocate(request->arena, sizeof(*plan));
    g_autoptr(GPtrArray) entries = g_ptr_array_new();
    g_autoptr(GString) names = g_string_new(NULL);

    FOR_EACH (const struct inside_function, function, request->functions) {
        if (!find_entries(request, function, entries, error))
            return NULL;
        g_string_append_printf(names, "%s%s", names->len ? " or " : "", function->text);
    }
    plan->names = arena_keep_string(request->arena, names->str);
    plan->follower = follower_of(request);
    plan->edges = ADOPT(request->arena, ARRAY_OF(struct call_edge), g_array_unref);
    g_array_set_clear_func(plan->edges, site_clear);
    if (!call_edges_add(plan, entries, request->diagnostics, error))
        return NULL;
    merge_equal_edges(plan->edges);
    if (!request->values)
        return plan;
    if (!edges_add_values(plan, request, error))
        return NULL;
    entries_move_past_allocation(plan);
    return plan;
}
