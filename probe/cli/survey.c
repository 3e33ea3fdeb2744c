/* -V and -F */
#include "actions.h"

#include "engine/tracefs_engine.h"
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
    json_put(object, "address", json_address(site->address));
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

bool show_variables(struct probe_options *options, struct targets *targets, GError **error)
{
    g_autoptr(Filter) filter = filter_parse(options->filter ?: "!__k???tab_* & !__crc_*", error);
    g_autoptr(Engine) engine =
        tracefs_engine_new(&(struct tracefs_engine_options){.is_dry_run = true});
    g_autoptr(Diagnostics) diagnostics = diagnostics_new();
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
        g_autoptr(GArray) sites = spec ? survey_variables(targets, spec, &survey, error) : NULL;
        say_diagnostics(diagnostics);
        if (!sites)
            return false;
        output_page();
        if (!options->common.json)
            print_line("Available variables at %s", spec->point_text);
        FOR_EACH (struct surveyed_site, site, sites) {
            g_autofree char *label = address_label(site->image, site->address);
            if (options->common.json)
                print_json_site(spec, site, label);
            else
                print_site(site, label, &survey);
        }
    }
    return show_types(options, targets, error);
}

bool show_functions(struct probe_options *options, struct targets *targets, GError **error)
{
    g_autoptr(Filter) filter = subjects_filter(options, options->filter ?: "!_*", error);
    struct target *target = filter ? targets_get(targets, options->common.target, error) : NULL;
    if (!target)
        return false;
    bool demangles = target_is_program(target) ? options->demangle : options->demangle_kernel;
    g_autoptr(GPtrArray) names =
        survey_functions(target, filter, demangles ? NAMES_DEMANGLED : NAMES_AS_LINKED);
    g_autoptr(GString) line = g_string_new(NULL);

    output_page();
    FOR_EACH_POINTER (const char, name, names) {
        if (options->common.json) {
            json_object *object = json_object_new_object();
            json_put(object, *name == '%' ? "marker" : "function", json_text(name));
            print_json(object);
        } else {
            append_safe(line, name);
            print_built(g_string_append_c(line, '\n'));
        }
    }
    return true;
}
