#include "resolve/plan.h"

#include "binary/code.h"
#include "binary/symbols.h"
#include "capture/extras.h"
#include "capture/fitting.h"
#include "capture/omissions.h"
#include "capture/site_conditions.h"
#include "points/entry_links.h"
#include "points/exit_sites.h"
#include "points/moves.h"
#include "points/points.h"
#include "points/return_safety.h"
#include "resolve/counterparts.h"
#include "resolve/evaluation.h"
#include "resolve/inquiry.h"
#include "resolve/refusals.h"
#include "target/kernel_lists.h"
#include "tracepoints/tracepoint_requests.h"

/* A site that has already been considered, whether it was kept or merged with another. */
struct seen_site {
    struct site site;
    const struct seen_site *earlier; /* the previous site at the same address, or NULL */
};

struct builder {
    struct plan *plan;
    const struct plan_request *request;
    struct omission_tally *tally;
    GHashTable *seen;      /* by address: the latest struct seen_site there */
    struct arena *arena;   /* owns the struct seen_sites */
    GPtrArray *troubles;   /* GError: why each extra argument is missing somewhere, or NULL */
    GPtrArray *unfollowed; /* as in a struct exit_request */
    bool reads_variables;
    unsigned merged_sites; /* the number that the engine cannot distinguish from another */
};

void plan_free(struct plan *plan)
{
    if (!plan)
        return;
    g_array_unref(plan->sites);
    g_array_unref(plan->omissions);
    g_clear_error(&plan->condition_trouble);
    g_free(plan);
}

/* A label is used only if its capture's name refers to the same argument at every site. */
static void choose_label(struct plan *plan)
{
    const struct capture *chosen = NULL;

    FOR_EACH (struct site, site, plan->sites) {
        FOR_EACH (struct capture, capture, site->captures)
            chosen = !chosen && capture->label ? capture : chosen;
    }
    if (!chosen)
        return;
    FOR_EACH (struct site, site, plan->sites) {
        FOR_EACH (struct capture, capture, site->captures) {
            if (capture->argument != chosen->argument &&
                (strcmp(capture->name, chosen->name) == 0 ||
                 strcmp(capture->name, chosen->label) == 0))
                return;
        }
    }
    plan->labelled_name = chosen->name;
    plan->label = chosen->label;
}

static bool has_arguments_with_variables(const struct spec *spec)
{
    FOR_EACH_POINTER (struct argument, argument, spec->arguments) {
        g_autoptr(GPtrArray) names = g_ptr_array_new();
        if (argument->kind == ARGUMENT_VARS || argument->kind == ARGUMENT_PARAMS)
            return true;
        if (argument->kind == ARGUMENT_EXPRESSION)
            syntax_list_names(argument->syntax, names);
        FOR_EACH_POINTER (const char, name, names) {
            if (*name != '$' || strcmp(name, "$retval") == 0)
                return true;
        }
    }
    return false;
}

static bool reads_variables(const struct plan_request *request)
{
    g_autoptr(GPtrArray) names = variables_named_by(request);
    return has_arguments_with_variables(request->spec) || names->len;
}

static bool is_same_capture(const struct capture *a, const struct capture *b)
{
    return strcmp(a->name, b->name) == 0 && form_equal(a->form, b->form) &&
           g_strcmp0(a->verbatim, b->verbatim) == 0 && expr_equal(a->expr, b->expr) &&
           shape_equal(a->shape, b->shape);
}

static bool are_same_captures(const GArray *first, const GArray *second)
{
    if (first->len != second->len)
        return false;
    for (unsigned i = 0; i < first->len; i++) {
        if (!is_same_capture(&g_array_index(first, struct capture, i),
                             &g_array_index(second, struct capture, i)))
            return false;
    }
    return true;
}

/* Each function and marker of a spec gets its own event, unless the spec names the event. */
static bool are_of_one_event(const struct spec *spec, const struct site *a, const struct site *b)
{
    return a->target == b->target && (spec->event || strcmp(a->function, b->function) == 0) &&
           g_strcmp0(a->marker.provider, b->marker.provider) == 0;
}

/*
 * Statements that need no code share an address. gcc distinguishes them by location view, and clang
 * only by scope.
 */
static bool is_same_statement(const struct place *a, const struct place *b)
{
    return a->address == b->address && a->line == b->line && a->view == b->view &&
           (a->view != VIEW_LAST || a->instance == b->instance);
}

/* One statement can be found more than once, for example through a function's aliases. */
static bool is_repeat(const struct builder *builder, const struct site *site,
                      const struct seen_site *seen)
{
    for (; seen; seen = seen->earlier) {
        if (are_of_one_event(builder->plan->spec, site, &seen->site) &&
            is_same_statement(&site->place, &seen->site.place) &&
            are_same_captures(site->captures, seen->site.captures))
            return true;
    }
    return false;
}

static bool is_merged_by_engine(const struct builder *builder, const struct site *site,
                                const struct seen_site *seen)
{
    const struct capabilities *capabilities = builder->request->capabilities;
    for (; seen && capabilities->merges; seen = seen->earlier) {
        if (are_of_one_event(builder->plan->spec, site, &seen->site) &&
            capabilities->merges(capabilities, site, &seen->site))
            return true;
    }
    return false;
}

static void keep_site(struct builder *builder, const struct site *site)
{
    struct seen_site seen = {.site = *site,
                             .earlier = g_hash_table_lookup(builder->seen, KEY(site->address))};
    if (is_repeat(builder, site, seen.earlier))
        return;
    g_hash_table_insert(builder->seen, KEY(site->address),
                        arena_copy(builder->arena, &seen, sizeof(seen)));
    g_array_ref(site->captures);
    if (is_merged_by_engine(builder, site, seen.earlier)) {
        builder->merged_sites++;
        arena_adopt(builder->arena, site->captures, (GDestroyNotify)g_array_unref);
    } else {
        g_array_append_val(builder->plan->sites, *site);
    }
}

static void keep_exits(struct builder *builder, const struct site *model, const GArray *omissions)
{
    struct diagnostics *diagnostics = builder->request->diagnostics;
    struct exit_request request = {.model = model,
                                   .capabilities = builder->request->capabilities,
                                   .unfollowed = builder->unfollowed,
                                   .reports_hazards = true};
    g_autoptr(GError) refusal = NULL;
    g_autoptr(GArray) exits = exit_sites_new(&request, &refusal);

    if (!exits)
        return diagnostics_add_once(diagnostics, diagnostic_of_skip(refusal));
    omission_tally_add_site(builder->tally, &model->place, omissions);
    FOR_EACH (struct site, site, exits)
        keep_site(builder, site);
    /* A glob matches many functions, so notes about unusual exits would only be noise. */
    if (!builder->plan->spec->point.is_glob)
        remark_on_exits(model, exits, diagnostics);
}

/*
 * The site's instruction cannot be probed, so it has to move. This drops the captures from $vars or
 * $params that would prevent the move, because they matter less than the site.
 */
static void omit_captures_that_pin(struct site *site, GArray *omissions)
{
    g_autoptr(GArray) all = g_array_copy(site->captures);
    g_autoptr(GArray) kept = ARRAY_OF(struct capture);
    struct site trial = *site;

    FOR_EACH (struct capture, capture, all) {
        if (capture->argument != UNNAMED_IN_SPEC)
            g_array_append_val(kept, *capture);
    }
    trial.captures = kept;
    if (kept->len == all->len || site_takes_probe(site, NULL) || !site_takes_probe(&trial, NULL))
        return;

    g_array_set_size(site->captures, 0);
    FOR_EACH (struct capture, capture, all) {
        if (capture->argument == UNNAMED_IN_SPEC)
            g_array_append_val(kept, *capture);
        if (site_takes_probe(&trial, NULL)) {
            g_array_append_val(site->captures, *capture);
            continue;
        }
        struct site_omission omission = {
            .name = capture->name,
            .argument = UNNAMED_IN_SPEC,
            .reason = g_error_new(CPROBE_ERROR, ERROR_UNAVAILABLE,
                                  "is there only at an instruction that takes no probe")};
        g_array_append_val(omissions, omission);
        g_array_set_size(kept, kept->len - 1);
    }
}

static void warn_of_no_variables(const struct plan_request *request, const struct site *site)
{
    g_autofree char *message = g_strdup_printf(
        "some of %s has no debug information, and so no variables.", request->spec->point_text);
    diagnostics_add_once(
        request->diagnostics,
        (struct diagnostic){.severity = SEVERITY_WARNING,
                            .code = WARNING_OMITTED_VALUE,
                            .message = message,
                            .hint = why_undescribed(site->target->image->source, site->address)});
}

/*
 * The kernel's blacklist and ftrace list are slow to read. A recording of a single function skips
 * them, because the kernel itself will refuse the probe soon enough.
 */
static bool is_worth_reading_lists(const struct plan_request *request, const struct site *site)
{
    unsigned namesakes = 0;
    if (request->spec->point.is_glob || !request->capabilities->is_recording)
        return true;
    if (site->target->image->how_to_get_dwarf)
        symbol_named(site->target->image->binary, site->function, &namesakes);
    return namesakes > 1;
}

static bool uses_exits(const struct plan_request *request, const struct target *target)
{
    return request->capabilities->is_recording && !request->options.uses_return_probes &&
           target_is_program(target);
}

static bool choose_captures(struct builder *builder, struct site *site, GArray *omissions,
                            GError **error)
{
    const struct plan_request *request = builder->request;
    g_autoptr(GArray) fields = ARRAY_OF(struct field);

    if (!arguments_resolve(site, request, omissions, fields, error))
        return false;
    if (request->options.condition && !site_add_test(builder->plan, site, request, fields, error))
        return false;
    if (request->options.extra_fields)
        g_array_append_vals(fields, request->options.extra_fields->data,
                            request->options.extra_fields->len);
    site_add_extras(site, request, fields, builder->troubles);
    site_fit_captures(site, request, omissions);
    site_add_counterparts(site, request);
    return true;
}

/* A tracepoint has no code that could refuse a probe, and no two of them share a place. */
static bool add_tracepoint_site(struct builder *builder, struct site site, GError **error)
{
    g_autoptr(GArray) omissions = site_omissions_new();

    site.captures = ARRAY_OF(struct capture);
    site.link.tracks_calls = site.is_return && site.tracepoint->changes_number;
    if (!choose_captures(builder, &site, omissions, error)) {
        site_clear(&site);
        return false;
    }
    site_link_entry(&site);
    omission_tally_add_site(builder->tally, &site.place, omissions);
    g_array_append_val(builder->plan->sites, site);
    return true;
}

static bool add_site(struct builder *builder, struct site site, GError **error)
{
    const struct plan_request *request = builder->request;
    g_autoptr(GArray) captures = ARRAY_OF(struct capture);
    g_autoptr(GArray) omissions = site_omissions_new();
    g_autoptr(GError) refusal = NULL;
    struct probe_addresses addresses;

    site.captures = captures;
    if (site.is_return && uses_exits(request, site.target))
        site_use_exits(&site);
    if (builder->reads_variables)
        site_reach_variables(&site, request);
    if (!choose_captures(builder, &site, omissions, error))
        return false;
    if (!site.is_pinned && !builder->troubles->len &&
        instruction_refusal(site.target->image, site.address))
        omit_captures_that_pin(&site, omissions);
    if ((is_worth_reading_lists(request, &site) &&
         !kernel_lists_allow(site.target, site.address, &refusal)) ||
        !site_find_addresses(&site, &addresses, &refusal)) {
        diagnostics_add_once(request->diagnostics, diagnostic_of_skip(refusal));
        return true;
    }
    if (!site.place.instance && !site.marker.name && has_arguments_with_variables(request->spec) &&
        !omissions->len)
        warn_of_no_variables(request, &site);
    if (site.exit == EXIT_RETURN) {
        keep_exits(builder, &site, omissions);
        return true;
    }
    if (site.is_return)
        warn_of_return_probe(&site, request->diagnostics);
    for (unsigned i = 0; i < addresses.count; i++) {
        site.address = addresses.each[i];
        site_link_entry(&site);
        omission_tally_add_site(builder->tally, &site.place, omissions);
        keep_site(builder, &site);
    }
    return true;
}

static bool fail_too_many(const struct spec *spec, unsigned count, unsigned most, GError **error)
{
    return FAIL(error, ERROR_FAILED,
                "Too many( > %u) probe point found. %s has %u sites, over the limit%s.", most,
                spec->point_text, count, most == MOST_SITES ? "" : " set by --max-probes");
}

static uint64_t rank_of(const struct place *place)
{
    return place->instance ? place->instance->rank : 0;
}

/* The kernel runs the newest probe at an address first, so later statements are placed first. */
static int compare_for_kernel(const void *a, const void *b)
{
    const struct place *first = &((const struct site *)a)->place,
                       *second = &((const struct site *)b)->place;
    if (first->address != second->address)
        return COMPARE(first->address, second->address);
    if (first->view != second->view && first->view != VIEW_LAST && second->view != VIEW_LAST)
        return COMPARE(second->view, first->view);
    return COMPARE(rank_of(second), rank_of(first));
}

static bool add_sites(struct builder *builder, GArray *candidates, GError **error)
{
    struct plan *plan = builder->plan;
    const struct spec *spec = plan->spec;
    struct diagnostics *diagnostics = builder->request->diagnostics;
    unsigned most = builder->request->options.most_sites;

    if (candidates->len > MOST_SITES)
        return fail_too_many(spec, candidates->len, MOST_SITES, error);
    FOR_EACH (struct site, site, candidates) {
        if (!(site->tracepoint ? add_tracepoint_site : add_site)(builder, *site, error))
            return false;
    }
    warn_of_unfollowed_exits(builder->unfollowed, g_array_index(candidates, struct site, 0).target,
                             diagnostics);
    if (builder->merged_sites)
        diagnostics_warn(diagnostics, WARNING_MISSED_HITS, "'cprobe trace' counts each.",
                         "%s has %u site%s with the address and arguments of another, and the "
                         "kernel records one hit for both.",
                         spec->point_text, builder->merged_sites,
                         builder->merged_sites == 1 ? "" : "s");
    if (most && plan->sites->len > most)
        return fail_too_many(spec, plan->sites->len, most, error);
    if (!plan->sites->len)
        return FAIL(error, ERROR_REFUSED,
                    "Probe point '%s' not found. No site of it can be probed.", spec->point_text);
    plan->target = site_home(&g_array_index(plan->sites, struct site, 0));
    return omission_tally_report(builder->tally, plan, builder->request, error) &&
           plan_check_extras(plan, builder->request, builder->troubles, error);
}

/* Collects the sites of a point from each target that has it. */
struct search {
    const struct plan_request *request;
    GArray *candidates; /* struct site */
    GPtrArray *asked;   /* const struct target */
};

static bool find_candidates(const struct target *target, void *data, GError **error)
{
    struct search *search = data;
    const struct plan_request *request = search->request;
    struct image *image = target->image;
    struct point_options options = {.diagnostics = request->diagnostics,
                                    .no_inlines = request->options.no_inlines,
                                    .uses_exits = uses_exits(request, target)};

    if (target_is_program(target) && !binary_has_code(image->binary))
        return FAIL(
            error, ERROR_FAILED,
            "%s is a debug file, and holds no code to probe. Give the program itself with -x.",
            target->path);
    g_ptr_array_add(search->asked, (void *)target);
    symbols_prepare(image->binary, SYMBOLS_BY_ADDRESS_AND_NAME);
    if (has_arguments_with_variables(request->spec) && !image_load_source(image, error))
        return false;
    g_autoptr(GArray) sites = point_find_sites(target, request->spec, &options, error);
    if (!sites)
        return false;
    g_array_sort(sites, compare_for_kernel);
    g_array_append_vals(search->candidates, sites->data, sites->len);
    return true;
}

static struct plan *empty_plan(const struct spec *spec)
{
    struct plan *plan = g_new(struct plan, 1);
    *plan = (struct plan){
        .spec = spec, .sites = ARRAY_OF(struct site), .omissions = ARRAY_OF(struct omission)};
    g_array_set_clear_func(plan->sites, site_clear);
    return plan;
}

static void warn_of_unseen_copies(const struct plan *plan, struct diagnostics *diagnostics)
{
    const struct target *last = NULL;
    FOR_EACH (struct site, site, plan->sites) {
        if (site_home(site) == last || site->tracepoint)
            continue;
        last = site_home(site);
        const char *trouble = debug_info_trouble(last->image->info);
        if (trouble)
            diagnostics_warn(diagnostics, WARNING_MISSED_HITS, trouble,
                             "inlined copies may be missed.");
        else if (!point_is_exact(&plan->spec->point))
            target_note_no_dwarf(last, diagnostics);
    }
}

static void free_trouble(void *trouble)
{
    g_clear_error((GError **)&trouble);
}

static struct plan *build_plan(const struct plan_request *request, GArray *candidates,
                               GError **error)
{
    g_autoptr(Plan) plan = empty_plan(request->spec);
    g_autoptr(OmissionTally) tally = omission_tally_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GPtrArray) troubles = g_ptr_array_new_with_free_func(free_trouble);
    g_autoptr(GPtrArray) unfollowed = g_ptr_array_new();
    struct builder builder = {.troubles = troubles,
                              .unfollowed = unfollowed,
                              .plan = plan,
                              .request = request,
                              .tally = tally,
                              .seen = seen,
                              .arena = arena,
                              .reads_variables = reads_variables(request)};

    g_ptr_array_set_size(troubles, request->options.extras ? (int)request->options.extras->len : 0);
    if (!add_sites(&builder, candidates, error))
        return NULL;
    choose_label(plan);
    warn_of_unseen_copies(plan, request->diagnostics);
    if (request->options.condition && !plan_settle_condition(plan, request, error))
        return NULL;
    return g_steal_pointer(&plan);
}

static struct plan *try_plan(struct targets *targets, const struct plan_request *request,
                             GError **error)
{
    unsigned earlier = request->diagnostics->list->len;
    g_autoptr(GArray) candidates = ARRAY_OF(struct site);
    g_autoptr(GPtrArray) asked = g_ptr_array_new();
    struct search search = {.request = request, .candidates = candidates, .asked = asked};
    struct inquiry inquiry = {.request = request->target,
                              .sought = sought_of_point(&request->spec->point),
                              .ask = find_candidates,
                              .data = &search,
                              .diagnostics = request->diagnostics};
    g_autoptr(GError) cause = NULL;
    g_autoptr(Plan) plan =
        targets_ask(targets, &inquiry, &cause) ? build_plan(request, candidates, &cause) : NULL;

    /*
     * If the instructions could not be read, both a plan and the reasons for having none are wrong.
     */
    FOR_EACH_POINTER (const struct target, target, asked) {
        if (!code_was_readable(target->image->binary, error)) {
            diagnostics_truncate(request->diagnostics, earlier);
            return NULL;
        }
    }
    if (!plan)
        error_pass(error, &cause);
    return g_steal_pointer(&plan);
}

static bool asks_for_all_variables(const struct spec *spec)
{
    FOR_EACH_POINTER (struct argument, argument, spec->arguments) {
        if (argument->kind == ARGUMENT_VARS)
            return true;
    }
    return false;
}

/* A tracepoint is in the running kernel, whatever target the request names. */
static struct plan *plan_tracepoints(struct targets *targets, const struct plan_request *request,
                                     GError **error)
{
    g_autoptr(GArray) candidates = tracepoint_candidates(targets, request, error);
    return candidates ? build_plan(request, candidates, error) : NULL;
}

struct plan *plan_new(struct targets *targets, const struct plan_request *request, GError **error)
{
    if (request->spec->point.kind == POINT_TRACEPOINT)
        return plan_tracepoints(targets, request, error);
    unsigned earlier = request->diagnostics->list->len;
    g_autoptr(GError) cause = NULL;
    struct plan *plan = try_plan(targets, request, &cause);
    bool lacks_locals =
        plan && plan->target->image->uses_btf && asks_for_all_variables(request->spec);

    if ((!plan || lacks_locals) && targets_turn_to_dwarf(targets, request->target, cause)) {
        plan_free(plan);
        diagnostics_truncate(request->diagnostics, earlier);
        g_clear_error(&cause);
        plan = try_plan(targets, request, &cause);
    }
    if (error_is(cause, ERROR_NOT_FOUND))
        suggest_tracepoint(request, &cause);
    if (!plan)
        error_pass(error, &cause);
    return plan;
}
