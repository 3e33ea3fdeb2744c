#include "resolve/survey.h"

#include "arguments.h"
#include "dwarf/code.h"
#include "dwarf/symbols.h"

/* A structure or array is there if any piece of it is. */
static bool has_some_piece(struct location location)
{
    for (unsigned i = 0; i < location.count; i++) {
        if (location.pieces[i].kind != PIECE_MISSING)
            return true;
    }
    return false;
}

static enum availability availability_of(const struct argument_site *site,
                                         const struct variable *variable)
{
    struct image *image = site->fetch.target->image;
    struct value value = value_of_variable(image, &site->place, variable);
    enum shape_kind kind = value_shape(image, &value).kind;
    struct field field = {.is_from_entry =
                              site->fetch.is_return && variable->kind == VARIABLE_PARAMETER};
    g_autoptr(GError) reason = NULL;

    if (site->fetch.is_return && variable->kind == VARIABLE_LOCAL)
        return UNAVAILABLE_HERE;
    if (kind == SHAPE_STRUCT || kind == SHAPE_ARRAY)
        return !has_some_piece(value.location) ? UNAVAILABLE_HERE
               : field.is_from_entry           ? AVAILABLE_TO_TRACE
                                               : AVAILABLE;
    if (field_from_value(site, value, NULL, &field, &reason) &&
        field_is_deliverable(site, &field, &reason))
        return AVAILABLE;
    return error_is(reason, ERROR_NEEDS_TRACE) ? AVAILABLE_TO_TRACE : UNAVAILABLE_HERE;
}

/* NULL if it has none. */
static const char *describe_ranges(struct image *image, const struct place *place,
                                   const struct variable *variable)
{
    g_autoptr(GArray) ranges = variable_ranges(place, variable);
    g_autoptr(GString) text = g_string_new(NULL);
    const struct symbol *last = NULL;

    FOR_EACH (struct range, range, ranges) {
        const struct symbol *symbol = symbol_at(image, range->start);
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
    return last ? image_keep_string(image, g_string_append_c(text, ']')->str) : NULL;
}

static int compare_variables(const void *a, const void *b)
{
    const struct surveyed_variable *first = a, *second = b;
    return strcmp(first->type, second->type) ?: strcmp(first->name, second->name);
}

static GArray *survey_site(const struct argument_site *site, const struct survey_options *options)
{
    struct image *image = site->fetch.target->image;
    g_autoptr(GArray) variables = variables_at(image, &site->place, options->with_globals);
    GArray *surveyed = ARRAY_OF(struct surveyed_variable);

    FOR_EACH (struct variable, variable, variables) {
        if (!filter_matches(options->filter, variable->name))
            continue;
        struct surveyed_variable entry = {variable->name,
                                          .availability = availability_of(site, variable)};
        if (entry.availability == UNAVAILABLE_HERE && !options->with_ranges)
            continue;
        g_autofree char *type = variable_type_name(variable);
        entry.type = image_keep_string(image, type);
        entry.ranges = options->with_ranges ? describe_ranges(image, &site->place, variable) : NULL;
        if (entry.availability == UNAVAILABLE_HERE && !entry.ranges)
            entry.availability = UNAVAILABLE_ANYWHERE;
        g_array_append_val(surveyed, entry);
    }
    g_array_sort(surveyed, compare_variables);
    return surveyed;
}

static void clear_site(void *site)
{
    g_array_unref(((struct surveyed_site *)site)->variables);
}

GArray *survey_variables(const struct target *target, const struct spec *spec,
                         const struct survey_options *options, GError **error)
{
    g_autoptr(GPtrArray) ignored = g_ptr_array_new_with_free_func(g_free);
    symbols_prepare(target->image, false);
    if (!image_dwarf(target->image, error))
        return NULL;
    g_autoptr(GArray) spots = spots_find(
        target->image, spec, &(struct spot_options){options->plan.no_inlines, ignored}, error);
    if (!spots)
        return NULL;
    if (image_debug_gap(target->image) &&
        !g_array_index(spots, struct spot, 0).place.instance.die.addr)
        return FAIL_NULL(error, ERROR_FAILED, "%s", image_debug_gap(target->image));

    g_autoptr(GArray) sites = ARRAY_OF(struct surveyed_site);
    g_array_set_clear_func(sites, clear_site);
    FOR_EACH (struct spot, spot, spots) {
        struct argument_site site = argument_site_for(target, spec, spot, &options->plan, true);
        g_array_append_val(sites, ((struct surveyed_site){site.fetch.is_return ? site.place.address
                                                                               : site.fetch.address,
                                                          survey_site(&site, options)}));
    }
    return code_was_readable(target->image, error) ? g_steal_pointer(&sites) : NULL;
}

static void append_sorted_once(GPtrArray *names, GPtrArray *more)
{
    g_ptr_array_sort(more, compare_strings);
    for (unsigned i = 0; i < more->len; i++) {
        if (!i || strcmp(more->pdata[i], more->pdata[i - 1]) != 0)
            g_ptr_array_add(names, more->pdata[i]);
    }
}

static const char *listed_name(struct image *image, const struct symbol *symbol,
                               const struct filter *filter, bool demangled)
{
    /* Nearly all of a kernel's names need no work. */
    if (!g_str_has_prefix(symbol->name, "_Z") && !g_str_has_prefix(symbol->name, "_R") &&
        tracefs_can_name(symbol->name))
        return filter_matches(filter, symbol->name) ? symbol->name : NULL;
    g_autofree char *name = demangled ? symbol_display_name(symbol)
                                      : g_strndup(symbol->name, strcspn(symbol->name, "@"));
    g_autofree char *quoted = filter_matches(filter, name) ? spec_quote_name(name) : NULL;
    return image_keep_string(image, quoted);
}

GPtrArray *survey_functions(struct image *image, const struct filter *filter, bool demangled)
{
    GPtrArray *names = g_ptr_array_new();
    g_autoptr(GPtrArray) functions = g_ptr_array_new();
    g_autoptr(GPtrArray) marker_names = g_ptr_array_new();
    g_autoptr(GArray) markers = sdt_markers(image);
    size_t count;
    const struct symbol *symbols = symbols_all(image, &count);

    for (const struct symbol *symbol = symbols; symbol < symbols + count; symbol++) {
        bool is_listed = symbol->type != SYMBOL_LABEL && symbol_is_function(image, symbol);
        const char *name = is_listed ? listed_name(image, symbol, filter, demangled) : NULL;
        if (name)
            g_ptr_array_add(functions, (void *)name);
    }
    FOR_EACH (struct sdt_marker, marker, markers) {
        g_autofree char *name = g_strdup_printf("%%sdt_%s:%s", marker->provider, marker->name);
        if (filter_matches(filter, name + 1) || filter_matches(filter, name))
            g_ptr_array_add(marker_names, (void *)image_keep_string(image, name));
    }
    append_sorted_once(names, functions);
    append_sorted_once(names, marker_names);
    return names;
}
