#include "line_calls.h"

#include "../capture/arguments.h"
#include "../names/tree_names.h"
#include "../points/entry_links.h"
#include "../points/exit_sites.h"
#include "../points/moves.h"
#include "dwarf/frames.h"
#include "resolve/call_conditions.h"
#include "resolve/tree_captures.h"
#include "value/moments.h"

static bool needs_return_values(const struct syntax *syntax)
{
    return syntax &&
           (syntax_is(syntax, SYNTAX_NAME, "$retval") ||
            syntax_is(syntax, SYNTAX_NAME, "$duration") ||
            syntax_is(syntax, SYNTAX_CALL, "at_return") ||
            syntax_is(syntax, SYNTAX_CALL, "at_entry") || needs_return_values(syntax->parts[0]) ||
            needs_return_values(syntax->parts[1]) || needs_return_values(syntax->parts[2]));
}

enum verdict_time verdict_time_of(const struct condition *condition)
{
    if (!condition)
        return VERDICT_NEVER;
    return needs_return_values(condition->syntax) ? VERDICT_AT_RETURN : VERDICT_AT_CALL;
}

static bool fail_unreadable_condition(const GError *cause, GError **error)
{
    return FAIL_WITH_HINT(error, cause->code, error_hint(cause), "--where %s.", cause->message);
}

static bool evaluate_verdict(const struct line_planner *planner, const struct site *site,
                             const struct expr **verdict, GError **error)
{
    const struct plan_request *request = &planner->request->plan;
    const struct condition *condition = request->options.condition;
    struct evaluation evaluation = evaluation_at_site(site, request->diagnostics);
    struct arena *trees = evaluation.origin.trees;
    g_autoptr(GError) cause = NULL;
    const char *why = NULL;

    evaluation.source = condition->text;
    const struct expr *test = evaluate_test(&evaluation, condition->syntax, &why, &cause);
    if (error_is(cause, ERROR_NO_VARIABLE)) {
        g_autoptr(GArray) no_fields = ARRAY_OF(struct field);
        g_propagate_error(error, error_of_unknown_name(site, no_fields, cause, "--where"));
        return false;
    }
    if (cause)
        return error_pass(error, &cause);
    if (why) {
        diagnostics_warn(
            request->diagnostics, WARNING_MISSED_HITS, NULL,
            "--where needs a value that %s in a copy of %s, whose calls never meet it.", why,
            site->function);
        return true;
    }
    struct capture capture = capture_of_address("--where", expr_settle(trees, test));
    *verdict = capture.expr;
    return request->capabilities->can_capture(request->capabilities, site, &capture, &cause) ||
           fail_unreadable_condition(cause, error);
}

static bool is_resume(const struct line_planner *planner, const struct site *site)
{
    return g_ptr_array_find(planner->region->resumed, site->place.instance, NULL);
}

static bool is_parameter_of_call(const struct line_planner *planner, const char *name)
{
    struct variable variable;

    FOR_EACH (struct site, start, planner->starts) {
        if (start->place.instance && outermost_copy(planner->region, start->place.instance) &&
            variable_find(&start->place, name, &variable) && variable.kind == VARIABLE_PARAMETER)
            return true;
    }
    return false;
}

/* Returns whether the names in --where mean the same in a resume as in the call. A coroutine keeps
 * its parameters in its frame, where a resume sees them as locals. That frame may be gone by the
 * end of the resume, and the resume's result is not the call's. */
static bool names_mean_the_same(const struct line_planner *planner, const struct site *resume)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    struct variable variable;

    syntax_list_names(planner->request->plan.options.condition->syntax, names);
    FOR_EACH_POINTER (const char, name, names) {
        bool is_in_frame = variable_find(&resume->place, name, &variable) &&
                           (variable.kind == VARIABLE_LOCAL || variable.kind == VARIABLE_PARAMETER);
        if (is_in_frame != is_parameter_of_call(planner, name) ||
            (is_in_frame && resume->is_return) || strcmp(name, "$retval") == 0 ||
            g_str_has_prefix(name, "$arg") || *name == '%')
            return false;
    }
    return true;
}

/* Sets `verdict` to the tree of --where if that is evaluated at `now`, and otherwise to NULL. */
static bool find_verdict(const struct line_planner *planner, const struct site *site,
                         enum verdict_time now, const struct expr **verdict, GError **error)
{
    const struct plan_request *request = &planner->request->plan;

    *verdict = NULL;
    if (planner->plan->verdict_time != now)
        return true;
    if (!is_resume(planner, site))
        return condition_check_no_locals(site, request->options.condition, error) &&
               evaluate_verdict(planner, site, verdict, error);
    if (names_mean_the_same(planner, site) && evaluate_verdict(planner, site, verdict, NULL))
        return true;
    *verdict = NULL;
    diagnostics_warn(request->diagnostics, WARNING_MISSED_HITS, "Without --where, all are shown.",
                     "--where cannot be evaluated where %s is resumed, so those resumes and "
                     "their lines are left out.",
                     site->function);
    return true;
}

static void keep_return(struct line_planner *planner, struct line_probe probe)
{
    struct image *image = planner->target->image;
    const struct capture *verdict = &g_array_index(probe.site.captures, struct capture, 1);
    const struct expr *test = verdict->expr;
    bool is_withheld = verdict->is_withheld;
    const struct expr *frame =
        site_has_return_probe(&probe.site)
            ? expr_register(image->trees, binary_arch(image->binary)->stack_pointer)
            : frame_address_at_entry(image->info);

    probe.site.captures = g_array_set_size(g_array_copy(probe.site.captures), 1);
    planner_keep_probe(planner, probe, test, frame);
    g_array_index(probe.site.captures, struct capture, 1 + TAIL_VERDICT).is_withheld = is_withheld;
}

static bool add_exits(struct line_planner *planner, struct line_probe probe, GError **error)
{
    const struct plan_request *plan = &planner->request->plan;
    struct site model = probe.site;
    g_autoptr(GPtrArray) unfollowed = g_ptr_array_new();
    struct exit_request request = {
        .model = &model, .capabilities = plan->capabilities, .unfollowed = unfollowed};
    g_autoptr(GArray) exits = exit_sites_new(&request, error);

    if (!exits)
        return false;
    FOR_EACH (struct site, exit, exits) {
        probe.site = *exit;
        keep_return(planner, probe);
    }
    if (planner->plan->verdict_time == VERDICT_AT_RETURN)
        warn_of_unfollowed_exits(unfollowed, planner->target, plan->diagnostics);
    return true;
}

/* In a program, returns are probed at the exits, which works with exceptions and deep recursion. */
static bool add_returns(struct line_planner *planner, struct site site, struct followed_copy *copy,
                        GError **error)
{
    const struct line_plan_request *request = planner->request;
    g_autoptr(GArray) captures = site.captures = g_array_set_size(ARRAY_OF(struct capture), 2);
    struct capture *result = &g_array_index(captures, struct capture, 0), *verdict = result + 1;

    site.address = site.entry;
    site.is_return = site.is_pinned = true;
    site.exit = copy->is_in_kernel ? EXIT_NONE : EXIT_RETURN;
    /* clang describes a coroutine's resume function as if it returned what the call does. */
    bool is_void = copy->is_resumed && instance_language(site.place.instance) == LANGUAGE_CPP;
    copy->has_result = !request->only_counts && !is_void &&
                       capture_result(&site, request->plan.capabilities, result);
    result->name = "cprobe_result";
    *verdict = capture_of_address("", NULL);
    if (!find_verdict(planner, &site, VERDICT_AT_RETURN, &verdict->expr, error))
        return false;

    struct line_probe probe = {.site = site, .kind = PROBE_OF_RETURN, .copy = copy};
    if (copy->is_in_kernel) {
        site_link_entry(&probe.site);
        keep_return(planner, probe);
        return true;
    }
    return add_exits(planner, probe, error);
}

static struct followed_copy *copy_at(struct line_planner *planner, const struct site *start)
{
    const struct instance *instance = start->place.instance;
    struct followed_copy *copy = g_hash_table_lookup(planner->copies, instance);
    if (copy)
        return copy;
    copy = arena_copy(planner->plan->arena, &planner->model, sizeof(*copy));
    copy->is_resumed = is_resume(planner, start);
    copy->is_inlined = instance_is_inlined(instance);
    copy->name = copy->is_resumed ? g_intern_string(start->function)
                                  : name_in_tree(start, &planner->request->plan.spec->point);
    copy->loops_to_start = !copy->is_inlined && !copy->is_in_kernel &&
                           code_loops_to_entry(planner->target->image->binary, start->address);
    g_hash_table_insert(planner->copies, (void *)instance, copy);
    if (!copy->is_inlined)
        g_hash_table_insert(planner->first_probes, (void *)instance,
                            KEY(copy->is_resumed ? start->address : start->place.address));
    return copy;
}

/* An inlined copy's parameter may need the entry of the enclosing function, which has no probe. */
static void blank_captures_needing_entry(GArray *captures)
{
    FOR_EACH (struct capture, capture, captures) {
        if (capture_needs_entry(capture))
            *capture = (struct capture){.name = capture->name};
    }
}

static bool add_call(struct line_planner *planner, struct site start, GError **error)
{
    const struct plan_request *request = &planner->request->plan;
    struct debug_info *info = planner->target->image->info;
    g_autoptr(GArray) captures = start.captures = ARRAY_OF(struct capture);
    g_autoptr(GError) refusal = NULL;
    struct probe_addresses addresses;
    struct capture verdict = capture_of_address("", NULL);

    site_reach_variables(&start, &(struct plan_request){.spec = request->spec});
    if (!planner->request->only_counts && !is_resume(planner, &start))
        site_add_parameters(&start, request->capabilities);
    blank_captures_needing_entry(captures);
    if (!find_verdict(planner, &start, VERDICT_AT_CALL, &verdict.expr, error))
        return false;
    g_array_append_val(captures, verdict);
    if (!site_find_addresses(&start, &addresses, &refusal)) {
        diagnostics_add_once(request->diagnostics, diagnostic_of_skip(refusal));
        planner->model.listing->has_refusal = true;
        return true;
    }
    struct followed_copy *copy = copy_at(planner, &start);
    struct line_probe probe = {.site = start, .kind = PROBE_OF_CALL, .copy = copy};
    for (unsigned i = 0; i < addresses.count; i++) {
        probe.site.address = addresses.each[i];
        probe.site.captures = g_array_set_size(g_array_copy(captures), captures->len - 1);
        planner_keep_probe(planner, probe, verdict.expr,
                           frame_address_at(info, addresses.each[i])
                               ?: frame_address_at_entry(info));
    }
    return copy->is_inlined || !start.entry || add_returns(planner, start, copy, error);
}

/* Unoptimized code finds a coroutine's parameters through a pointer on the stack, which rustc
 * stores only after the prologue. The pointer is valid by the time that the resume branches to the
 * suspension point. */
static void move_to_where_frame_is_known(struct site *start)
{
    const struct instance *resume = start->place.instance;
    struct image *image = start->target->image;
    uint64_t address = resume->entry;
    uint64_t last = function_optimizer(resume) == OPTIMIZER_NONE ? 0 : prologue_end(resume);
    g_autoptr(Code) code = code_around(image->binary, address, NULL);
    const struct instruction *at = code ? code_at(code, address) : NULL;

    while (at && at->flow == FLOW_NEXT && address != last) {
        at = code_next(code, at);
        if (!at || at->is_target)
            break;
        address = at->address;
    }
    start->address = start->place.address = address;
    /* clang's prologue ends only after this jump, which changes no variable. */
    if (at && at->address == address && at->flow == FLOW_JUMP && code_at(code, at->target))
        start->place.address = at->target;
}

/* A coroutine's lines run after its call has returned, so each resume is shown like a call. */
static bool add_resumes(struct line_planner *planner, GError **error)
{
    const struct region *region = planner->region;

    FOR_EACH_POINTER (const struct instance, part, region->resumed) {
        struct site start = {.target = planner->target,
                             .address = part->entry,
                             .place = {.address = part->entry, .instance = part, .view = VIEW_LAST},
                             .function = region->set.function,
                             .entry = instance_is_inlined(part) ? 0 : part->entry};
        if (planner->plan->verdict_time == VERDICT_AT_CALL && start.entry)
            move_to_where_frame_is_known(&start);
        if (outermost_copy(region, part) == part && !add_call(planner, start, error))
            return false;
    }
    return true;
}

bool planner_add_calls(struct line_planner *planner, GError **error)
{
    const struct plan_request *request = &planner->request->plan;
    bool needs_return = planner->plan->verdict_time == VERDICT_AT_RETURN;
    unsigned left_out = 0;

    FOR_EACH (struct site, start, planner->starts) {
        const struct instance *instance = start->place.instance;
        if (!instance || outermost_copy(planner->region, instance) != instance)
            continue;
        if (instance_is_inlined(instance) && (needs_return || request->options.no_inlines))
            left_out++;
        else if (!add_call(planner, *start, error))
            return false;
    }
    if (left_out && needs_return)
        diagnostics_warn(
            request->diagnostics, WARNING_MISSED_HITS, "'cprobe lines' on a caller shows those.",
            "%u inlined cop%s of %s cannot meet --where, because inlined code has no return.",
            left_out, left_out == 1 ? "y" : "ies", request->spec->point_text);
    return add_resumes(planner, error);
}
