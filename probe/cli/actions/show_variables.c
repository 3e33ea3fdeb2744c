/* Implements -V, which lists the variables at a point, and -F, which lists functions or
 * tracepoints. */
#include "actions.h"

#include "engine/tracefs_engine.h"
#include "engine/tracepoint_catalog.h"
#include "resolve/code_frames.h"
#include "resolve/survey.h"

static void print_json_site(const struct spec *spec, const struct surveyed_site *site,
                            const char *label)
{
    json_object *object = json_object_new_object(), *variables = json_object_new_array();
    FOR_EACH (struct surveyed_variable, variable, site->variables) {
        json_object *entry = json_object_new_object();
        json_put(entry, "name", json_text(variable->name));
        json_put(entry, "type", json_text(variable->type));
        json_put(entry, "available",
                 json_object_new_boolean(variable->availability == AVAILABLE ||
                                         variable->availability == AVAILABLE_TO_TRACE));
        json_put(entry, "trace_only",
                 json_object_new_boolean(variable->availability == AVAILABLE_TO_TRACE));
        if (variable->ranges)
            json_put(entry, "ranges", json_text(variable->ranges));
        json_object_array_add(variables, entry);
    }
    json_put(object, "spec", json_text(spec->text));
    json_put(object, "site", json_text(label));
    json_put(object, "address", site->tracepoint ? NULL : json_address(site->address));
    json_put(object, "variables", variables);
    print_json(object);
}

static void print_site(const struct surveyed_site *site, const char *label,
                       const struct survey_options *options)
{
    static const char *const tags[] = {[AVAILABLE] = "[VAL]\t",
                                       [AVAILABLE_TO_TRACE] = "[VAL]\t",
                                       [UNAVAILABLE_HERE] = "[INV]\t",
                                       [UNAVAILABLE_ANYWHERE] = "[OPT]\t"};
    print_line("\t@<%s>", label);
    FOR_EACH (struct surveyed_variable, variable, site->variables) {
        g_autofree char *ranges =
            variable->ranges ? g_strdup_printf("\t@<%s>", variable->ranges) : NULL;
        print_line("\t\t%s%s\t%s%s%s", options->with_ranges ? tags[variable->availability] : "",
                   variable->type, variable->name, ranges ?: "",
                   variable->availability == AVAILABLE_TO_TRACE ? "\t(trace only)" : "");
    }
    if (!site->variables->len)
        print_line("\t\t(No matched variables)");
}

static void print_sites(const struct spec *spec, const GArray *sites,
                        const struct probe_options *options, const struct survey_options *survey)
{
    output_page();
    if (!options->common.json)
        print_line("Available variables at %s", spec->point_text);
    FOR_EACH (struct surveyed_site, site, sites) {
        const struct tracepoint *tracepoint = site->tracepoint;
        g_autofree char *label = tracepoint
                                     ? g_strconcat(tracepoint->system, ":", tracepoint->name, NULL)
                                     : address_label(site->image, site->address);
        if (options->common.json)
            print_json_site(spec, site, label);
        else
            print_site(site, label, survey);
    }
}

bool show_variables(struct probe_options *options, struct targets *targets, GError **error)
{
    g_autoptr(Filter) filter = filter_parse(options->filter ?: "!__k???tab_* & !__crc_*", error);
    g_autoptr(Engine) engine =
        tracefs_engine_new(&(struct tracefs_engine_options){.is_dry_run = true});
    g_autoptr(Diagnostics) diagnostics = diagnostics_new();
    g_autoptr(Arena) arena = arena_new();
    struct survey_options survey = {.target = options->common.target,
                                    .diagnostics = diagnostics,
                                    .capabilities = &engine->capabilities,
                                    .scope = options->externs ? SCOPE_WITH_GLOBALS : SCOPE_FUNCTION,
                                    .no_inlines = options->common.plan.no_inlines,
                                    .with_ranges = options->range,
                                    .filter = filter};
    if (!filter)
        return false;

    FOR_EACH_POINTER (const char, subject, options->subjects) {
        g_autoptr(Spec) spec = spec_parse(subject, error);
        if (spec && spec->arguments->len)
            return FAIL(
                error, ERROR_USAGE,
                "Semantic error: -V takes a point without arguments; --filter picks variables.");
        if (spec && spec->point.kind == POINT_TRACEPOINT && !survey.tracepoints) {
            survey.tracepoints = tracepoint_catalog_open(arena, error);
            if (!survey.tracepoints)
                return false;
        }
        g_autoptr(GArray) sites = spec ? survey_variables(targets, spec, &survey, error) : NULL;
        say_diagnostics(diagnostics);
        if (!sites)
            return false;
        print_sites(spec, sites, options, &survey);
    }
    return show_types(options, targets, error);
}

/* Symbols and debug information may spell a closure, an operator or a generic function
 * differently. */
static const char *qualified_name_in(const struct probe_options *options)
{
    const char *text = options->subjects->len == 1 ? options->subjects->pdata[0] : "";
    return options->common.target.kind == BINARY_PROGRAM && strpbrk(text, ":.<\"") ? text : NULL;
}

static GPtrArray *find_functions(struct probe_options *options, struct targets *targets,
                                 GError **error)
{
    g_autoptr(GError) fault = NULL;
    g_autoptr(Filter) filter = subjects_filter(options, options->filter ?: "!_*", &fault);
    const char *name = qualified_name_in(options);
    struct target *target = targets_get(targets, options->common.target, error);
    if (!target)
        return NULL;
    bool demangles = target_is_program(target) ? options->demangle : options->demangle_kernel;
    enum name_spelling spelling = demangles ? NAMES_DEMANGLED : NAMES_AS_LINKED;
    g_autoptr(GPtrArray) names =
        filter ? survey_functions(target, filter, spelling) : g_ptr_array_new();

    if (!names->len && name)
        g_ptr_array_extend_and_steal(names, survey_symbols_of(target, name, spelling));
    if (names->len || filter)
        return g_steal_pointer(&names);
    error_pass(error, &fault);
    return NULL;
}

/* No kernel function has a colon in its name. */
static bool asks_for_tracepoints(const struct probe_options *options)
{
    bool has_colon = options->filter && strchr(options->filter, ':');
    FOR_EACH_POINTER (const char, subject, options->subjects)
        has_colon |= strchr(subject, ':') != NULL;
    return has_colon && options->common.target.kind == BINARY_KERNEL;
}

static GPtrArray *find_tracepoints(struct probe_options *options, GError **error)
{
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(Filter) filter = subjects_filter(options, options->filter ?: "*", error);
    const struct tracepoint_catalog *catalog =
        filter ? tracepoint_catalog_open(arena, error) : NULL;
    if (!catalog)
        return NULL;
    GPtrArray *names = tracepoint_names(catalog);

    for (unsigned i = names->len; i-- > 0;) {
        if (!filter_matches(filter, names->pdata[i]))
            g_ptr_array_remove_index(names, i);
    }
    return names;
}

bool show_functions(struct probe_options *options, struct targets *targets, GError **error)
{
    bool lists_tracepoints = asks_for_tracepoints(options);
    g_autoptr(GPtrArray) names = lists_tracepoints ? find_tracepoints(options, error)
                                                   : find_functions(options, targets, error);
    if (!names)
        return false;
    g_autoptr(GString) line = g_string_new(NULL);

    output_page();
    FOR_EACH_POINTER (const char, name, names) {
        if (options->common.json) {
            json_object *object = json_object_new_object();
            json_put(object,
                     lists_tracepoints ? "tracepoint"
                     : *name == '%'    ? "marker"
                                       : "function",
                     json_text(name));
            print_json(object);
        } else {
            append_safe(line, name);
            print_built(g_string_append_c(line, '\n'));
        }
    }
    return true;
}
