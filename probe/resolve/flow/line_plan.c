/* Builds the plan for `lines`: the source listing, and the probes in the order of their firing. */
#include "line_calls.h"

#include "../points/points.h"
#include "../points/unrolled_loops.h"
#include "binary/code.h"
#include "binary/symbols.h"
#include "line_ends.h"
#include "resolve/inquiry.h"

enum { MOST_LINES_NAMED = 10, MOST_LISTED_LINES = 100000 };

void line_plan_free(struct line_plan *plan)
{
    g_array_unref(plan->probes);
    g_ptr_array_unref(plan->listing);
    arena_free(plan->arena);
    g_free(plan);
}

static void find_last_line(struct region *region)
{
    struct line_set *set = &region->set;
    set->last_with_code = set->origin;
    set->lines = ARRAY_OF(unsigned);
    FOR_EACH_POINTER (const struct instance, holder, region->holders) {
        g_autoptr(GArray) statements = region_statements(region, holder);
        FOR_EACH (struct statement, statement, statements)
            set->last_with_code = MAX(set->last_with_code, statement->place.line);
    }
}

static void list_lines(struct line_planner *planner)
{
    const struct line_set *set = &planner->region->set;
    g_autoptr(GError) cause = NULL;
    const struct source_text *source =
        source_text_of(planner->target->image->info, set->file, &cause);
    bool is_trusted = source && !source->doubt;
    unsigned last = MAX(is_trusted ? line_set_end(set, source) : 0, set->last_with_code);
    unsigned length = MIN(last - set->origin + 1, MOST_LISTED_LINES);
    struct listed_line *lines = arena_allocate(planner->plan->arena, length * sizeof(*lines));

    for (unsigned i = 0, number = set->origin; i < length; i++, number++) {
        lines[i] = (struct listed_line){
            .function = set->function,
            .file = set->file,
            .number = number,
            .text = source && number <= source->line_count ? source->lines[number - 1] : NULL,
            .has_code = !i,
            .is_opening = !i};
        g_ptr_array_add(planner->plan->listing, &lines[i]);
    }
    planner->model.listing = lines;
    planner->model.listing_length = length;
    if (source)
        source_text_check(source, set->last_with_code, planner->request->plan.diagnostics);
    else
        diagnostics_add_once(planner->request->plan.diagnostics,
                             (struct diagnostic){.severity = SEVERITY_NOTE,
                                                 .code = WARNING_OMITTED_VALUE,
                                                 .message = cause->message});
}

static void warn_of_refusals(const struct line_planner *planner)
{
    g_autoptr(GString) names = g_string_new(NULL);
    unsigned count = 0;

    for (unsigned i = 0; i < planner->model.listing_length; i++) {
        const struct listed_line *line = &planner->model.listing[i];
        if (line->has_refusal && ++count <= MOST_LINES_NAMED)
            g_string_append_printf(names, "%s %u",
                                   count > 1 ? "," : " Of its own lines:", line->number);
    }
    if (planner->refused)
        diagnostics_warn(planner->request->plan.diagnostics, WARNING_MISSED_HITS, NULL,
                         "%u statement%s in %s cannot be probed, and may run unseen.%s%s",
                         planner->refused, planner->refused == 1 ? "" : "s",
                         planner->region->set.function, names->str,
                         count > MOST_LINES_NAMED ? ", .."
                         : count                  ? "."
                                                  : "");
}

/* A line that has probes of its own is counted by those, rather than by the function's calls. */
static void settle_openings(const struct line_plan *plan)
{
    FOR_EACH (struct line_probe, probe, plan->probes) {
        if (probe->listed)
            probe->listed->is_opening = false;
    }
}

static bool add_region(struct line_planner planner, struct region *region, GError **error)
{
    g_autoptr(GHashTable) copies = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) first_probes = g_hash_table_new(NULL, NULL);
    unsigned first = planner.plan->probes->len;

    planner.copies = copies;
    planner.first_probes = first_probes;
    planner.region = region;
    planner.model.is_in_kernel = !target_is_program(planner.target);
    find_last_line(region);
    list_lines(&planner);
    if (!planner_add_calls(&planner, error))
        return false;
    FOR_EACH_POINTER (const struct instance, holder, region->holders)
        planner_add_lines(&planner, holder);
    planner_add_inlined_ends(&planner, first);
    warn_of_refusals(&planner);
    warn_of_unrolled_loops(planner.target->image, planner.plan->probes, first, region->set.function,
                           planner.request->plan.diagnostics);
    return true;
}

static GArray *find_starts(const struct line_planner *planner, GError **error)
{
    const struct plan_request *request = &planner->request->plan;
    g_autoptr(GHashTable) unused = g_hash_table_new(g_str_hash, g_str_equal);
    struct point_options options = {.diagnostics = request->diagnostics, .left_out = unused};
    return point_find_sites(planner->target, request->spec, &options, error);
}

static bool add_target(const struct target *target, void *data, GError **error)
{
    struct line_planner planner = *(struct line_planner *)data;
    const struct spec *spec = planner.request->plan.spec;

    planner.target = target;
    symbols_prepare(target->image->binary, SYMBOLS_BY_ADDRESS_AND_NAME);
    g_autoptr(GArray) regions =
        regions_find(target->image, &spec->point, spec->point_text, 1, UINT_MAX, error);
    g_autoptr(GArray) starts = regions ? find_starts(&planner, error) : NULL;
    if (!starts)
        return false;
    planner.starts = starts;
    FOR_EACH (struct region, region, regions) {
        if (!add_region(planner, region, error))
            return false;
    }
    return code_was_readable(target->image->binary, error);
}

static unsigned turn_of_kind(const struct line_probe *probe)
{
    static const unsigned turns[] = {
        [PROBE_OF_CALL] = 1, [PROBE_OF_LINE] = 2, [PROBE_OF_RETURN] = 3};
    return probe->end_time == ENDS_ON_ARRIVAL ? 0 : turns[probe->kind];
}

/* A return probe does not fire at its own address, so it is not grouped with the probes there. */
static int compare_addresses(const struct line_probe *a, const struct line_probe *b)
{
    return COMPARE((uintptr_t)a->site.target, (uintptr_t)b->site.target)
               ?: COMPARE(site_has_return_probe(&a->site), site_has_return_probe(&b->site))
               ?: COMPARE(a->site.address, b->site.address);
}

static int compare_probes(const void *a, const void *b)
{
    return compare_addresses(a, b) ?: COMPARE(turn_of_kind(a), turn_of_kind(b));
}

static void number_probes_at_each_address(GArray *probes)
{
    struct line_probe *all = (void *)probes->data;

    g_array_sort(probes, compare_probes);
    for (unsigned first = 0, end = 0; first < probes->len; first = end) {
        while (end < probes->len && compare_addresses(&all[first], &all[end]) == 0)
            end++;
        for (unsigned i = first; i < end; i++) {
            all[i].turn = i - first;
            all[i].turns = end - first;
        }
    }
}

static bool check_request(const struct plan_request *request, GError **error)
{
    const struct spec *spec = request->spec;
    const struct condition *condition = request->options.condition;

    if (spec->point.kind != POINT_FUNCTION || spec->point.detail != ON_ENTRY ||
        spec->arguments->len)
        return FAIL(error, ERROR_USAGE, "Semantic error: lines takes only a function's name.");
    if (!condition || !condition->syntax_error)
        return true;
    g_propagate_error(error, g_error_copy(condition->syntax_error));
    return false;
}

static bool check_size(const struct line_plan *plan, const struct plan_request *request,
                       GError **error)
{
    unsigned most = request->options.most_sites ?: MOST_SITES;
    const char *name = request->spec->point_text;

    if (plan->probes->len > most)
        return FAIL_WITH_HINT(error, ERROR_FAILED, "Try --depth 1 or --no-inlines.",
                              "%s takes %u probes, over the limit of %u.", name, plan->probes->len,
                              most);
    FOR_EACH (struct line_probe, probe, plan->probes) {
        if (probe->kind == PROBE_OF_CALL)
            return true;
    }
    return FAIL_WITH_HINT(error, ERROR_REFUSED,
                          plan->verdict_time == VERDICT_AT_RETURN || request->options.no_inlines
                              ? "If it is always inlined, follow a caller, or leave out "
                                "--no-inlines and a --where on its return."
                              : "'cprobe -D' shows why it cannot be probed.",
                          "No call of %s can be followed.", name);
}

static struct line_plan *empty_line_plan(enum verdict_time verdict_time)
{
    struct line_plan *plan = g_new(struct line_plan, 1);
    *plan = (struct line_plan){.probes = ARRAY_OF(struct line_probe),
                               .listing = g_ptr_array_new(),
                               .verdict_time = verdict_time,
                               .arena = arena_new()};
    g_array_set_clear_func(plan->probes, site_clear);
    return plan;
}

static GHashTable *table_of_arrays(void)
{
    return g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
}

struct line_plan *line_plan_around(const struct site *site)
{
    const struct instance *copy = site->place.instance;
    struct source_frame head = {.instance = copy, .position = instance_declaration(copy)};
    struct line_plan *plan = empty_line_plan(VERDICT_NEVER);
    if (!head.position.file || !head.position.line)
        return plan;

    g_autoptr(GArray) regions = regions_of_frame(&head);
    struct region *region = &g_array_index(regions, struct region, 0);
    g_autoptr(Diagnostics) discarded = diagnostics_new();
    g_autoptr(GHashTable) steps = table_of_arrays();
    g_autoptr(GHashTable) copies = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) first_probes = g_hash_table_new(NULL, NULL);
    struct line_plan_request request = {.plan = {.diagnostics = discarded}, .only_counts = true};
    struct line_planner planner = {.request = &request,
                                   .plan = plan,
                                   .target = site->target,
                                   .region = region,
                                   .copies = copies,
                                   .first_probes = first_probes,
                                   .steps = steps};

    find_last_line(region);
    list_lines(&planner);
    g_hash_table_insert(copies, (void *)copy,
                        arena_copy(plan->arena, &planner.model, sizeof(planner.model)));
    planner_add_lines(&planner, copy->function);
    return plan;
}

struct line_plan *line_plan_new(struct targets *targets, const struct line_plan_request *request,
                                GError **error)
{
    const struct plan_request *wanted = &request->plan;
    if (!check_request(wanted, error))
        return NULL;

    g_autoptr(LinePlan) plan = empty_line_plan(verdict_time_of(wanted->options.condition));
    g_autoptr(GHashTable) steps = table_of_arrays();
    g_autoptr(GHashTable) crowded_scopes = table_of_arrays();
    struct line_planner planner = {
        .request = request, .plan = plan, .steps = steps, .crowded_scopes = crowded_scopes};
    struct inquiry inquiry = {.request = wanted->target,
                              .sought = sought_of_point(&wanted->spec->point),
                              .ask = add_target,
                              .data = &planner,
                              .diagnostics = wanted->diagnostics};

    targets_turn_to_dwarf(targets, wanted->target, NULL);
    if (!targets_ask(targets, &inquiry, error) || !check_size(plan, wanted, error))
        return NULL;
    settle_openings(plan);
    number_probes_at_each_address(plan->probes);
    return g_steal_pointer(&plan);
}
