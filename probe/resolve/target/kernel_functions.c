#include "resolve/kernel_functions.h"

#include "binary/symbols.h"
#include "kernel/running_kernel.h"

enum { MOST_FUNCTION_BYTES = 1 << 20 };

/*
 * These functions run where a BPF hook cannot, are patched by other code, or are used by the hook.
 */
static bool is_unsafe_to_hook(const char *name)
{
    static const char *const prefixes[] = {"rcu_",          "__rcu_",       "bpf_dispatcher_",
                                           "arch_cpu_idle", "default_idle", "is_endbr"};
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
        if (g_str_has_prefix(name, prefixes[i]))
            return true;
    }
    return strstr(name, ".cold");
}

/*
 * A kretprobe and a return hook share one stack of return addresses for each task (rethook). These
 * functions run while a kretprobe pushes or pops its entry. A hook on one of them would unbalance
 * that stack, which loses the kretprobe's return and makes the kernel warn.
 */
static bool handles_kprobes(const char *name)
{
    static const char *const names[] = {"do_int3",
                                        "kprobe_int3_handler",
                                        "kprobe_ftrace_handler",
                                        "optimized_callback",
                                        "opt_pre_handler",
                                        "aggr_pre_handler",
                                        "pre_handler_kretprobe",
                                        "kretprobe_rethook_handler",
                                        NULL};
    g_autofree char *stem = strchr(name, '.') ? g_strndup(name, symbol_stem_length(name)) : NULL;
    return g_strv_contains(names, stem ?: name);
}

bool kernel_function_is_safe_to_hook(const char *name)
{
    return !is_unsafe_to_hook(name) && !handles_kprobes(name);
}

static int compare_functions(const void *a, const void *b)
{
    return COMPARE(((const struct kernel_function *)a)->address,
                   ((const struct kernel_function *)b)->address);
}

/* Where several names share an address, the first one listed is kept, because ftrace uses that. */
static GArray *functions_by_address(struct binary *kallsyms)
{
    GArray *functions = ARRAY_OF(struct kernel_function);
    size_t count, kept = 0;
    const struct symbol *symbols = symbols_all(kallsyms, &count);

    for (const struct symbol *symbol = symbols; symbol < symbols + count; symbol++) {
        struct kernel_function function = {
            .address = symbol->address, .name = symbol->name, .most_bytes = symbol->size};
        if (symbol->type == SYMBOL_FUNCTION && !g_str_has_prefix(symbol->name, "__pfx_"))
            g_array_append_val(functions, function);
    }
    g_array_sort(functions, compare_functions);
    struct kernel_function *all = (void *)functions->data;
    for (size_t i = 0; i < functions->len; i++) {
        if (!kept || all[i].address != all[kept - 1].address)
            all[kept++] = all[i];
    }
    return g_array_set_size(functions, kept);
}

const struct kernel_function *kernel_function_at(const GArray *functions, uint64_t address)
{
    size_t count = count_elements_up_to(functions, address);
    const struct kernel_function *function =
        count ? &g_array_index(functions, struct kernel_function, count - 1) : NULL;
    return function && address - function->address < (function->most_bytes ?: MOST_FUNCTION_BYTES)
               ? function
               : NULL;
}

static void count_name(GHashTable *counts, const char *name, int more)
{
    int count = GPOINTER_TO_INT(g_hash_table_lookup(counts, name));
    g_hash_table_insert(counts, (void *)name, GINT_TO_POINTER(count + more));
}

/*
 * If ftrace lists only some of the functions that share a name, none of them is marked, because the
 * list does not say which.
 */
static void mark_traceable(GArray *functions)
{
    g_autoptr(GPtrArray) traceable = running_kernel_traceable();
    g_autoptr(GHashTable) unlisted = g_hash_table_new(g_str_hash, g_str_equal);

    FOR_EACH (struct kernel_function, function, functions)
        count_name(unlisted, function->name, 1);
    FOR_EACH_POINTER (const char, name, traceable)
        count_name(unlisted, name, -1);
    FOR_EACH (struct kernel_function, function, functions)
        function->takes_hook = !g_hash_table_lookup(unlisted, function->name) &&
                               kernel_function_is_safe_to_hook(function->name);
}

GArray *kernel_functions_list(struct binary *kallsyms)
{
    GArray *functions = functions_by_address(kallsyms);
    mark_traceable(functions);
    return functions;
}

static enum result_kind kind_of_result(const struct type *type)
{
    if (!type_is_scalar(type) || type_size(type) < sizeof(int))
        return RESULT_NONE;
    if (type_size(type) > sizeof(int))
        return RESULT_WORD;
    return type_kind(type) == TYPE_SIGNED ? RESULT_INT : RESULT_UNSIGNED;
}

static void note_result(const char *name, const struct type *result, void *kinds)
{
    enum result_kind kind = kind_of_result(result);
    void *earlier;
    if (g_hash_table_lookup_extended(kinds, name, NULL, &earlier) && earlier != KEY(kind))
        kind = RESULT_UNKNOWN;
    g_hash_table_insert(kinds, (void *)name, KEY(kind));
}

/*
 * Records the result kind of each function in one BTF. The arena owns the types, and so the names.
 * `module` and `base` are NULL for the kernel itself.
 */
static struct btf_types *add_results(GHashTable *kinds, const char *module, struct btf_types *base,
                                     struct arena *arena, GError **error)
{
    g_autoptr(GBytes) raw = running_kernel_btf(module);
    if (!raw)
        return FAIL_NULL(error, ERROR_FAILED,
                         "This kernel does not say what its functions return: it lacks "
                         "CONFIG_DEBUG_INFO_BTF.");
    struct btf_types *types = btf_types_new(bytes_of(raw), base, module ?: "the kernel", error);
    if (types)
        btf_types_each_result(arena_adopt(arena, types, (GDestroyNotify)btf_types_free),
                              note_result, kinds);
    return types;
}

bool kernel_functions_find_results(GArray *functions, GError **error)
{
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GHashTable) kinds = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) modules = running_kernel_modules();
    struct btf_types *kernel = add_results(kinds, NULL, NULL, arena, error);

    if (!kernel)
        return false;
    FOR_EACH_POINTER (const char, module, modules)
        add_results(kinds, module, kernel, arena, NULL);
    FOR_EACH (struct kernel_function, function, functions) {
        g_autofree char *stem = g_strndup(function->name, symbol_stem_length(function->name));
        function->result = GPOINTER_TO_SIZE(g_hash_table_lookup(kinds, stem));
    }
    return true;
}
