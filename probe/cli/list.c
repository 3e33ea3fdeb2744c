/* --list */
#include "actions.h"
#include "show.h"

static const char *object_of(const struct probe_site *site)
{
    return site->kind == PROBE_USER ? site->base : site->module;
}

static void print_json_site(const char *name, const struct probe_site *site,
                            const struct probe_origin *origin, GArray *frames)
{
    json_object *object = json_object_new_object(), *fields = json_object_new_array(),
                *stack = json_object_new_array();
    FOR_EACH_POINTER (char, field, site->argument_names)
        json_object_array_add(fields, json_text(field));
    FOR_EACH (struct code_frame, frame, frames)
        json_object_array_add(stack,
                              json_frame(frame, object_of(site) ?: "vmlinux", origin->address));
    json_put(object, "event", json_text(name));
    json_put(object, "point", json_text(origin->point));
    json_put(object, "function", json_text(origin->function));
    json_put(object, "file", json_text(origin->file));
    json_put(object, "line", origin->line ? json_object_new_int64(origin->line) : NULL);
    json_put(object, "object", json_text(object_of(site) ?: "vmlinux"));
    json_put(object, "address", origin->image ? json_address(origin->address) : NULL);
    json_put(object, "return", json_object_new_boolean(site->is_return));
    json_put(object, "arguments", fields);
    json_put(object, "definition", json_text(site->line));
    json_put(object, "stack", stack);
    print_json(object);
}

static void print_site(const char *name, const struct probe_site *site,
                       const struct probe_origin *origin, GArray *frames)
{
    g_autoptr(GString) rest = g_string_new(NULL);
    if (object_of(site))
        g_string_append_printf(rest, " in %s", object_of(site));
    for (unsigned i = 0; i < site->argument_names->len; i++)
        g_string_append_printf(rest, "%s %s", i ? "" : " with",
                               (char *)site->argument_names->pdata[i]);
    print_line("  %-20s (on %s%s)", name, origin->point, rest->str);

    FOR_EACH (struct code_frame, frame, frames) {
        g_autofree char *label =
            frame->is_inlined ? NULL : site_label(origin->image, origin->address);
        if (frame->file)
            print_line("      %s at %s:%u (%s)", frame->function, frame->file, frame->line,
                       label ?: "inlined");
        else
            print_line("      %s", label ?: frame->function);
    }
}

static int compare_sites(const void *a, const void *b)
{
    const struct probe_site *first = *(struct probe_site *const *)a,
                            *second = *(struct probe_site *const *)b;
    return COMPARE(first->kind, second->kind) ?: strcmp(first->group, second->group) ?: strcmp(first->name, second->name);
}

bool list_probes(struct probe_options *options, struct targets *targets, GError **error)
{
    g_autoptr(Filter) filter = subjects_filter(options, "*", error);
    g_autoptr(Tracefs) tracefs = filter ? tracefs_open(error) : NULL;
    g_autoptr(GPtrArray) sites = tracefs ? probe_sites_read(tracefs, error) : NULL;
    if (!sites || (options->common.targets.vmlinux &&
                   !targets_get(targets, (struct target_request){IMAGE_KERNEL}, error)))
        return false;

    g_ptr_array_sort(sites, compare_sites);
    FOR_EACH_POINTER (struct probe_site, site, sites) {
        if (!filter_matches_event(filter, site->group, site->name))
            continue;
        struct probe_origin origin = probe_origin_of(targets, site);
        bool wants_frames = origin.image && (options->common.json || output_is_verbose());
        g_autoptr(GArray) frames = wants_frames ? code_frames_at(origin.image, origin.address)
                                                : ARRAY_OF(struct code_frame);
        g_autofree char *name = g_strconcat(site->group, ":", site->name, NULL);
        (options->common.json ? print_json_site : print_site)(name, site, &origin, frames);
        g_free(origin.point);
    }
    return true;
}
