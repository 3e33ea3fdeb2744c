#include "module_symbols.h"

#include "binary/arch.h"
#include "binary/symbols.h"
#include "kernel/running_kernel.h"
#include "resolve/image.h"

/* The first snapshot is always kept, for the modules that were loaded at the start. */
enum { MOST_SNAPSHOTS = 4 };

/* The modules' lines of /proc/kallsyms, as they were between two times. */
struct snapshot {
    uint64_t start, end;
    char *text;
    struct image *image;
};

struct module_symbols {
    struct module_watch *watch;
    GArray *snapshots; /* struct snapshot, the latest last */
    unsigned changes_seen;
};

static uint64_t now(void)
{
    return g_get_monotonic_time() * 1000;
}

static void clear_snapshot(void *data)
{
    struct snapshot *snapshot = data;
    g_free(snapshot->text);
    image_free(snapshot->image);
}

static void add_snapshot(struct module_symbols *symbols, const char *kallsyms, uint64_t start)
{
    struct snapshot snapshot = {
        .start = start, .end = now(), .text = g_strdup(kallsyms_module_lines(kallsyms))};

    snapshot.image = image_from_symbol_list("/proc/kallsyms", snapshot.text, arch_of_host());
    if (symbols->snapshots->len == MOST_SNAPSHOTS)
        g_array_remove_index(symbols->snapshots, 1);
    g_array_append_val(symbols->snapshots, snapshot);
}

struct module_symbols *module_symbols_new(struct module_watch *watch, const char *kallsyms)
{
    struct module_symbols *symbols = g_new(struct module_symbols, 1);

    *symbols = (struct module_symbols){.watch = watch, .snapshots = ARRAY_OF(struct snapshot)};
    g_array_set_clear_func(symbols->snapshots, clear_snapshot);
    add_snapshot(symbols, kallsyms, 0);
    return symbols;
}

void module_symbols_free(struct module_symbols *symbols)
{
    g_array_unref(symbols->snapshots);
    g_free(symbols);
}

/* Reading the list takes long enough for another module to be loaded meanwhile. */
void module_symbols_update(struct module_symbols *symbols)
{
    for (unsigned tries = 0;; tries++) {
        uint64_t start = now();

        module_watch_update(symbols->watch);
        unsigned changes = module_watch_changes_before(symbols->watch, start);
        if (changes == symbols->changes_seen || tries == MOST_SNAPSHOTS - 1)
            return;
        symbols->changes_seen = changes;
        g_autofree char *kallsyms = running_kernel_symbols();
        add_snapshot(symbols, kallsyms ?: "", start);
    }
}

const char *module_symbols_function_at(struct module_symbols *symbols, uint64_t address,
                                       uint64_t time)
{
    FOR_EACH (struct snapshot, snapshot, symbols->snapshots) {
        const struct symbol *symbol = symbol_at(snapshot->image->binary, address);
        g_autofree char *module = symbol && symbol->type == SYMBOL_FUNCTION
                                      ? kallsyms_module_at(snapshot->text, symbol->address)
                                      : NULL;
        if (module && !module_watch_saw_change(symbols->watch, module, MIN(time, snapshot->start),
                                               MAX(time, snapshot->end)))
            return g_intern_string(symbol->name);
    }
    return NULL;
}
