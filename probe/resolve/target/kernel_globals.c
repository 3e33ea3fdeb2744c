#include "kernel_globals.h"

#include "resolve/kernel_types.h"
#include "targets_private.h"

/* The modules' per-CPU variables follow the kernel's, in an area that is smaller than this. */
enum { MOST_MODULE_PER_CPU_BYTES = 64 << 10 };

/* A line of /proc/kallsyms is "ADDRESS TYPE NAME", and for a module it ends in "\t[MODULE]". */
static GArray *search_kallsyms(struct targets *targets, const char *name)
{
    const char *text = targets_kallsyms(targets);
    g_autofree char *needle = g_strconcat(" ", name, NULL);
    GArray *found = arena_array(targets->arena, sizeof(struct kernel_global));

    for (const char *at = text; (at = strstr(at, needle)); at++) {
        const char *end = at + strlen(needle), *newline = memrchr(text, '\n', at - text);
        if ((*end != '\n' && *end != '\t') || strchr("tTwW", at[-1]))
            continue;
        const char *tag = end + strlen("\t[");
        g_autofree char *module = *end == '\t' ? g_strndup(tag, strcspn(tag, "]")) : NULL;
        struct kernel_global global = {.name = g_intern_string(name),
                                       .module = g_intern_string(module),
                                       .address =
                                           g_ascii_strtoull(newline ? newline + 1 : text, NULL, 16),
                                       .is_static = g_ascii_islower(at[-1])};
        g_array_append_val(found, global);
    }
    return found;
}

const GArray *kernel_globals_named(struct targets *targets, const char *name)
{
    void *key = (void *)g_intern_string(name);

    if (!targets->options.must_be_running)
        return arena_array(targets->arena, sizeof(struct kernel_global));
    if (!targets->kernel_globals)
        targets->kernel_globals =
            ADOPT(targets->arena, g_hash_table_new(NULL, NULL), g_hash_table_unref);
    if (!g_hash_table_contains(targets->kernel_globals, key))
        g_hash_table_insert(targets->kernel_globals, key, search_kallsyms(targets, name));
    return g_hash_table_lookup(targets->kernel_globals, key);
}

const struct type *kernel_global_type(struct targets *targets, const struct kernel_global *global)
{
    struct target_request request = {.kind = global->module ? BINARY_MODULE : BINARY_KERNEL,
                                     .name = global->module,
                                     .is_loaded = global->module};
    const struct target *owner = targets_get(targets, request, NULL);

    return owner && !owner->image->uses_btf && debug_info_load(owner->image->info, NULL)
               ? debug_info_type_of_global(owner->image->info, global->name)
               : NULL;
}

/* `module` is interned, or NULL for the kernel. Returns 0 if there is no such symbol. */
static uint64_t address_in(struct targets *targets, const char *module, const char *name)
{
    FOR_EACH (const struct kernel_global, global, kernel_globals_named(targets, name)) {
        if (global->module == module)
            return global->address;
    }
    return 0;
}

static bool is_per_cpu(struct targets *targets, const struct kernel_global *global)
{
    uint64_t end = address_in(targets, NULL, "__per_cpu_end");

    return end && global->address >= address_in(targets, NULL, "__per_cpu_start") &&
           global->address < end + (global->module ? MOST_MODULE_PER_CPU_BYTES : 0);
}

static bool is_freed_after_boot(struct targets *targets, const struct kernel_global *global)
{
    return global->address >= address_in(targets, NULL, "__init_begin") &&
           global->address < address_in(targets, NULL, "__init_end");
}

static const struct expr *own_cpu_offset(struct targets *targets, struct arena *trees)
{
    uint64_t offsets = address_in(targets, NULL, "__per_cpu_offset");
    const struct expr *index = expr_binary(trees, EXPR_MULTIPLY, expr_context(trees, CONTEXT_CPU),
                                           expr_constant(trees, sizeof(uint64_t)));

    return expr_load(trees, expr_offset(trees, index, offsets), sizeof(uint64_t));
}

/*
 * Nothing keeps the module loaded during a recording, and another may take its memory. So each read
 * first compares the name in the module's struct module. Returns NULL if that cannot be found.
 */
static const struct expr *module_is_loaded(struct targets *targets, struct arena *trees,
                                           const char *module)
{
    uint64_t header = address_in(targets, module, "__this_module");
    int64_t name_offset = kernel_offset_of(targets, "module", "name");
    const struct expr *test = NULL;

    for (size_t at = 0; header && name_offset >= 0 && at <= strlen(module);
         at += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, module + at, MIN(sizeof(word), strlen(module) - at));
        const struct expr *stored =
            expr_load(trees, expr_constant(trees, header + name_offset + at), sizeof(word));
        const struct expr *is_same =
            expr_binary(trees, EXPR_EQUAL, stored, expr_constant(trees, word));
        test = test ? expr_binary(trees, EXPR_BOTH, test, is_same) : is_same;
    }
    return test;
}

struct value kernel_global_value(struct targets *targets, struct arena *trees,
                                 const struct kernel_global *global, const struct type *type)
{
    const struct expr *address = expr_constant(trees, global->address);

    /* Address 0 is also that of x86's first per-CPU variable. */
    if (!address_in(targets, NULL, "__per_cpu_end") && !global->address)
        return value_in_memory(trees, type, NULL, "is at an address that the kernel hides");
    if (is_per_cpu(targets, global))
        address = expr_offset(trees, own_cpu_offset(targets, trees), global->address);
    else if (is_freed_after_boot(targets, global))
        return value_in_memory(trees, type, NULL, "is freed after initialization");
    if (!global->module)
        return value_in_memory(trees, type, address, NULL);

    const struct expr *is_loaded = module_is_loaded(targets, trees, global->module);
    if (!is_loaded)
        return value_in_memory(trees, type, NULL, "is in a module that cannot be identified");
    return value_only_if(trees, value_in_memory(trees, type, address, NULL), is_loaded);
}
