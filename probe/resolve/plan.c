#include "gaps.h"
#include "safe_sites.h"

#include "dwarf/code.h"
#include "dwarf/symbols.h"

#include <dwarf.h>

struct builder {
    struct plan *plan;
    struct gap_tally *tally;
    GPtrArray *warnings;
    GHashTable *events; /* by function and layout */
    GHashTable *seen;   /* sites and warnings, so that neither repeats */
    bool reads_variables;
    unsigned merged_sites; /* that the kernel cannot tell from another */
};

static void clear_site(void *site)
{
    g_array_unref(((struct site *)site)->fields);
}

static void free_event(void *data)
{
    struct plan_event *event = data;
    g_free(event->group);
    g_free(event->name);
    g_array_unref(event->sites);
    g_free(event);
}

void plan_free(struct plan *plan)
{
    if (!plan)
        return;
    g_ptr_array_unref(plan->events);
    g_array_unref(plan->gaps);
    g_free(plan);
}

static char *group_name(const struct plan *plan, const struct spot *spot)
{
    if (plan->spec->group)
        return g_strdup(plan->spec->group);
    if (plan->target->probe_kind == PROBE_KERNEL)
        return g_strdup("probe");
    /* As perf has it: "libc.so.6" gives probe_libc. */
    g_autofree char *file = g_path_get_basename(plan->target->path);
    file[strspn(file, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_")] = '\0';
    g_autofree char *wish = spot->marker.name ? g_strconcat("sdt_", spot->marker.provider, NULL)
                                              : g_strconcat("probe_", file, NULL);
    return identifier_from(wish, MOST_EVENT_NAME);
}

static char *event_name(const struct spec *spec, const char *function)
{
    const struct point *point = &spec->point;
    if (spec->event)
        return g_strdup(spec->event);
    bool has_line = point->kind == POINT_FUNCTION && point->detail == ON_LINE && point->number;
    g_autofree char *suffix = has_line ? g_strdup_printf("_L%" PRIu64, point->number)
                                       : g_strdup(point->detail == ON_RETURN ? "__return" : "");
    g_autofree char *stem = identifier_from(function, MOST_EVENT_NAME - strlen(suffix));
    return g_strconcat(stem, suffix, NULL);
}

/* Appends what must agree among an event's sites to `layout`, and the rest of the fields to
 * `identity`. */
static void describe_fields(const struct plan *plan, const struct site *site, GString *layout,
                            GString *identity)
{
    FOR_EACH (struct field, field, site->fields) {
        struct fetch_site where = {plan->target, &plan->options.features, site->address,
                                   plan->spec->point.detail == ON_RETURN && !field->is_from_entry};
        g_autofree char *fetch = field_fetch(field, &where, NULL);
        const char *type = fetch && !plan->options.is_recorded ? strrchr(fetch, ':') : field->type;
        g_string_append_printf(layout, " %s=%s", field->name, type ?: "");
        if (fetch)
            g_string_append_printf(identity, " %s", fetch);
        else /* It is computed, and another copy's may be computed otherwise. */
            g_string_append_printf(identity, " %p", site->place.instance.die.addr);
    }
}

/* Statements that need no code share an address. gcc numbers them; clang's differ by their scope.
 */
static char *statement_key(const struct site *site, const char *identity)
{
    const struct place *place = &site->place;
    void *scope = place->view == VIEW_LAST ? place->instance.die.addr : NULL;
    return g_strdup_printf("%s %" PRIx64 " %u %u %p", identity, place->address, place->line,
                           place->view, scope);
}

static void add_to_event(struct builder *builder, const struct spot *spot, struct site *site)
{
    struct plan *plan = builder->plan;
    g_autoptr(GString) layout = g_string_new(plan->spec->event ?: spot->function);
    g_autoptr(GString) identity = g_string_new(NULL);

    g_string_append(layout, spot->marker.provider ?: "");
    describe_fields(plan, site, layout, identity);
    g_string_append_printf(identity, " %" PRIx64 " %s", site->address, layout->str);
    if (!g_hash_table_add(builder->seen, statement_key(site, identity->str)))
        return;
    /* The kernel refuses a site that repeats another. A recording numbers its sites, so none does.
     */
    if (!plan->options.is_recorded && !g_hash_table_add(builder->seen, g_strdup(identity->str))) {
        builder->merged_sites++;
        return;
    }

    struct plan_event *event = g_hash_table_lookup(builder->events, layout->str);
    if (!event) {
        event = g_new0(struct plan_event, 1);
        *event = (struct plan_event){group_name(plan, spot), event_name(plan->spec, spot->function),
                                     spot->function, .sites = ARRAY_OF(struct site)};
        g_array_set_clear_func(event->sites, clear_site);
        g_hash_table_insert(builder->events, g_strdup(layout->str), event);
        g_ptr_array_add(plan->events, event);
    }
    g_array_ref(site->fields);
    g_array_append_val(event->sites, *site);
    plan->site_count++;
}

static void warn_once(struct builder *builder, char *warning)
{
    if (g_hash_table_add(builder->seen, g_strdup(warning)))
        g_ptr_array_add(builder->warnings, warning);
    else
        g_free(warning);
}

static void warn_of_unwinding(struct builder *builder, const struct spot *spot)
{
    struct image *image = builder->plan->target->image;
    int language = spot->place.instance.die.addr ? instance_language(&spot->place.instance) : 0;
    const struct symbol *symbol = symbol_at(image, spot->place.address);
    bool is_c = language_is_c(language);

    if (language == DW_LANG_Go || (!is_c && image_section_named(image, ".gopclntab")))
        warn_once(builder,
                  g_strdup("Warning: this is Go code, and a return probe crashes the program when "
                           "Go moves the stack. 'cprobe calls' shows returns safely."));
    else if (!is_c && (language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_11 ||
                       language == DW_LANG_C_plus_plus_14 || language == DW_LANG_Rust ||
                       image_section_named(image, ".gcc_except_table") ||
                       (symbol && g_str_has_prefix(symbol->name, "_Z"))))
        warn_once(builder,
                  g_strdup("Warning: a C++ exception or Rust panic that passes through a return "
                           "probe aborts the program. 'cprobe calls' shows returns safely."));
}

static bool is_movable(const struct target *target, struct site site)
{
    g_autofree char *refusal = site_refusal(target, site);
    return !refusal;
}

/* What came with $vars or $params is worth less than the site. */
static void drop_fields_that_pin(const struct target *target, struct site *site, GArray *omissions)
{
    g_autoptr(GArray) all = g_array_copy(site->fields);
    g_autoptr(GArray) named = ARRAY_OF(struct field);
    struct site trial = *site;

    FOR_EACH (struct field, field, all) {
        if (field->argument >= 0)
            g_array_append_val(named, *field);
    }
    trial.fields = named;
    if (named->len == all->len || is_movable(target, *site) || !is_movable(target, trial))
        return;

    g_array_set_size(site->fields, 0);
    FOR_EACH (struct field, field, all) {
        if (field->argument < 0)
            g_array_append_val(named, *field);
        if (is_movable(target, trial)) {
            g_array_append_val(site->fields, *field);
            continue;
        }
        g_array_set_size(named, named->len - 1);
        g_array_append_val(
            omissions, ((struct omission){
                           field->name, -1,
                           g_error_new(CPROBE_ERROR, ERROR_UNAVAILABLE,
                                       "is there only at an instruction that takes no probe")}));
    }
}

static bool add_spot(struct builder *builder, const struct spot *spot, GError **error)
{
    struct plan *plan = builder->plan;
    const struct point *point = &plan->spec->point;
    struct argument_site where =
        argument_site_for(plan->target, plan->spec, spot, &plan->options, builder->reads_variables);
    g_autoptr(GArray) fields = ARRAY_OF(struct field);
    g_autoptr(GArray) omissions = omissions_new();
    bool is_return = where.fetch.is_return;
    struct site site = {where.fetch.address, where.place, spot->marker.semaphore, fields};

    if (!arguments_resolve(&where, plan->spec, fields, omissions, error))
        return false;
    bool is_pinned = is_return || point->detail == ON_OFFSET || point->kind == POINT_ADDRESS ||
                     point->kind == POINT_MARKER;
    uint64_t twin = 0;
    if (!is_pinned && instruction_refusal(plan->target->image, site.address))
        drop_fields_that_pin(plan->target, &site, omissions);
    char *refusal = site_make_safe(plan->target, &site, !is_pinned, &twin);
    if (refusal) {
        warn_once(builder, refusal);
        return true;
    }
    if (builder->reads_variables && !spot->place.instance.die.addr && !spot->marker.name &&
        !omissions->len)
        warn_once(builder, g_strdup_printf(
                               "Warning: some of %s has no debug information, and so no variables.",
                               plan->spec->point_text));
    if (is_return && plan->target->probe_kind == PROBE_USER)
        warn_of_unwinding(builder, spot);
    for (; site.address; site.address = twin, twin = 0) {
        gap_tally_add_site(builder->tally, &where.place, omissions);
        add_to_event(builder, spot, &site);
    }
    return true;
}

static unsigned field_count(const struct plan_event *event)
{
    return g_array_index(event->sites, struct site, 0).fields->len;
}

/* Among events of one name, the one that records most keeps it. */
static int compare_events(const void *a, const void *b)
{
    const struct plan_event *first = *(struct plan_event *const *)a,
                            *second = *(struct plan_event *const *)b;
    return strcmp(first->group, second->group) ?: strcmp(first->name, second->name) ?: COMPARE(field_count(second), field_count(first));
}

static bool finish_events(struct plan *plan, GError **error)
{
    g_ptr_array_sort(plan->events, compare_events);
    for (unsigned i = 0; i < plan->events->len; i++) {
        struct plan_event *event = plan->events->pdata[i],
                          *before = i ? plan->events->pdata[i - 1] : NULL;
        event->is_sibling = before && strcmp(before->name, event->name) == 0 &&
                            strcmp(before->group, event->group) == 0;
        /* Below this many fields a line cannot reach the limit, short of a huge path. */
        g_autofree char *line =
            field_count(event) > 16
                ? site_definition(plan, event, &g_array_index(event->sites, struct site, 0))
                : NULL;
        if (line && strlen(line) > MOST_DEFINITION)
            return FAIL(error, ERROR_FAILED,
                        "The definition of %s is longer than the kernel's limit of %d bytes: ask "
                        "for fewer arguments.",
                        event->name, MOST_DEFINITION);
    }
    return true;
}

static bool reads_variables(const struct spec *spec)
{
    FOR_EACH_POINTER (struct argument, argument, spec->arguments) {
        if (argument->kind != ARGUMENT_RAW)
            return true;
    }
    return false;
}

static bool fail_too_many(const struct plan *plan, unsigned count, unsigned most, GError **error)
{
    return FAIL(error, ERROR_FAILED,
                "Too many( > %u) probe point found. %s has %u sites, over the limit%s.", most,
                plan->spec->point_text, count, most == MOST_SITES ? "" : " set by --max-probes");
}

/* Of the probes at one address the kernel runs the newest first, so later statements go first. */
static int compare_for_kernel(const void *a, const void *b)
{
    const struct place *first = &((const struct spot *)a)->place,
                       *second = &((const struct spot *)b)->place;
    if (first->address != second->address)
        return COMPARE(first->address, second->address);
    if (first->view != second->view && first->view != VIEW_LAST && second->view != VIEW_LAST)
        return COMPARE(second->view, first->view);
    return COMPARE((uintptr_t)second->instance.die.addr, (uintptr_t)first->instance.die.addr);
}

static bool add_spots(struct builder *builder, GArray *spots, GError **error)
{
    struct plan *plan = builder->plan;
    unsigned most = plan->options.most_sites;

    if (spots->len > MOST_SITES)
        return fail_too_many(plan, spots->len, MOST_SITES, error);
    g_array_sort(spots, compare_for_kernel);
    FOR_EACH (struct spot, spot, spots) {
        if (!add_spot(builder, spot, error))
            return false;
    }
    if (builder->merged_sites)
        g_ptr_array_add(
            builder->warnings,
            g_strdup_printf(
                "Warning: %s has %u site%s with the address and arguments of another, and "
                "the kernel records one hit for both. 'cprobe trace' counts each.",
                plan->spec->point_text, builder->merged_sites,
                builder->merged_sites == 1 ? "" : "s"));
    if (most && plan->site_count > most)
        return fail_too_many(plan, plan->site_count, most, error);
    if (!plan->site_count)
        return FAIL(error, ERROR_ALL_SKIPPED,
                    "Probe point '%s' not found. No site of it can be probed.",
                    plan->spec->point_text);
    return gap_tally_report(builder->tally, plan, builder->warnings, error) &&
           finish_events(plan, error);
}

static struct plan *build_plan(const struct target *target, const struct spec *spec,
                               const struct plan_options *options, GPtrArray *warnings,
                               GError **error)
{
    struct image *image = target->image;
    if (target->probe_kind == PROBE_USER && !image_has_code(image))
        return FAIL_NULL(
            error, ERROR_FAILED,
            "%s is a debug file, and holds no code to probe. Give the program itself with -x.",
            target->path);
    symbols_prepare(image, true);
    if (reads_variables(spec) && !image_dwarf(image, error))
        return NULL;
    g_autoptr(GArray) spots =
        spots_find(image, spec, &(struct spot_options){options->no_inlines, warnings}, error);
    if (!spots)
        return NULL;

    g_autoptr(Plan) plan = g_new(struct plan, 1);
    *plan = (struct plan){target, spec, *options, g_ptr_array_new_with_free_func(free_event),
                          ARRAY_OF(struct gap)};
    g_autoptr(GapTally) tally = gap_tally_new(spec);
    g_autoptr(GHashTable) events = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (!add_spots(&(struct builder){plan, tally, warnings, events, seen, reads_variables(spec)},
                   spots, error))
        return NULL;
    if (image_debug_gap(image))
        g_ptr_array_add(warnings, g_strconcat("Warning: inlined copies may be missed. ",
                                              image_debug_gap(image), NULL));
    return g_steal_pointer(&plan);
}

struct plan *plan_new(const struct target *target, const struct spec *spec,
                      const struct plan_options *options, GPtrArray *warnings, GError **error)
{
    g_autoptr(GError) cause = NULL;
    unsigned earlier_warnings = warnings->len;
    g_autoptr(Plan) plan = build_plan(target, spec, options, warnings, &cause);

    /* Without the instructions, both a plan and the reasons for having none would be wrong. */
    if (!code_was_readable(target->image, error)) {
        g_ptr_array_set_size(warnings, (int)earlier_warnings);
        return NULL;
    }
    if (!plan)
        error_pass(error, &cause);
    return g_steal_pointer(&plan);
}

struct plan_query {
    const struct spec *spec;
    const struct plan_options *options;
    GPtrArray *warnings;
};

static void *plan_on(const struct target *target, void *data, GError **error)
{
    const struct plan_query *query = data;
    return plan_new(target, query->spec, query->options, query->warnings, error);
}

struct plan *plan_for_request(struct targets *targets, struct target_request request,
                              const struct spec *spec, const struct plan_options *options,
                              GPtrArray *warnings, GError **error)
{
    struct plan_query query = {.spec = spec, .options = options, .warnings = warnings};
    return targets_ask(targets, request, spec->point.name, plan_on, &query, error);
}
