#include "resolve/survey.h"

#include "../capture/arguments.h"
#include "../capture/capture_forms.h"
#include "../points/entry_links.h"
#include "../points/functions.h"
#include "../points/points.h"
#include "binary/code.h"
#include "binary/symbols.h"
#include "resolve/inquiry.h"

/* A struct or array counts as available if any piece of it is. */
static bool has_some_piece(struct location location)
{
    for (unsigned i = 0; i < location.count; i++) {
        if (location.pieces[i].kind != PIECE_MISSING)
            return true;
    }
    return false;
}

static enum availability availability_of(const struct site *site, const struct variable *variable,
                                         const struct capabilities *capabilities)
{
    struct value value = value_of_variable(&site->place, variable);
    struct capture capture = {.is_from_entry =
                                  site->is_return && variable->kind == VARIABLE_PARAMETER};
    g_autoptr(GError) reason = NULL;

    if (site->tracepoint)
        return AVAILABLE_TO_TRACE;
    if (site->is_return && variable->kind == VARIABLE_LOCAL)
        return UNAVAILABLE_HERE;
    if (type_is_record(value.type) || type_kind(value.type) == TYPE_ARRAY) {
        if (!has_some_piece(value.location))
            return UNAVAILABLE_HERE;
        return capture.is_from_entry ? AVAILABLE_TO_TRACE : AVAILABLE;
    }
    if (capture_value(site->target->image->trees, value, (struct reading){0}, &capture, &reason) &&
        capture_can_reach_entry(site, &capture, &reason) &&
        capabilities->can_capture(capabilities, site, &capture, &reason))
        return AVAILABLE;
    return error_is(reason, ERROR_NEEDS_TRACE) ? AVAILABLE_TO_TRACE : UNAVAILABLE_HERE;
}

/* Returns NULL if the variable is not available in any range. */
static const char *describe_ranges(struct image *image, const struct place *place,
                                   const struct variable *variable)
{
    g_autoptr(GArray) ranges = variable_ranges(place, variable);
    g_autoptr(GString) text = g_string_new(NULL);
    const struct symbol *last = NULL;

    FOR_EACH (struct range, range, ranges) {
        const struct symbol *symbol = symbol_at(image->binary, range->start);
        if (!symbol)
            continue;
        if (symbol == last)
            g_string_append_c(text, ',');
        else
            g_string_append_printf(text, "%s%s+[", last ? "] " : "", symbol->name);
        g_string_append_printf(text, "%" PRIu64 "-%" PRIu64, range->start - symbol->address,
                               range->end - symbol->address);
        last = symbol;
    }
    return last ? arena_keep_string(image->arena, g_string_append_c(text, ']')->str) : NULL;
}

static int compare_variables(const void *a, const void *b)
{
    const struct surveyed_variable *first = a, *second = b;
    return strcmp(first->type, second->type) ?: strcmp(first->name, second->name);
}

static GArray *survey_site(const struct site *site, const struct survey_options *options)
{
    struct image *image = site->target->image;
    g_autoptr(GArray) variables = variables_at(&site->place, options->scope);
    GArray *surveyed = ARRAY_OF(struct surveyed_variable);

    FOR_EACH (struct variable, variable, variables) {
        if (!filter_matches(options->filter, variable->name))
            continue;
        struct surveyed_variable entry = {
            .name = variable->name,
            .availability = availability_of(site, variable, options->capabilities)};
        if (entry.availability == UNAVAILABLE_HERE && !options->with_ranges)
            continue;
        g_autofree char *type = type_name(variable_type(&site->place, variable));
        entry.type = arena_keep_string(image->arena, type);
        entry.ranges = options->with_ranges ? describe_ranges(image, &site->place, variable) : NULL;
        if (entry.availability == UNAVAILABLE_HERE && !entry.ranges)
            entry.availability = UNAVAILABLE_ANYWHERE;
        g_array_append_val(surveyed, entry);
    }
    /* A tracepoint's arguments stay in their order, which is what $argN counts. */
    if (!site->tracepoint)
        g_array_sort(surveyed, compare_variables);
    return surveyed;
}

static void clear_site(void *site)
{
    g_array_unref(((struct surveyed_site *)site)->variables);
}

struct survey {
    const struct spec *spec;
    const struct survey_options *options;
    GArray *sites; /* struct surveyed_site */
};

static bool has_any_instance(const GArray *sites)
{
    FOR_EACH (struct site, site, sites) {
        if (site->place.instance)
            return true;
    }
    return false;
}

static bool survey_target(const struct target *target, void *data, GError **error)
{
    const struct survey *survey = data;
    struct image *image = target->image;
    g_autoptr(Diagnostics) ignored = diagnostics_new();
    struct point_options point_options = {.diagnostics = ignored,
                                          .no_inlines = survey->options->no_inlines};

    symbols_prepare(image->binary, SYMBOLS_BY_ADDRESS);
    if (!image_load_source(image, error))
        return false;
    g_autoptr(GArray) sites = point_find_sites(target, survey->spec, &point_options, error);
    if (!sites)
        return false;
    const char *why =
        has_any_instance(sites)
            ? NULL
            : why_undescribed(image->source, g_array_index(sites, struct site, 0).address);
    if (why)
        return FAIL(error, ERROR_NO_VARIABLE, "%s", why);

    FOR_EACH (struct site, site, sites) {
        site_reach_variables(site, &(struct plan_request){.spec = survey->spec});
        struct surveyed_site entry = {.image = image,
                                      .address =
                                          site->is_return ? site->place.address : site->address,
                                      .variables = survey_site(site, survey->options)};
        g_array_append_val(survey->sites, entry);
    }
    target_note_no_dwarf(target, survey->options->diagnostics);
    return code_was_readable(image->binary, error);
}

static bool survey_tracepoints(struct targets *targets, const struct survey *survey, GError **error)
{
    struct tracepoint_query query = {.targets = targets,
                                     .catalog = survey->options->tracepoints,
                                     .spec = survey->spec,
                                     .needs_variables = true};
    g_autoptr(GArray) sites = tracepoint_sites(&query, error);
    const char *last = NULL;

    if (!sites)
        return false;
    FOR_EACH (struct site, site, sites) {
        /* The system calls that have no name are one event with many sites. */
        if (site->function == last)
            continue;
        last = site->function;
        struct surveyed_site entry = {.image = site->target->image,
                                      .tracepoint = site->tracepoint,
                                      .variables = survey_site(site, survey->options)};
        struct surveyed_variable result = {
            .name = "$retval", .type = "long", .availability = AVAILABLE_TO_TRACE};
        if (site->is_return && filter_matches(survey->options->filter, result.name))
            g_array_append_val(entry.variables, result);
        g_array_append_val(survey->sites, entry);
    }
    return true;
}

GArray *survey_variables(struct targets *targets, const struct spec *spec,
                         const struct survey_options *options, GError **error)
{
    g_autoptr(GArray) sites = ARRAY_OF(struct surveyed_site);
    struct survey survey = {.spec = spec, .options = options, .sites = sites};
    struct inquiry inquiry = {.request = options->target,
                              .sought = sought_of_point(&spec->point),
                              .ask = survey_target,
                              .data = &survey,
                              .diagnostics = options->diagnostics};

    g_array_set_clear_func(sites, clear_site);
    if (spec->point.kind == POINT_TRACEPOINT)
        return survey_tracepoints(targets, &survey, error) ? g_steal_pointer(&sites) : NULL;
    if (options->scope == SCOPE_WITH_GLOBALS)
        targets_turn_to_dwarf(targets, options->target, NULL);
    return targets_ask_with_dwarf_if_needed(targets, &inquiry, error) ? g_steal_pointer(&sites)
                                                                      : NULL;
}

static void append_sorted_unique(GPtrArray *names, GPtrArray *more)
{
    g_ptr_array_sort(more, compare_strings);
    for (unsigned i = 0; i < more->len; i++) {
        if (!i || strcmp(more->pdata[i], more->pdata[i - 1]) != 0)
            g_ptr_array_add(names, more->pdata[i]);
    }
}

static const char *listed_name(struct image *image, const struct symbol *symbol,
                               const struct filter *filter, enum name_spelling spelling)
{
    /* This is the fast path. Nearly all kernel symbols need no demangling or quoting. */
    if (!g_str_has_prefix(symbol->name, "_Z") && !g_str_has_prefix(symbol->name, "_R") &&
        symbol_name_is_plain(symbol->name))
        return filter_matches(filter, symbol->name) ? symbol->name : NULL;
    g_autofree char *name = spelling == NAMES_DEMANGLED
                                ? symbol_display_name(symbol)
                                : g_strndup(symbol->name, strcspn(symbol->name, "@"));
    g_autofree char *quoted = filter_matches(filter, name) ? spec_quote_name(name) : NULL;
    return arena_keep_string(image->arena, quoted);
}

static void add_functions(struct image *image, const struct filter *filter,
                          enum name_spelling spelling, GPtrArray *functions)
{
    size_t count;
    const struct symbol *symbols = symbols_all(image->binary, &count);

    for (const struct symbol *symbol = symbols; symbol < symbols + count; symbol++) {
        bool is_listed = symbol->type != SYMBOL_LABEL && symbol_is_function(image->binary, symbol);
        const char *name = is_listed ? listed_name(image, symbol, filter, spelling) : NULL;
        if (name)
            g_ptr_array_add(functions, (void *)name);
    }
}

GPtrArray *survey_functions(const struct target *target, const struct filter *filter,
                            enum name_spelling spelling)
{
    struct image *image = target->image, *modules = target_module_symbols(target);
    GPtrArray *names = g_ptr_array_new();
    g_autoptr(GPtrArray) functions = g_ptr_array_new();
    g_autoptr(GPtrArray) marker_names = g_ptr_array_new();
    g_autoptr(GArray) markers = sdt_markers(image->binary);

    add_functions(image, filter, spelling, functions);
    if (modules)
        add_functions(modules, filter, spelling, functions);
    FOR_EACH (struct sdt_marker, marker, markers) {
        g_autofree char *name = g_strdup_printf("%%sdt_%s:%s", marker->provider, marker->name);
        if (filter_matches(filter, name + 1) || filter_matches(filter, name))
            g_ptr_array_add(marker_names, (void *)arena_keep_string(image->arena, name));
    }
    append_sorted_unique(names, functions);
    append_sorted_unique(names, marker_names);
    return names;
}

GPtrArray *survey_symbols_of(const struct target *target, const char *name,
                             enum name_spelling spelling)
{
    struct image *image = target->image;
    g_autoptr(Filter) any = filter_parse("*", NULL);
    g_autoptr(GArray) matches =
        functions_find(image, &(struct point){.name = (char *)name}, name, NULL);
    g_autoptr(GPtrArray) functions = g_ptr_array_new();
    GPtrArray *names = g_ptr_array_new();

    for (unsigned i = 0; matches && i < matches->len; i++) {
        const struct function_match *match = &g_array_index(matches, struct function_match, i);
        const struct symbol *symbol = symbol_at(image->binary, match->entry);
        if (symbol && !instance_is_inlined(match->instance))
            g_ptr_array_add(functions, (void *)listed_name(image, symbol, any, spelling));
    }
    append_sorted_unique(names, functions);
    return names;
}
