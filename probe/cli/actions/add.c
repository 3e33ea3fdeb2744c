/* Implements --add, which adds probes, and -D, which prints their definitions. */
#include "actions.h"

#include "engine/tracefs_engine.h"
#include "resolve/code_frames.h"
#include "resolve/refusals.h"

/* One event, and what is needed to print it. */
struct shown_event {
    const struct engine *engine;
    const struct plan *plan;
    const struct probe_event *event;
};

static void print_json_site(const struct shown_event *shown, const struct site *site)
{
    g_autofree char *name = event_full_name(shown->event);
    g_autofree char *label = address_label(site->target->image, site->address);
    g_autofree char *definition = site_definition(shown->engine, shown->event, site);
    json_object *object = json_object_new_object();

    json_put(object, "event", json_text(name));
    json_put(object, "spec", json_text(shown->plan->spec->text));
    json_put(object, "site", json_text(label));
    json_put(object, "address", json_address(site->address));
    json_put(object, "definition", json_text(definition));
    print_json(object);
}

static void print_bootconfig(const struct shown_event *shown)
{
    g_autoptr(GString) line = g_string_new(NULL);
    const char *lead = "";

    g_string_printf(line, "ftrace.event.kprobes.%s.probes +=", shown->event->name);
    FOR_EACH_POINTER (const struct site, site, shown->event->sites) {
        g_autofree char *definition = site_boot_definition(shown->engine, site);
        g_string_append_printf(line, "%s '%s'", lead, definition);
        lead = ",";
    }
    print_line("%s", line->str);
}

static void print_definitions(const struct shown_event *shown, const struct probe_options *options)
{
    if (options->bootconfig) {
        print_bootconfig(shown);
        return;
    }
    FOR_EACH_POINTER (const struct site, site, shown->event->sites) {
        if (options->common.json) {
            print_json_site(shown, site);
        } else {
            g_autofree char *definition = site_definition(shown->engine, shown->event, site);
            print_line("%s", definition);
        }
    }
}

bool show_definitions(struct probe_options *options, struct targets *targets, GError **error)
{
    if (!requests_parse(&options->common, error))
        return false;
    g_autoptr(Engine) engine =
        tracefs_engine_new(&(struct tracefs_engine_options){.is_dry_run = true});
    g_autoptr(GPtrArray) sets = requests_plan(&options->common, targets, engine, error);
    if (!sets || !event_sets_settle_names(sets, NULL, CLASH_ADDS_SUFFIX, error))
        return false;

    FOR_EACH_POINTER (struct event_set, set, sets) {
        if (options->bootconfig && target_is_program(set->plan->target))
            return FAIL(error, ERROR_USAGE, "Error: --bootconfig is only for kernel probes.");
    }
    g_autoptr(Diagnostics) diagnostics = diagnostics_new();
    FOR_EACH_POINTER (struct event_set, set, sets) {
        definitions_warn(set->plan, diagnostics);
        say_diagnostics(diagnostics);
        FOR_EACH_POINTER (struct probe_event, event, set->events)
            print_definitions(
                &(struct shown_event){.engine = engine, .plan = set->plan, .event = event},
                options);
    }
    return true;
}

static bool has_capture_for(const struct probe_event *event, unsigned argument)
{
    const GArray *captures = event_captures(event);
    FOR_EACH (struct capture, capture, captures) {
        if (capture->argument == (int)argument)
            return true;
    }
    return false;
}

/* Returns a description such as "vfs_read%return with $retval". */
static char *describe_event(const struct shown_event *shown)
{
    const struct spec *spec = shown->plan->spec;
    const struct target *target = ((const struct site *)shown->event->sites->pdata[0])->target;
    GString *text = g_string_new(spec->point_text);
    const char *lead = " with";

    if (target->path || target->module)
        g_string_append_printf(text, " in %s", target->path ?: target->module);
    for (unsigned i = 0; i < spec->arguments->len; i++) {
        const struct argument *argument = spec->arguments->pdata[i];
        if (argument->kind == ARGUMENT_VARS || argument->kind == ARGUMENT_PARAMS ||
            has_capture_for(shown->event, i)) {
            g_string_append_printf(text, "%s %s", lead, argument->text);
            lead = "";
        }
    }
    return g_string_free(text, false);
}

static void announce_event(const struct shown_event *shown, const struct common_options *options)
{
    g_autofree char *name = event_full_name(shown->event);
    g_autofree char *description = describe_event(shown);

    say("  %-20s (on %s)", name, description);
    FOR_EACH_POINTER (const struct site, site, shown->event->sites) {
        if (options->json)
            print_json_site(shown, site);
        if (output_is_verbose()) {
            g_autofree char *definition = site_definition(shown->engine, shown->event, site);
            say("      %s", definition);
        }
    }
}

/* Scripts written for perf cut off the last five lines, so their number must not change. */
static void announce(const struct engine *engine, const GPtrArray *sets,
                     const struct common_options *options)
{
    const struct event_set *first = sets->pdata[0];
    const struct probe_event *last = NULL;

    say("Added new event%s:", sets->len > 1 || first->events->len > 1 ? "s" : "");
    FOR_EACH_POINTER (struct event_set, set, sets) {
        FOR_EACH_POINTER (struct probe_event, event, set->events) {
            announce_event(
                &(struct shown_event){.engine = engine, .plan = set->plan, .event = event},
                options);
            last = event->is_sibling ? last : event;
        }
    }
    if (!last)
        return;
    say("%s", "");
    say("You can now use it in all perf tools, such as:");
    say("%s", "");
    say("\tperf record -e %s:%s -aR sleep 1", last->group, last->name);
    say("%s", "");
    hint("Or watch it: cprobe trace -e %s:%s", last->group, last->name);
}

bool add_probes(struct probe_options *options, struct targets *targets, GError **error)
{
    struct common_options *common = &options->common;
    if (!requests_parse(common, error))
        return false;
    g_autoptr(Tracefs) tracefs = tracefs_open(options->dry_run ? NULL : error);
    if (!tracefs && !options->dry_run)
        return false;
    FOR_EACH (struct request, request, common->requests) {
        if (!options->dry_run && !probes_are_supported_in(tracefs, request->target.kind, error))
            return false;
    }
    struct tracefs_engine_options engine_options = {.tracefs = tracefs,
                                                    .is_dry_run = options->dry_run};
    g_autoptr(Engine) engine = tracefs_engine_new(&engine_options);
    g_autoptr(GPtrArray) sets = requests_plan(common, targets, engine, error);
    if (!sets)
        return false;
    FOR_EACH_POINTER (struct event_set, set, sets) {
        if (!options->dry_run && !target_runs_here(set->plan->target, error))
            return false;
    }
    if (!event_sets_add(engine, sets, options->force ? CLASH_ADDS_SUFFIX : CLASH_IS_ERROR, error))
        return false;
    announce(engine, sets, common);
    return true;
}
