/* Finds the tracepoints that a spec names, and the names and types of their arguments in BTF. */
#include "system_call_sites.h"

#include "resolve/nearest.h"
#include "tracepoint_scope.h"
#include "tracepoint_target.h"

/* Returns the loaded module that defines the tracepoint, or NULL. The caller frees it. */
static char *module_of(struct targets *targets, const char *name)
{
    g_autofree char *symbol = g_strconcat(" __traceiter_", name, "\t[", NULL);
    const char *found = strstr(targets_kallsyms(targets), symbol);
    const char *module = found ? found + strlen(symbol) : NULL;
    return module ? g_strndup(module, strcspn(module, "]")) : NULL;
}

static const struct prototype *prototype_in(const struct tracepoint_target *target,
                                            const char *name)
{
    return target->types ? btf_tracepoint_prototype(target->types, name) : NULL;
}

static bool points_to_constant_text(const struct type *type)
{
    return type_is_address(type) && type_is_constant(type_target(type)) &&
           strcmp(type_plain_name(type_target(type)), "char") == 0;
}

/* The first parameter is the private data of the tracepoint's callback. */
static void add_arguments(struct tracepoint_scope *scope, const struct prototype *prototype)
{
    struct arena *trees = scope->instance.source->trees;

    for (unsigned i = 1; i < prototype->parameter_count; i++) {
        const struct parameter *parameter = &prototype->parameters[i];
        bool is_string = points_to_constant_text(parameter->type);
        const struct type *type =
            is_string ? type_pointer_to(trees, type_target(parameter->type)) : parameter->type;
        tracepoint_scope_add_argument(scope, parameter->name, type)->is_string = is_string;
    }
}

static bool add_tracepoint(const struct tracepoint_query *query, const char *event, GArray *sites,
                           GError **error)
{
    g_auto(GStrv) parts = g_strsplit(event, ":", 2);
    const struct tracepoint_target *target = tracepoint_target_get(query->targets, NULL);
    /* All the events of this system are made from two tracepoints in another. */
    bool is_derived = strcmp(parts[0], "syscalls") == 0;
    const struct prototype *prototype = is_derived ? NULL : prototype_in(target, parts[1]);
    g_autofree char *module = prototype || is_derived ? NULL : module_of(query->targets, parts[1]);

    if (module) {
        target = tracepoint_target_get(query->targets, module);
        prototype = prototype_in(target, parts[1]);
    }
    struct tracepoint_scope *scope = tracepoint_scope_new(
        &target->target,
        (struct tracepoint){.system = parts[0], .name = parts[1], .has_arguments = prototype});
    scope->fields =
        query->catalog->fields(query->catalog, event, target->target.image->trees, error);
    if (!scope->fields)
        return false;
    if (prototype)
        add_arguments(scope, prototype);
    struct site site = tracepoint_scope_site(scope, &target->target);
    g_array_append_val(sites, site);
    return true;
}

static bool fail_no_match(const struct tracepoint_query *query, const char *glob, GError **error)
{
    g_autoptr(GPtrArray) all = tracepoint_names(query->catalog);
    struct nearest nearest = nearest_to(glob);

    FOR_EACH_POINTER (const char, name, all) {
        nearest_consider(&nearest, name);
        if (strcmp(strchr(name, ':'), strchr(glob, ':')) == 0)
            nearest_rank(&nearest, name, 1);
    }
    g_autofree char *question = nearest_question(&nearest);
    return FAIL_WITH_HINT(
        error, ERROR_NOT_FOUND, question ?: "cprobe -F '*:*' lists them.", "No %s matches '%s'.",
        point_is_system_call(&query->spec->point) ? "system call" : "tracepoint", glob);
}

static bool add_tracepoints(const struct tracepoint_query *query, const char *glob, GArray *sites,
                            GError **error)
{
    g_autoptr(GPtrArray) events = query->catalog->matching(query->catalog, glob);
    FOR_EACH_POINTER (const char, event, events) {
        if (!add_tracepoint(query, event, sites, error))
            return false;
    }
    return true;
}

GArray *tracepoint_sites(const struct tracepoint_query *query, GError **error)
{
    if (!tracepoint_target_check(query->targets, error))
        return NULL;
    const struct point *point = &query->spec->point;
    g_autofree char *glob = g_strconcat(point->provider, ":", point->name, NULL);
    g_autoptr(GArray) sites = ARRAY_OF(struct site);
    bool is_added = point_is_system_call(point) ? system_call_sites_add(query, sites, error)
                                                : add_tracepoints(query, glob, sites, error);

    if (!is_added || (!sites->len && !fail_no_match(query, glob, error)))
        return NULL;
    return g_steal_pointer(&sites);
}

GPtrArray *tracepoint_names(const struct tracepoint_catalog *catalog)
{
    GPtrArray *names = catalog->matching(catalog, "*:*");
    system_call_specs_add(names);
    g_ptr_array_sort(names, compare_strings);
    return names;
}
