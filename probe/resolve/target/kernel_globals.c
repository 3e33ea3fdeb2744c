#include "kernel_globals.h"

#include "kernel/running_kernel.h"
#include "resolve/kernel_types.h"
#include "resolve/nearest.h"
#include "targets_private.h"

/* The modules' per-CPU variables follow the kernel's, in an area that is smaller than this. */
enum { MOST_MODULE_PER_CPU_BYTES = 64 << 10 };

static bool is_code(char symbol_type)
{
    return strchr("tTwW", symbol_type);
}

/* A line of /proc/kallsyms is "ADDRESS TYPE NAME", and for a module it ends in "\t[MODULE]". */
static GArray *search_kallsyms(struct targets *targets, const char *name)
{
    const char *text = targets_kallsyms(targets);
    g_autofree char *needle = g_strconcat(" ", name, NULL);
    GArray *found = arena_array(targets->arena, sizeof(struct kernel_global));

    for (const char *at = text; (at = strstr(at, needle)); at++) {
        const char *end = at + strlen(needle), *newline = memrchr(text, '\n', at - text);
        if ((*end != '\n' && *end != '\t') || is_code(at[-1]))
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

static GPtrArray *names_of_globals(struct targets *targets, const char *owner)
{
    g_autofree char *tag =
        strcmp(owner, KERNEL_QUALIFIER) == 0 ? g_strdup("\n") : g_strdup_printf("\t[%s]", owner);
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);

    for (const char *at = targets_kallsyms(targets); (at = strchr(at, ' ')) && at[1] && at[2];) {
        const char *name = at + strlen(" T "), *end = name + strcspn(name, "\t\n");
        if (!is_code(at[1]) && strncmp(end, tag, strlen(tag)) == 0)
            g_ptr_array_add(names, g_strndup(name, end - name));
        at = end;
    }
    return names;
}

static char *question_among(const char *wanted, const GPtrArray *names)
{
    struct nearest nearest = nearest_to(wanted);

    FOR_EACH_POINTER (const char, name, names)
        nearest_consider(&nearest, name);
    return nearest_question(&nearest);
}

static char *explain_absence(struct targets *targets, const char *owner, const char *name)
{
    g_autoptr(GPtrArray) owners = running_kernel_modules();

    g_ptr_array_add(owners, g_strdup(KERNEL_QUALIFIER));
    if (!has_string(owners, owner)) {
        g_autofree char *question = question_among(owner, owners);
        return g_strchomp(g_strdup_printf("%s is not loaded. %s", owner, question ?: ""));
    }
    g_autoptr(GPtrArray) names = names_of_globals(targets, owner);
    if (!names->len)
        return g_strdup_printf(
            "/proc/kallsyms lists no variables of %s. That needs CONFIG_KALLSYMS_ALL.", owner);
    g_autofree char *question = question_among(name, names);
    return g_strchomp(g_strdup_printf("%s has no global %s. %s", owner, name, question ?: ""));
}

/* The answer is cached because each site of a glob asks for it. */
const char *kernel_global_absence(struct targets *targets, const char *owner, const char *name)
{
    g_autofree char *qualified = g_strconcat(owner, "::", name, NULL);
    void *key = (void *)g_intern_string(qualified);

    if (!targets->options.must_be_running)
        return "";
    if (!targets->missing_globals)
        targets->missing_globals = ADOPT(
            targets->arena, g_hash_table_new_full(NULL, NULL, NULL, g_free), g_hash_table_unref);
    if (!g_hash_table_contains(targets->missing_globals, key))
        g_hash_table_insert(targets->missing_globals, key, explain_absence(targets, owner, name));
    return g_hash_table_lookup(targets->missing_globals, key);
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
