/* Implements --list, which lists the existing probes with their source positions. */
#include "../views/value_text.h"
#include "actions.h"
#include "engine/added_probes.h"
#include "resolve/code_frames.h"

static const char *object_of(const struct listed_probe *probe)
{
    return probe->kind == PROBE_USER ? probe->base : probe->module;
}

static void print_json_probe(const char *name, const struct listed_probe *probe,
                             const struct probe_origin *origin, GArray *frames)
{
    json_object *object = json_object_new_object(), *fields = json_object_new_array(),
                *stack = json_object_new_array();
    FOR_EACH_POINTER (char, field, probe->argument_names)
        json_object_array_add(fields, json_text(field));
    FOR_EACH (struct code_frame, frame, frames)
        json_object_array_add(stack,
                              json_frame(frame, object_of(probe) ?: "vmlinux", origin->address));
    json_put(object, "event", json_text(name));
    json_put(object, "point", json_text(origin->point));
    json_put(object, "function", json_text(origin->function));
    json_put(object, "file", json_text(origin->file));
    json_put(object, "line", origin->line ? json_object_new_int64(origin->line) : NULL);
    json_put(object, "object", json_text(object_of(probe) ?: "vmlinux"));
    json_put(object, "address", origin->image ? json_address(origin->address) : NULL);
    json_put(object, "return", json_object_new_boolean(probe->is_return));
    json_put(object, "arguments", fields);
    json_put(object, "definition", json_text(probe->line));
    json_put(object, "stack", stack);
    print_json(object);
}

static void print_probe(const char *name, const struct listed_probe *probe,
                        const struct probe_origin *origin, GArray *frames)
{
    g_autoptr(GString) rest = g_string_new(NULL);
    if (object_of(probe))
        g_string_append_printf(rest, " in %s", object_of(probe));
    for (unsigned i = 0; i < probe->argument_names->len; i++)
        g_string_append_printf(rest, "%s %s", i ? "" : " with",
                               (char *)probe->argument_names->pdata[i]);
    print_line("  %-20s (on %s%s)", name, origin->point, rest->str);

    FOR_EACH (struct code_frame, frame, frames) {
        g_autofree char *label =
            frame->is_inlined ? NULL : address_label(origin->image, origin->address);
        if (frame->file)
            print_line("      %s at %s:%u (%s)", frame->function, frame->file, frame->line,
                       label ?: "inlined");
        else
            print_line("      %s", label ?: frame->function);
    }
}

static int compare_probes(const void *a, const void *b)
{
    const struct listed_probe *first = *(struct listed_probe *const *)a,
                              *second = *(struct listed_probe *const *)b;
    if (first->kind != second->kind)
        return first->kind == PROBE_KERNEL ? -1 : 1;
    return strcmp(first->group, second->group) ?: strcmp(first->name, second->name);
}

bool list_probes(struct probe_options *options, struct targets *targets, GError **error)
{
    g_autoptr(Filter) filter = subjects_filter(options, "*", error);
    g_autoptr(Tracefs) tracefs = filter ? tracefs_open(error) : NULL;
    g_autoptr(GPtrArray) probes = tracefs ? listed_probes_read(tracefs, error) : NULL;
    if (!probes || (options->common.targets.vmlinux &&
                    !targets_get(targets, (struct target_request){.kind = BINARY_KERNEL}, error)))
        return false;

    g_ptr_array_sort(probes, compare_probes);
    FOR_EACH_POINTER (struct listed_probe, probe, probes) {
        if (!filter_matches_event(filter, probe->group, probe->name))
            continue;
        struct probe_origin origin = listed_probe_origin(targets, probe);
        bool wants_frames = origin.image && (options->common.json || output_is_verbose());
        g_autoptr(GArray) frames = wants_frames ? code_frames_at(origin.image, origin.address)
                                                : ARRAY_OF(struct code_frame);
        g_autofree char *name = g_strconcat(probe->group, ":", probe->name, NULL);
        (options->common.json ? print_json_probe : print_probe)(name, probe, &origin, frames);
        g_free(origin.point);
    }
    return true;
}
