#include "receivers.h"

#include "../capture/arguments.h"
#include "../names/tree_names.h"
#include "../points/moves.h"
#include "../points/points.h"
#include "../target/loaded_modules.h"
#include "../target/workload_files.h"
#include "dwarf/frames.h"

struct receiver_search {
    const struct object_planner *planner;
    const struct type *pointer;
    unsigned earlier_probes; /* how many the planner had before */
    GHashTable *entries;     /* of the current target's functions that have been considered */
    GPtrArray *unreadable;   /* the names of the functions whose parameter cannot be probed */
};

static bool has_parameter(const struct site *site, const struct type *pointer)
{
    const struct prototype *prototype = instance_prototype(site->place.instance);

    for (unsigned i = 0; i < prototype->parameter_count; i++) {
        if (type_takes_pointer(prototype->parameters[i].type, pointer))
            return true;
    }
    return false;
}

/* The probe that chooses or ends an object shows its function as well. */
static bool is_probed_already(const struct receiver_search *search, const struct site *site,
                              const struct variable *parameter)
{
    for (unsigned i = 0; i < search->earlier_probes; i++) {
        const struct site *other =
            &g_array_index(search->planner->probes, struct object_probe, i).site;

        if (other->target == site->target && other->entry == site->entry && !other->is_return &&
            strcmp(g_array_index(other->captures, struct capture, OBJECT_FIELD_ADDRESS).name,
                   parameter->name) == 0)
            return true;
    }
    return false;
}

/* The kernel's sites are checked later, as most of them become hooks. */
static bool add_probe(const struct receiver_search *search, struct site site,
                      const struct capture *pointer, const struct capture *previous)
{
    g_autoptr(GArray) needed = site.captures =
        g_array_append_vals(ARRAY_OF(struct capture), pointer, 1);
    struct probe_addresses addresses = {.each = {site.address}};

    if (previous->expr)
        g_array_append_vals(needed, previous, 1);
    if (target_is_program(site.target) && !site_find_addresses(&site, &addresses, NULL))
        return false;
    site.address = addresses.each[0];
    object_add_probe(search->planner, OBJECT_PASSED, &site,
                     (const struct capture *[OBJECT_FIELD_COUNT]){
                         [OBJECT_FIELD_ADDRESS] = pointer, [OBJECT_FIELD_OTHER] = previous});
    return true;
}

static void add_function(const struct receiver_search *search, const struct spec *spec,
                         struct site site)
{
    struct arena *trees = site.target->image->trees;
    struct capture previous = capture_of_address("", NULL);
    bool has_probe = false;

    site_reach_variables(&site, &(struct plan_request){.spec = spec});
    site.function = name_in_tree(&site, &spec->point);
    g_autoptr(GArray) variables = variables_at(&site.place, SCOPE_FUNCTION);
    FOR_EACH (const struct variable, variable, variables) {
        struct value value = {.type = variable_type(&site.place, variable)};
        const char *why;

        if (variable->kind != VARIABLE_PARAMETER ||
            !type_takes_pointer(value.type, search->pointer))
            continue;
        value.location = variable_location(&site.place, variable);
        struct capture pointer = capture_of_address("", value_read(trees, &value, &why));
        has_probe |= is_probed_already(search, &site, variable) ||
                     (pointer.expr && add_probe(search, site, &pointer, &previous));
        previous = pointer.expr ? pointer : previous;
    }
    if (!has_probe)
        g_ptr_array_add(search->unreadable, (void *)site.function);
}

static void add_matches(const struct receiver_search *search, const struct target *target,
                        const struct spec *spec)
{
    g_autoptr(Diagnostics) ignored = diagnostics_new();
    struct point_options options = {.diagnostics = ignored, .no_inlines = true};
    g_autoptr(GArray) sites = point_find_sites(target, spec, &options, NULL);

    for (unsigned i = 0; sites && i < sites->len; i++) {
        const struct site *site = &g_array_index(sites, struct site, i);

        if (site->entry && site->place.instance && has_parameter(site, search->pointer) &&
            (!target_is_program(target) ||
             !frame_denies_call(target->image->info, site->place.address)) &&
            g_hash_table_add(search->entries, KEY(site->entry)))
            add_function(search, spec, *site);
    }
}

static bool knows_type(const struct target *target, const struct type *pointer)
{
    const struct type *object = type_target(pointer);
    if (type_kind(object) != TYPE_STRUCT || !debug_info_is_at_hand(target->image->info) ||
        !image_load_source(target->image, NULL))
        return false;
    g_autoptr(GPtrArray) found = types_named(
        target->image->source, &(struct type_query){.name = type_plain_name(object)}, NULL);
    return found && found->len;
}

static void add_target(GPtrArray *found, struct target *target)
{
    if (target && !g_ptr_array_find(found, target, NULL))
        g_ptr_array_add(found, target);
}

static GPtrArray *targets_to_search(const struct object_planner *planner,
                                    const struct type *pointer)
{
    struct targets *targets = planner->request->targets;
    GPtrArray *found = g_ptr_array_new();

    if (target_is_program(planner->home)) {
        add_target(found, (struct target *)planner->home);
        FOR_EACH_POINTER (const struct workload_file, file, workload_files(targets)) {
            struct target *target = targets_get(
                targets, (struct target_request){.kind = BINARY_PROGRAM, .name = file->path}, NULL);
            if (target && knows_type(target, pointer))
                add_target(found, target);
        }
        return found;
    }
    add_target(found, targets_get(targets, (struct target_request){.kind = BINARY_KERNEL}, NULL));
    FOR_EACH_POINTER (const char, name, loaded_module_names(targets)) {
        struct target_request module = {.kind = BINARY_MODULE, .name = name, .is_loaded = true};
        add_target(found, g_strcmp0(name, planner->home->module) == 0
                              ? (struct target *)planner->home
                              : targets_get(targets, module, NULL));
    }
    return found;
}

static GPtrArray *parse_globs(const GPtrArray *globs, GError **error)
{
    g_autoptr(GPtrArray) specs = g_ptr_array_new_with_free_func((GDestroyNotify)spec_free);

    for (unsigned i = 0; i < MAX(globs->len, 1); i++) {
        struct spec *spec = spec_parse(globs->len ? globs->pdata[i] : "*", error);
        if (!spec)
            return NULL;
        g_ptr_array_add(specs, spec);
        if (spec->point.kind != POINT_FUNCTION || spec->point.detail != ON_ENTRY ||
            spec->arguments->len)
            return FAIL_NULL(error, ERROR_USAGE,
                             "Error: --in takes a function's name or a glob, not '%s'.",
                             spec->text);
    }
    return g_steal_pointer(&specs);
}

bool receivers_add(const struct object_planner *planner, const struct type *pointer,
                   const GPtrArray *globs, GError **error)
{
    g_autoptr(GPtrArray) specs = parse_globs(globs, error);
    if (!specs)
        return false;
    g_autoptr(GPtrArray) targets = targets_to_search(planner, pointer);
    g_autoptr(GHashTable) entries = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) unreadable = g_ptr_array_new();
    struct receiver_search search = {.planner = planner,
                                     .pointer = pointer,
                                     .earlier_probes = planner->probes->len,
                                     .entries = entries,
                                     .unreadable = unreadable};
    unsigned functions = 0;

    FOR_EACH_POINTER (const struct target, target, targets) {
        if (!image_load_source(target->image, NULL))
            continue;
        FOR_EACH_POINTER (const struct spec, spec, specs)
            add_matches(&search, target, spec);
        functions += g_hash_table_size(entries);
        g_hash_table_remove_all(entries);
    }
    g_autofree char *name = type_name(pointer);
    g_autofree char *list = names_in_brief(unreadable, MOST_NAMES_IN_MESSAGE);
    if (unreadable->len)
        diagnostics_warn(planner->request->diagnostics, WARNING_MISSED_HITS, NULL,
                         "these functions are not shown, because their %s cannot be read: %s.",
                         name, list);
    return functions || !globs->len ||
           FAIL(error, ERROR_FAILED, "No function that --in names has a parameter of type %s.",
                name);
}
