#include "resolve/allocators.h"

#include "binary/arch.h"
#include "binary/code.h"
#include "entry_links.h"
#include "exit_sites.h"
#include "resolve/refusals.h"
#include "workload_files.h"

/* Arguments count from 1, and 0 means that it has no such one. */
struct allocator {
    const char *name;
    bool is_prefix; /* of all its overloads' names; these may throw */
    unsigned size, count, freed;
    unsigned result; /* that says where the object's address goes */
};

/* Of several names for one function, the first counts. */
static const struct allocator allocators[] = {
    {.name = "_Znwm", .is_prefix = true, .size = 1},
    {.name = "_Znam", .is_prefix = true, .size = 1},
    {.name = "_ZdlPv", .is_prefix = true, .freed = 1},
    {.name = "_ZdaPv", .is_prefix = true, .freed = 1},
    {.name = "malloc", .size = 1},
    {.name = "calloc", .count = 1, .size = 2},
    {.name = "realloc", .freed = 1, .size = 2},
    {.name = "memalign", .size = 2},
    {.name = "aligned_alloc", .size = 2},
    {.name = "posix_memalign", .result = 1, .size = 3},
    {.name = "valloc", .size = 1},
    {.name = "pvalloc", .size = 1},
    {.name = "free", .freed = 1},
    {.name = "free_sized", .freed = 1},
    {.name = "free_aligned_sized", .freed = 1},
};

struct finder {
    const struct target *target;
    const struct capabilities *capabilities;
    bool uses_return_probes;
    GArray *sites;
};

/* The standard's own overloads. Any other is a placement form, which may allocate nothing. */
static bool is_standard_overload(const char *parameters)
{
    static const char *const all[] = {"",
                                      "m",
                                      "RKSt9nothrow_t",
                                      "St11align_val_t",
                                      "mSt11align_val_t",
                                      "St11align_val_tRKSt9nothrow_t",
                                      NULL};
    return g_strv_contains(all, parameters);
}

static bool is_symbol_of(const struct allocator *allocator, const struct symbol *symbol)
{
    if (symbol->type != SYMBOL_FUNCTION || !g_str_has_prefix(symbol->name, allocator->name))
        return false;
    const char *rest = symbol->name + strlen(allocator->name);
    g_autofree char *parameters = g_strndup(rest, strcspn(rest, "@"));
    return allocator->is_prefix ? is_standard_overload(parameters) : !*parameters;
}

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

/* Only a program can follow, at the return, a pointer that it has saved at the entry. */
static const struct expr *new_object(const struct finder *finder, const struct site *site,
                                     const struct allocator *allocator)
{
    struct image *image = site->target->image;
    struct arena *trees = image->trees;
    const struct expr *result = expr_register(trees, binary_arch(image->binary)->return_value);

    if (!allocator->result)
        return result;
    if (!finder->capabilities->runs_programs)
        return NULL;
    const struct expr *place = as_at_entry(trees, argument_of(site, allocator->result));
    return expr_choose(trees, expr_bits(trees, result, 0, 32), expr_constant(trees, 0),
                       expr_load(trees, place, sizeof(uint64_t)));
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

static bool add_allocation(struct finder *finder, const struct allocator *allocator,
                           const struct symbol *symbol, GError **error)
{
    struct arena *trees = finder->target->image->trees;
    const struct expr *now = expr_context(trees, CONTEXT_TIME);
    struct site site = site_at(finder, symbol);

    site.is_return = true;
    add_capture(&site, capture_of_address("ptr", new_object(finder, &site, allocator)));
    add_from_entry(&site, "size", allocator->size);
    add_capture(&site, capture_of_address("duration", expr_binary(trees, EXPR_SUBTRACT, now,
                                                                  as_at_entry(trees, now))));
    if (allocator->count)
        add_from_entry(&site, "count", allocator->count);
    if (allocator->is_prefix || !finder->uses_return_probes)
        return add_exits(finder, site, error);
    site_link_entry(&site);
    g_array_append_val(finder->sites, site);
    return true;
}

static void add_free(struct finder *finder, const struct allocator *allocator,
                     const struct symbol *symbol)
{
    struct site site = site_at(finder, symbol);
    add_capture(&site, capture_of_address("ptr", argument_of(&site, allocator->freed)));
    g_array_append_val(finder->sites, site);
}

static bool add_function(struct finder *finder, const struct allocator *allocator,
                         const struct symbol *symbol, GError **error)
{
    const char *refusal = instruction_refusal(finder->target->image, symbol->address);
    if (refusal)
        return FAIL_WITH_HINT(error, ERROR_REFUSED, "Name other points with --alloc and --free.",
                              "%s in %s begins with %s, which the kernel cannot probe.",
                              symbol->name, finder->target->path, refusal);
    if (allocator->size && !add_allocation(finder, allocator, symbol, error))
        return false;
    if (allocator->freed)
        add_free(finder, allocator, symbol);
    return true;
}

static bool add_file(struct finder *finder, GError **error)
{
    struct binary *binary = finder->target->image->binary;
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    size_t count;
    const struct symbol *symbols = symbols_all(binary, &count);

    /* Stacks will pass through it, and doing this then would hold up their reader. */
    image_pin(finder->target->image);
    for (size_t i = 0; i < G_N_ELEMENTS(allocators); i++) {
        for (const struct symbol *symbol = symbols; symbol < symbols + count; symbol++) {
            if (is_symbol_of(&allocators[i], symbol) && binary_is_code(binary, symbol->address) &&
                g_hash_table_add(seen, KEY(symbol->address)) &&
                !add_function(finder, &allocators[i], symbol, error))
                return false;
        }
    }
    return code_was_readable(binary, error);
}

/* glibc's loader has a small allocator for its own start, which never frees. */
static bool is_loader(const char *path)
{
    g_autofree char *name = g_path_get_basename(path);
    return g_str_has_prefix(name, "ld-") && !g_str_has_prefix(name, "ld-musl");
}

GArray *allocator_sites_find(struct targets *targets, const struct plan_options *options,
                             const struct capabilities *capabilities, GError **error)
{
    const GPtrArray *files = workload_files(targets);
    g_autoptr(GArray) sites = ARRAY_OF(struct site);
    struct finder finder = {.capabilities = capabilities,
                            .uses_return_probes = options->uses_return_probes,
                            .sites = sites};

    g_array_set_clear_func(sites, site_clear);
    FOR_EACH_POINTER (const struct workload_file, file, files) {
        struct target_request request = {.kind = BINARY_PROGRAM, .name = file->path};
        if (is_loader(file->name))
            continue;
        /* The program must be there, but a process may have mapped anything as code. */
        bool is_program = file == files->pdata[0];
        finder.target = targets_get(targets, request, is_program ? error : NULL);
        if (finder.target ? !add_file(&finder, error) : is_program)
            return NULL;
    }
    if (sites->len)
        return g_steal_pointer(&sites);
    if (!files->len)
        return FAIL_NULL(error, ERROR_FAILED, "There is no such command or process.");
    (void)FAIL_WITH_HINT(error, ERROR_NOT_FOUND, "Name its allocator with --alloc and --free.",
                         "Neither %s nor its libraries have a symbol malloc or operator new.",
                         ((const struct workload_file *)files->pdata[0])->name);
    return NULL;
}
