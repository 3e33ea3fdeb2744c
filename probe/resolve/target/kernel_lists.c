#include "kernel_lists.h"

#include "binary/symbols.h"
#include "kernel/running_kernel.h"
#include "targets_private.h"

/* Each table maps a name to the number of times that it is listed. */
struct kernel_lists {
    GHashTable *traceable, *blacklisted;
};

static GHashTable *count_names(struct arena *arena, GPtrArray *names)
{
    GHashTable *counts = g_hash_table_new(g_str_hash, g_str_equal);
    arena_adopt(arena, names, (GDestroyNotify)g_ptr_array_unref);
    FOR_EACH_POINTER (char, name, names)
        g_hash_table_insert(counts, name,
                            KEY(GPOINTER_TO_SIZE(g_hash_table_lookup(counts, name)) + 1));
    return arena_adopt(arena, counts, (GDestroyNotify)g_hash_table_unref);
}

static const struct kernel_lists *lists_of(struct targets *targets)
{
    if (!targets->kernel_lists) {
        struct kernel_lists lists = {
            .traceable = count_names(targets->arena, running_kernel_traceable()),
            .blacklisted = count_names(targets->arena, running_kernel_blacklist())};
        targets->kernel_lists = arena_copy(targets->arena, &lists, sizeof(lists));
    }
    return targets->kernel_lists;
}

/* All functions of this name must be listed, because the list does not say which ones it means. */
static bool are_all_traceable(const struct kernel_lists *lists, struct binary *binary,
                              const char *name)
{
    unsigned count = 0;
    symbol_named(binary, name, &count);
    return count && GPOINTER_TO_SIZE(g_hash_table_lookup(lists->traceable, name)) >= count;
}

bool kernel_lists_allow(const struct target *target, uint64_t address, GError **error)
{
    struct binary *binary = target->image->binary;
    if (target_is_program(target) || !target->is_running || binary_file(binary)->elf)
        return true;
    const struct kernel_lists *lists = lists_of(target->set);
    const struct symbol *function = symbol_at(binary, address);
    /*
     * A list has only one of a function's aliases. For a clone, the kernel also checks the function
     * that it was cloned from.
     */
    g_autoptr(GPtrArray) aliases = symbols_starting_at(binary, function->address);
    bool is_traceable = !g_hash_table_size(lists->traceable);

    FOR_EACH_POINTER (const struct symbol, alias, aliases) {
        g_autofree char *stem = g_strndup(alias->name, strcspn(alias->name, "."));
        if (g_hash_table_contains(lists->blacklisted, alias->name) ||
            g_hash_table_contains(lists->blacklisted, stem))
            return FAIL(error, ERROR_REFUSED, "%s is blacklisted function, skip it.",
                        function->name);
        is_traceable |=
            are_all_traceable(lists, binary, alias->name) || are_all_traceable(lists, binary, stem);
    }
    return is_traceable ||
           FAIL(error, ERROR_REFUSED, "%s is a notrace function, skip it.", function->name);
}
