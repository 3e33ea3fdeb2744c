#include "resolve/call_plan.h"

#include "../capture/arguments.h"
#include "../names/tree_names.h"
#include "../points/exit_search.h"
#include "../points/moves.h"
#include "../points/points.h"
#include "binary/code.h"
#include "binary/go_code.h"
#include "binary/jumps.h"
#include "binary/reachability.h"
#include "binary/symbols.h"
#include "dwarf/frames.h"
#include "resolve/call_conditions.h"
#include "resolve/refusals.h"
#include "resolve/tree_captures.h"

enum { MOST_FRAGMENTS = 16, MOST_NAMES_LISTED = 8 };

struct planner {
    const struct call_plan_request *request;
    GPtrArray *functions;
    GPtrArray *targets;    /* those of the request, and then any others that --inside needs */
    GPtrArray *entry_sets; /* for each target, its struct traced_functions by entry address */
    bool is_adding_roots;
    GHashTable *inlined; /* the names of functions that have inlined copies */
};

static void free_function(void *data)
{
    struct traced_function *function = data;
    g_array_unref(function->start.captures);
    g_clear_pointer(&function->condition_parts, g_array_unref);
    g_array_unref(function->exits);
    g_ptr_array_unref(function->tail_callees);
    g_free(function);
}

/* Returns NULL if the function cannot be probed. */
static struct traced_function *add_function(struct planner *planner, const struct spec *spec,
                                            struct site start)
{
    g_autoptr(GArray) captures = start.captures = ARRAY_OF(struct capture);
    g_autoptr(GError) refusal = NULL;
    struct probe_addresses addresses;

    site_reach_variables(&start, &(struct plan_request){.spec = spec});
    if (!planner->request->only_times)
        site_add_parameters(&start, planner->request->capabilities);
    if (!site_find_addresses(&start, &addresses, &refusal)) {
        diagnostics_add(planner->request->diagnostics, diagnostic_of_skip(refusal));
        return NULL;
    }
    /* Only a jump label needs two addresses, and only the kernel has jump labels. */
    start.address = addresses.each[0];
    start.captures = g_steal_pointer(&captures);

    struct traced_function *function = g_new(struct traced_function, 1);
    *function = (struct traced_function){
        .name = name_in_tree(&start, &spec->point),
        .start = start,
        .exits = ARRAY_OF(struct function_exit),
        .tail_callees = g_ptr_array_new(),
    };
    start.exit = EXIT_RETURN;
    function->has_result =
        !planner->request->only_times &&
        capture_result(&start, planner->request->capabilities, &function->result);
    g_ptr_array_add(planner->functions, function);
    return function;
}

static bool add_matches(struct planner *planner, const struct target *target, const char *pattern,
                        GHashTable *entries, GError **error)
{
    struct image *image = target->image;
    g_autoptr(Spec) spec = spec_parse(pattern ?: "*", error);
    if (!spec)
        return false;
    if (spec->point.kind != POINT_FUNCTION || spec->point.detail != ON_ENTRY ||
        spec->arguments->len)
        return FAIL(error, ERROR_USAGE, "Semantic error: '%s' is not a function's name or a glob.",
                    pattern);
    struct point_options options = {.diagnostics = planner->request->diagnostics,
                                    .no_inlines = true,
                                    .left_out = planner->inlined,
                                    .own_code_only = !pattern};
    g_autoptr(GArray) sites = point_find_sites(target, spec, &options, error);
    if (!sites)
        return false;
    /* In a static program, only the functions with debug information count as its own. */
    bool needs_dwarf = !pattern && !binary_has_go_code(image->binary) &&
                       !binary_section_named(image->binary, ".dynsym") &&
                       debug_info_load(image->info, NULL);
    FOR_EACH (struct site, site, sites) {
        if (!site->entry || frame_denies_call(image->info, site->place.address) ||
            (needs_dwarf && !site->place.instance))
            continue;
        if (!g_hash_table_contains(entries, KEY(site->entry)))
            g_hash_table_insert(entries, KEY(site->entry), add_function(planner, spec, *site));
        struct traced_function *function = g_hash_table_lookup(entries, KEY(site->entry));
        if (function)
            function->is_root |= planner->is_adding_roots;
    }
    return true;
}

static void add_exit(struct traced_function *function, struct function_exit exit)
{
    FOR_EACH (struct function_exit, known, function->exits) {
        if (known->address == exit.address)
            return;
    }
    if (address_takes_probe(function->start.target, exit.address))
        g_array_append_val(function->exits, exit);
}

static void note_jump_out(struct traced_function *function, const struct instruction *jump,
                          GHashTable *entries, GArray *bodies)
{
    const struct symbol *symbol = symbol_at(function->start.target->image->binary, jump->target);
    struct traced_function *callee = g_hash_table_lookup(entries, KEY(jump->target));

    if (callee) {
        g_ptr_array_add(function->tail_callees, callee);
    } else if (symbol && symbol_is_fragment(symbol)) {
        bool is_known = false;
        FOR_EACH (uint64_t, body, bodies)
            is_known |= *body == symbol->address;
        if (!is_known)
            g_array_append_val(bodies, symbol->address);
    } else if (jump->flow == FLOW_JUMP) {
        add_exit(function, (struct function_exit){.address = jump->address, .is_tail_call = true});
    } else if (!frame_denies_call(function->start.target->image->info, jump->address)) {
        /* A probe on a conditional jump cannot show that it was taken, so its target is probed. */
        add_exit(function, (struct function_exit){.address = jump->target, .is_tail_call = true});
    }
}

/* Also searches the fragments that the function jumps to, since the call may end in one. */
static void find_exits(struct traced_function *function, GHashTable *entries)
{
    struct image *image = function->start.target->image;
    g_autoptr(GArray) bodies = g_array_append_val(ARRAY_OF(uint64_t), function->start.entry);

    for (unsigned i = 0; i < MIN(bodies->len, MOST_FRAGMENTS); i++) {
        g_autoptr(Code) code = code_around(image->binary, g_array_index(bodies, uint64_t, i), NULL);
        if (!code || (i && code_at(code, function->start.entry)))
            continue;
        /* A fragment is compiler output and may be entered anywhere, so all of its code counts. */
        g_autofree bool *is_reached =
            i ? NULL : code_reachable_from(image->binary, code, function->start.entry);
        function->jumps_indirectly |= code->has_indirect_jump;
        FOR_EACH (struct instruction, at, code->instructions) {
            if (!i && (!is_reached || !is_reached[code_index_of(code, at)]))
                continue;
            bool jumps = (at->flow == FLOW_JUMP || at->flow == FLOW_BRANCH) && at->target;
            /* A Go function restarts after its stack has grown, but that happens before the
             * probe. */
            function->loops_to_start |= jumps && !binary_has_go_code(image->binary) &&
                                        at->target >= function->start.entry &&
                                        at->target <= function->start.address;
            if (at->flow == FLOW_RETURN ||
                (at->flow == FLOW_JUMP && !at->target && jump_got_slot(image->binary, code, at)))
                add_exit(function, (struct function_exit){.address = at->address,
                                                          .is_tail_call = at->flow == FLOW_JUMP});
            else if (jumps && !code_at(code, at->target))
                note_jump_out(function, at, entries, bodies);
        }
    }
}

/* Replaces the function's tail calls into untraced code by the exits of that code. */
static void follow_tail_calls(struct traced_function *function)
{
    const struct target *home = function->start.target;
    g_autoptr(GArray) found = call_exits_find(home, function->start.entry, NULL);
    g_autoptr(GHashTable) returns = g_hash_table_new(NULL, NULL);
    unsigned count = function->exits->len;

    for (unsigned i = count; found && i-- > 0;) {
        const struct function_exit *exit = &g_array_index(function->exits, struct function_exit, i);
        if (exit->is_tail_call)
            g_array_remove_index(function->exits, i);
        else
            g_hash_table_add(returns, KEY(exit->address));
    }
    if (function->exits->len == count)
        return;
    function->jumps_indirectly = true;
    FOR_EACH (struct call_exit, exit, found) {
        struct function_exit followed = {.address = exit->address,
                                         .is_tail_call = exit->kind == EXIT_TAIL_CALL,
                                         .followed_into = exit->target};
        if (exit->target != home || !g_hash_table_contains(returns, KEY(exit->address)))
            g_array_append_val(function->exits, followed);
    }
}

/*
 * The duration and result of a call of --inside are those of its whole chain of tail calls. That
 * costs nothing more, as --inside probes the same exits.
 */
static void follow_tail_calls_of_roots(const GPtrArray *functions)
{
    g_autoptr(GPtrArray) pending = g_ptr_array_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);

    FOR_EACH_POINTER (struct traced_function, function, functions) {
        if (function->is_root)
            g_ptr_array_add(pending, function);
    }
    while (pending->len) {
        struct traced_function *function = g_ptr_array_steal_index(pending, pending->len - 1);
        if (!g_hash_table_add(seen, function))
            continue;
        follow_tail_calls(function);
        g_ptr_array_extend(pending, function->tail_callees, NULL, NULL);
    }
}

static void warn_of_inlining(const struct planner *planner)
{
    unsigned count;
    g_autofree const char **names =
        (const char **)g_hash_table_get_keys_as_array(planner->inlined, &count);
    if (!count)
        return;
    g_autoptr(GString) text = g_string_new("inlined copies hide some or all calls of");
    qsort(names, count, sizeof(*names), compare_strings);
    for (unsigned i = 0; i < MIN(count, MOST_NAMES_LISTED); i++)
        g_string_append_printf(text, "%s %s", i ? "," : "", names[i]);
    if (count > MOST_NAMES_LISTED)
        g_string_append_printf(text, " and %u more", count - MOST_NAMES_LISTED);
    g_string_append_c(text, '.');
    diagnostics_add(planner->request->diagnostics,
                    (struct diagnostic){.severity = SEVERITY_NOTE,
                                        .code = WARNING_MISSED_HITS,
                                        .message = text->str,
                                        .hint = "'cprobe trace' shows those too."});
}

/* A pattern must match in at least one of the targets. */
static bool add_pattern(struct planner *planner, const char *pattern, GError **error)
{
    const GPtrArray *targets = planner->targets, *entry_sets = planner->entry_sets;
    g_autoptr(GError) first = NULL;
    bool has_matched = false;
    for (unsigned i = 0; i < targets->len; i++) {
        g_autoptr(GError) cause = NULL;
        has_matched |=
            add_matches(planner, targets->pdata[i], pattern, entry_sets->pdata[i], &cause);
        if (cause && !error_is(cause, ERROR_NOT_FOUND))
            return error_pass(error, &cause);
        first = first ?: g_steal_pointer(&cause);
    }
    if (!has_matched && !pattern)
        return FAIL(error, ERROR_FAILED,
                    "%s has no function symbols to trace: it is stripped. Install its debug "
                    "package, or add a library with -x.",
                    ((struct target *)targets->pdata[0])->path);
    return has_matched || error_pass(error, &first);
}

/* Returns the target's index. The same file may have been opened under two names. */
static unsigned add_target(struct planner *planner, const struct target *target)
{
    for (unsigned i = 0; i < planner->targets->len; i++) {
        const struct target *known = planner->targets->pdata[i];
        if (strcmp(known->path, target->path) == 0)
            return i;
    }
    g_ptr_array_add(planner->targets, (void *)target);
    g_ptr_array_add(planner->entry_sets, g_hash_table_new(NULL, NULL));
    return planner->targets->len - 1;
}

/* A function with only inlined copies has no calls to trace, and warn_of_inlining() reports it. */
static void add_roots(struct planner *planner)
{
    const struct call_plan_request *request = planner->request;
    g_autoptr(GHashTable) searched = g_hash_table_new(NULL, NULL);

    planner->is_adding_roots = true;
    FOR_EACH (const struct call_edge, edge, request->inside->edges) {
        if (edge->kind != EDGE_ENTRY || edge->owner == CALL_IN_KERNEL ||
            !g_hash_table_add(searched, (void *)edge->site.target))
            continue;
        unsigned index = add_target(planner, edge->site.target);
        FOR_EACH (const struct inside_function, function, request->inside_functions)
            add_matches(planner, planner->targets->pdata[index], function->text,
                        planner->entry_sets->pdata[index], NULL);
    }
}

/* The condition chooses among the calls of the roots, if there are any, so it must fit one. */
static bool plan_condition(const struct planner *planner, GError **error)
{
    const struct call_plan_request *request = planner->request;
    g_auto(CallCondition) roots = {.condition = request->condition};
    g_auto(CallCondition) others = {.condition = request->condition};

    if (!request->condition || !condition_needs_call_values(request->condition->syntax))
        return true;
    FOR_EACH_POINTER (struct traced_function, function, planner->functions)
        function->condition_parts = call_condition_parts(function->is_root ? &roots : &others,
                                                         &function->start, request->capabilities);
    if (!call_condition_check(roots.functions_tried ? &roots : &others, error))
        return false;
    if (roots.trouble)
        diagnostics_warn(request->diagnostics, WARNING_MISSED_HITS, roots.trouble->message,
                         "--where does not apply to every function of --inside. Where it does "
                         "not, the callees are tested instead.");
    return true;
}

GPtrArray *call_plan_new(const struct call_plan_request *request, GError **error)
{
    const GPtrArray *patterns = request->patterns;
    g_autoptr(GPtrArray) targets = g_ptr_array_new();
    g_autoptr(GPtrArray) functions = g_ptr_array_new_with_free_func(free_function);
    g_autoptr(GPtrArray) entry_sets =
        g_ptr_array_new_with_free_func((GDestroyNotify)g_hash_table_unref);
    g_autoptr(GHashTable) inlined = g_hash_table_new(g_str_hash, g_str_equal);
    struct planner planner = {.request = request,
                              .functions = functions,
                              .targets = targets,
                              .entry_sets = entry_sets,
                              .inlined = inlined};

    FOR_EACH_POINTER (struct target, target, request->targets) {
        if (!binary_has_code(target->image->binary))
            return FAIL_NULL(error, ERROR_FAILED, "%s is a debug file, and holds no code to probe.",
                             target->path);
        add_target(&planner, target);
    }
    for (unsigned i = 0; i < MAX(patterns->len, 1); i++) {
        if (!add_pattern(&planner, patterns->len ? patterns->pdata[i] : NULL, error))
            return NULL;
    }
    if (request->inside)
        add_roots(&planner);
    if (!functions->len)
        return FAIL_NULL(error, ERROR_FAILED, "None of the functions that match can be probed.");
    if (!plan_condition(&planner, error))
        return NULL;
    FOR_EACH_POINTER (struct traced_function, function, functions) {
        unsigned index = 0;
        g_ptr_array_find(targets, function->start.target, &index);
        find_exits(function, entry_sets->pdata[index]);
        if (!code_was_readable(function->start.target->image->binary, error))
            return NULL;
    }
    follow_tail_calls_of_roots(functions);
    warn_of_inlining(&planner);
    return g_steal_pointer(&functions);
}
