/* --add and -D */
#include "actions.h"

#include <signal.h>

static const int stop_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};

/* Held back from here on, so that a half-made add is undone before the process ends. */
static void block_stop_signals(void)
{
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < G_N_ELEMENTS(stop_signals); i++)
        sigaddset(&set, stop_signals[i]);
    sigprocmask(SIG_BLOCK, &set, NULL);
}

static bool is_stop_pending(void)
{
    sigset_t set;
    sigpending(&set);
    for (size_t i = 0; i < G_N_ELEMENTS(stop_signals); i++) {
        if (sigismember(&set, stop_signals[i]))
            return true;
    }
    return false;
}

static json_object *json_event(const struct plan *plan, const struct plan_event *event)
{
    g_autofree char *name = g_strconcat(event->group, ":", event->name, NULL);
    json_object *object = json_object_new_object();
    json_put(object, "event", json_text(name));
    json_put(object, "spec", json_text(plan->spec->text));
    return object;
}

static void print_json_site(const struct plan *plan, const struct plan_event *event,
                            const struct site *site, const char *definition)
{
    g_autofree char *label = site_label(plan->target->image, site->address);
    json_object *object = json_event(plan, event);
    json_put(object, "site", json_text(label));
    json_put(object, "address", json_address(site->address));
    json_put(object, "definition", json_text(definition));
    print_json(object);
}

static void print_bootconfig(const struct plan *plan, const struct plan_event *event)
{
    g_autoptr(GString) line = g_string_new(NULL);
    g_string_printf(line, "ftrace.event.kprobes.%s.probes +=", event->name);
    FOR_EACH (struct site, site, event->sites) {
        g_autofree char *definition = site_definition(plan, event, site);
        const char *place = strchr(definition, ' ') + 1;
        int length = (int)strcspn(place, " ");
        g_string_append_printf(line, "%s '%.*s%s%s'", line->str[line->len - 1] == '=' ? "" : ",",
                               length, place, *definition == 'r' ? "%return" : "", place + length);
    }
    print_line("%s", line->str);
}

static void print_definitions(const struct plan *plan, const struct probe_options *options)
{
    FOR_EACH_POINTER (struct plan_event, event, plan->events) {
        if (options->bootconfig) {
            print_bootconfig(plan, event);
            continue;
        }
        FOR_EACH (struct site, site, event->sites) {
            g_autofree char *definition = site_definition(plan, event, site);
            if (options->common.json)
                print_json_site(plan, event, site, definition);
            else
                print_line("%s", definition);
        }
    }
}

bool show_definitions(struct probe_options *options, struct targets *targets, GError **error)
{
    g_autoptr(GPtrArray) plans = requests_parse(&options->common, error)
                                     ? requests_plan(&options->common, targets, NULL, error)
                                     : NULL;
    if (!plans || !plans_settle_names(plans, NULL, true, error))
        return false;
    FOR_EACH_POINTER (struct plan, plan, plans) {
        if (options->bootconfig && plan->target->probe_kind == PROBE_USER)
            return FAIL(error, ERROR_USAGE, "Error: --bootconfig is only for kernel probes.");
    }
    FOR_EACH_POINTER (struct plan, plan, plans) {
        if (plan->target->descriptor >= 0)
            say("Warning: tracefs cannot take the path %s. Open it as descriptor %d in the process "
                "that writes these lines.",
                plan->target->path, plan->target->descriptor);
        if (plan_uses_file_offsets(plan))
            say("Warning: some kernels, such as 6.1, add the offset in @+OFFSET twice. --add and "
                "trace test for that; -D cannot.");
        print_definitions(plan, options);
    }
    return true;
}

static bool has_field_for(const struct plan_event *event, unsigned argument)
{
    GArray *fields = g_array_index(event->sites, struct site, 0).fields;
    FOR_EACH (struct field, field, fields) {
        if (field->argument == (int)argument)
            return true;
    }
    return false;
}

/* "vfs_read%return with $retval" */
static char *describe_event(const struct plan *plan, const struct plan_event *event)
{
    const struct spec *spec = plan->spec;
    GString *text = g_string_new(spec->point_text);
    const char *lead = " with";

    if (plan->target->path || plan->target->module)
        g_string_append_printf(text, " in %s", plan->target->path ?: plan->target->module);
    for (unsigned i = 0; i < spec->arguments->len; i++) {
        const struct argument *argument = spec->arguments->pdata[i];
        if (argument->kind == ARGUMENT_VARS || argument->kind == ARGUMENT_PARAMS ||
            has_field_for(event, i)) {
            g_string_append_printf(text, "%s %s", lead, argument->text);
            lead = "";
        }
    }
    return g_string_free(text, false);
}

static void announce_event(const struct plan *plan, const struct plan_event *event, bool json)
{
    g_autofree char *name = g_strconcat(event->group, ":", event->name, NULL);
    g_autofree char *description = describe_event(plan, event);
    say("  %-20s (on %s)", name, description);
    FOR_EACH (struct site, site, event->sites) {
        g_autofree char *definition =
            json || output_is_verbose() ? site_definition(plan, event, site) : NULL;
        if (json)
            print_json_site(plan, event, site, definition);
        if (output_is_verbose())
            say("      %s", definition);
    }
}

/* Scripts cut the last five lines off, as in perf's. */
static void announce(GPtrArray *plans, bool json)
{
    const struct plan *first = plans->pdata[0];
    const struct plan_event *last = NULL;

    say("Added new event%s:", plans->len > 1 || first->events->len > 1 ? "s" : "");
    FOR_EACH_POINTER (struct plan, plan, plans) {
        FOR_EACH_POINTER (struct plan_event, event, plan->events) {
            announce_event(plan, event, json);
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
        if (!options->dry_run &&
            !probes_supported(
                tracefs, request->target.kind == IMAGE_PROGRAM ? PROBE_USER : PROBE_KERNEL, error))
            return false;
    }
    if (tracefs)
        common->plan.features = tracefs_features(tracefs);
    g_autoptr(GPtrArray) plans =
        requests_plan(common, targets, options->dry_run ? NULL : tracefs, error);
    if (!plans)
        return false;

    AUTO_CLOSE int lock = options->dry_run ? -1 : probes_lock(tracefs);
    block_stop_signals();
    if (!plans_settle_names(plans, tracefs, options->force, error) ||
        (!options->dry_run && !plans_apply(plans, tracefs, is_stop_pending, error)))
        return false;
    announce(plans, common->json);
    return true;
}
