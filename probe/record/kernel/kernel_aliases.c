#include "kernel_aliases.h"

#include "binary/symbols.h"
#include "spec/filter.h"

static GPtrArray *find_aliases(struct binary *kallsyms, const char *glob, GHashTable *asked_names)
{
    GPtrArray *ftrace_names = g_ptr_array_new();
    size_t count;
    const struct symbol *symbols = symbols_all(kallsyms, &count), *first = symbols;

    for (const struct symbol *symbol = symbols; symbol < symbols + count; symbol++) {
        first = symbol->address == first->address ? first : symbol;
        if (symbol->type != SYMBOL_FUNCTION || !glob_matches(glob, symbol->name) ||
            g_hash_table_contains(asked_names, KEY(symbol->address)))
            continue;
        g_hash_table_insert(asked_names, KEY(symbol->address),
                            (void *)g_intern_string(symbol->name));
        if (symbol != first)
            g_ptr_array_add(ftrace_names, (void *)g_intern_string(first->name));
    }
    return ftrace_names;
}

struct kernel_aliases kernel_aliases_of(struct symbolizer *symbolizer, const GPtrArray *asked)
{
    struct binary *kallsyms = symbolizer_kallsyms(symbolizer);
    struct kernel_aliases aliases = {
        .ftrace_names = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref),
        .asked_names = g_hash_table_new(NULL, NULL)};

    FOR_EACH_POINTER (const char, glob, asked) {
        g_autoptr(GHashTable) own = g_hash_table_new(NULL, NULL);
        GHashTableIter iterator;
        void *address, *name;

        g_ptr_array_add(aliases.ftrace_names, find_aliases(kallsyms, glob, own));
        for (g_hash_table_iter_init(&iterator, own);
             g_hash_table_iter_next(&iterator, &address, &name);)
            g_hash_table_insert(aliases.asked_names, address, name);
    }
    return aliases;
}

void kernel_aliases_clear(struct kernel_aliases *aliases)
{
    g_ptr_array_unref(aliases->ftrace_names);
    g_hash_table_unref(aliases->asked_names);
}
