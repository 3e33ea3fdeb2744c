#include "resolve/allocators.h"

#include "../points/entry_links.h"
#include "../points/exit_sites.h"
#include "../target/workload_files.h"
#include "allocator_functions.h"
#include "binary/arch.h"
#include "binary/code.h"
#include "resolve/inside_plan.h"
#include "resolve/refusals.h"

struct finder {
    struct targets *targets;
    const struct target *target;
    const struct capabilities *capabilities;
    bool uses_return_probes;
    GArray *sites;
};

static const struct expr *argument_of(const struct site *site, unsigned number)
{
    struct image *image = site->target->image;
    return expr_register(image->trees, binary_arch(image->binary)->argument_order[number - 1]);
}

static const struct expr *as_at_entry(struct arena *trees, const struct expr *expr)
{
    return expr_of(trees, (struct expr){.op = EXPR_SAVED, .a = expr});
}

static void add_capture(struct site *site, struct capture capture)
{
    g_array_append_val(site->captures, capture);
}

static void add_from_entry(struct site *site, const char *name, unsigned argument)
{
    struct capture capture = capture_of_address(name, argument_of(site, argument));
    capture.is_from_entry = true;
    add_capture(site, capture);
}

/*
 * posix_memalign() stores its result through a parameter. An engine that cannot follow that still
 * copies the stack, where most callers have the variable.
 */
static void add_new_object(const struct finder *finder, struct site *site,
                           const struct allocator_function *function)
{
    struct image *image = site->target->image;
    struct arena *trees = image->trees;
    const struct expr *result = expr_register(trees, binary_arch(image->binary)->return_value);

    if (!function->result)
        return add_capture(site, capture_of_address("ptr", result));
    const struct expr *place = as_at_entry(trees, argument_of(site, function->result));
    const struct expr *status = expr_bits(trees, result, 0, 32);
    struct capture stored =
        capture_of_address("ptr", expr_choose(trees, status, expr_constant(trees, 0),
                                              expr_load(trees, place, sizeof(uint64_t))));
    const struct capabilities *capabilities = finder->capabilities;

    if (capabilities->can_capture(capabilities, site, &stored, NULL))
        return add_capture(site, stored);
    stored.expr = argument_of(site, function->result);
    stored.is_from_entry = stored.points_into_stack = true;
    add_capture(site, stored);
    add_capture(site, capture_of_address("status", result));
}

static struct site site_at(const struct finder *finder, const struct symbol *symbol)
{
    g_autofree char *name = symbol_display_name(symbol);
    return (struct site){.target = finder->target,
                         .address = symbol->address,
                         .place = {.address = symbol->address, .view = VIEW_LAST},
                         .function = g_intern_string(name),
                         .captures = ARRAY_OF(struct capture)};
}

/* An allocation whose tail call cannot be followed has no "ptr", and the report counts those. */
static bool add_exits(struct finder *finder, struct site model, GError **error)
{
    g_autoptr(GArray) captures G_GNUC_UNUSED = model.captures;
    g_autoptr(GPtrArray) unfollowed = g_ptr_array_new();
    struct exit_request request = {
        .model = &model, .capabilities = finder->capabilities, .unfollowed = unfollowed};

    site_use_exits(&model);
    g_autoptr(GArray) exits = exit_sites_new(&request, error);
    if (!exits)
        return false;
    FOR_EACH (struct site, site, exits) {
        g_array_ref(site->captures);
        g_array_append_val(finder->sites, *site);
    }
    return true;
}

static struct capture capture_of_copied_string(const struct site *site, const struct expr *copy)
{
    struct capture capture =
        capture_of_address("text", expr_load(site->target->image->trees, copy, 1));
    capture.form = (struct form){.kind = FORM_STRING};
    return capture;
}

static void add_size(struct site *site, const struct allocator_function *function)
{
    struct image *image = site->target->image;
    const struct expr *result =
        expr_register(image->trees, binary_arch(image->binary)->return_value);

    if (function->copies_string)
        return add_capture(site, capture_of_copied_string(site, result));
    add_from_entry(site, "size", function->size);
    if (function->count)
        add_from_entry(site, "count", function->count);
    if (function->extra) {
        add_from_entry(site, "extra", function->extra);
        add_capture(site, capture_of_address("granted", result));
    }
}

static bool add_allocation(struct finder *finder, const struct allocator_function *function,
                           GError **error)
{
    struct arena *trees = finder->target->image->trees;
    const struct expr *now = expr_context(trees, CONTEXT_TIME);
    struct site site = site_at(finder, function->symbol);

    site.is_return = true;
    if (function->extra)
        add_from_entry(&site, "ptr", function->freed);
    else
        add_new_object(finder, &site, function);
    add_size(&site, function);
    add_capture(&site, capture_of_address("duration", expr_binary(trees, EXPR_SUBTRACT, now,
                                                                  as_at_entry(trees, now))));
    if (function->heap)
        add_from_entry(&site, "heap", function->heap);
    if (function->uses_default_heap)
        add_capture(&site, capture_of_address("in_default_heap", NULL));
    if (function->frees_on_failure)
        add_capture(&site, capture_of_address("frees_on_failure", NULL));
    if (function->may_throw || !finder->uses_return_probes)
        return add_exits(finder, site, error);
    site_link_entry(&site);
    g_array_append_val(finder->sites, site);
    return true;
}

/* Adds a site at the entry, unless the function has no such argument. */
static void add_entry(struct finder *finder, const struct allocator_function *function,
                      const char *name, unsigned argument)
{
    if (!argument)
        return;
    struct site site = site_at(finder, function->symbol);
    add_capture(&site, capture_of_address(name, argument_of(&site, argument)));
    g_array_append_val(finder->sites, site);
}

static bool add_function(struct finder *finder, const struct allocator_function *function,
                         GError **error)
{
    const char *refusal = instruction_refusal(finder->target->image, function->symbol->address);
    if (refusal)
        return FAIL_WITH_HINT(error, ERROR_REFUSED, "Name other points with --alloc and --free.",
                              "%s in %s begins with %s, which the kernel cannot probe.",
                              function->symbol->name, finder->target->path, refusal);
    if (allocator_function_allocates(function) && !add_allocation(finder, function, error))
        return false;
    add_entry(finder, function, "ptr", function->freed);
    add_entry(finder, function, "destroyed_heap", function->destroyed_heap);
    add_entry(finder, function, "deleted_heap", function->deleted_heap);
    add_entry(finder, function, "default_heap", function->default_heap);
    return true;
}

/* One file may have several paths, and must not get each probe twice. */
static bool has_sites_in(const struct finder *finder, struct binary *binary)
{
    const struct stat *own = &binary_file(binary)->status;
    FOR_EACH (struct site, site, finder->sites) {
        const struct stat *other = &binary_file(site_home(site)->image->binary)->status;
        if (other->st_dev == own->st_dev && other->st_ino == own->st_ino)
            return true;
    }
    return false;
}

static bool add_target(struct finder *finder, const struct target *target, GError **error)
{
    struct binary *binary = target->image->binary;
    if (has_sites_in(finder, binary))
        return true;
    g_autoptr(GArray) functions = allocator_functions_in(binary);

    finder->target = target;
    /* Stacks will pass through this file, and pinning it only then would stall their reader. */
    image_pin(target->image);
    FOR_EACH (struct allocator_function, function, functions) {
        if (!add_function(finder, function, error))
            return false;
    }
    return code_was_readable(binary, error);
}

static struct target *target_at(const struct finder *finder, const char *path, GError **error)
{
    return targets_get(finder->targets,
                       (struct target_request){.kind = BINARY_PROGRAM, .name = path}, error);
}

/* A file that cannot be opened is skipped, since a process may have mapped anything as code. */
static bool add_files(struct finder *finder, const GPtrArray *files, GError **error)
{
    FOR_EACH_POINTER (const struct workload_file, file, files) {
        const struct target *target =
            file_is_loader(file->name) ? NULL : target_at(finder, file->path, NULL);
        if (target && !add_target(finder, target, error))
            return false;
    }
    return true;
}

/* The program itself may be named too, although its allocator is in a library. */
static bool is_target_of_inside(const struct allocator_request *request, const char *name)
{
    if (!request->inside_functions)
        return false;
    FOR_EACH (const struct inside_function, function, request->inside_functions) {
        if (g_strcmp0(function->target.name, name) == 0)
            return true;
    }
    return false;
}

static bool add_named_files(struct finder *finder, const struct allocator_request *request,
                            const struct target *program, GError **error)
{
    FOR_EACH_POINTER (const char, name, request->more_files) {
        const struct target *target = target_at(finder, name, error);
        if (!target || !add_target(finder, target, error))
            return false;
        if (target->image->binary != program->image->binary &&
            !has_sites_in(finder, target->image->binary) && !is_target_of_inside(request, name))
            return FAIL_WITH_HINT(error, ERROR_NOT_FOUND,
                                  "Name its allocator with --alloc and --free.",
                                  "%s has no symbol malloc or operator new.", name);
    }
    return true;
}

GArray *allocator_sites_find(const struct allocator_request *request, GError **error)
{
    const GPtrArray *files = workload_files(request->targets);
    if (!files->len)
        return FAIL_NULL(error, ERROR_FAILED, "There is no such command or process.");
    const struct workload_file *program = files->pdata[0];
    g_autoptr(GArray) sites = ARRAY_OF(struct site);
    struct finder finder = {.targets = request->targets,
                            .capabilities = request->capabilities,
                            .uses_return_probes = request->options->uses_return_probes,
                            .sites = sites};

    g_array_set_clear_func(sites, site_clear);
    const struct target *own = target_at(&finder, program->path, error);
    if (!own || !add_files(&finder, files, error) ||
        !add_files(&finder, files_of_launched_programs(request->targets), error) ||
        !add_named_files(&finder, request, own, error))
        return NULL;
    if (sites->len)
        return g_steal_pointer(&sites);
    (void)FAIL_WITH_HINT(error, ERROR_NOT_FOUND, "Name its allocator with --alloc and --free.",
                         "Neither %s nor its libraries have a symbol malloc or operator new.",
                         program->name);
    return NULL;
}
