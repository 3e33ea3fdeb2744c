#include "imports.h"

#include "binary/symbols.h"
#include "workload_files.h"

static bool is_same_file(const struct target *a, const struct target *b)
{
    const struct stat *first = &binary_file(a->image->binary)->status,
                      *second = &binary_file(b->image->binary)->status;
    return first->st_dev == second->st_dev && first->st_ino == second->st_ino;
}

/* One file may have been opened under two names, and must not get each probe twice. */
static bool has_file(const GPtrArray *scope, const struct target *target)
{
    FOR_EACH_POINTER (const struct target, member, scope) {
        if (is_same_file(member, target))
            return true;
    }
    return false;
}

/* Adds the files to the scope. Returns whether the importer, the scope's first member, is one. */
static bool add_files(GPtrArray *scope, const GPtrArray *files)
{
    const struct target *importer = scope->pdata[0];
    bool has_importer = false;

    FOR_EACH_POINTER (const struct workload_file, file, files) {
        struct target *target =
            targets_get(importer->set,
                        (struct target_request){.kind = BINARY_PROGRAM, .name = file->path}, NULL);
        has_importer |= target && is_same_file(target, importer);
        if (target && !has_file(scope, target))
            g_ptr_array_add(scope, target);
    }
    return has_importer;
}

/*
 * Lists the files that may define the importer's imports. A system-wide recording uses only the
 * importer itself. It cannot know each process's libraries, and a probe in one of those would slow
 * every program on the machine.
 */
static GPtrArray *new_lookup_scope(const struct target *importer)
{
    const struct target_options *options = &importer->set->options;
    GPtrArray *scope = g_ptr_array_new();

    g_ptr_array_add(scope, (void *)importer);
    if (options->records_whole_system || add_files(scope, workload_files(importer->set)) ||
        options->recorded_pid || !options->recorded_command)
        return scope;
    /* The command is a launcher, such as a shell, or it loads the importer later. */
    g_autoptr(GPtrArray) files = files_loaded_with(importer->path, *options->recorded_command);
    add_files(scope, files);
    return scope;
}

static const GPtrArray *lookup_scope(const struct target *importer)
{
    struct targets *targets = importer->set;
    if (!targets->lookup_scopes)
        targets->lookup_scopes =
            arena_adopt(targets->arena,
                        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref),
                        (GDestroyNotify)g_hash_table_unref);
    if (!g_hash_table_contains(targets->lookup_scopes, importer))
        g_hash_table_insert(targets->lookup_scopes, (void *)importer, new_lookup_scope(importer));
    return g_hash_table_lookup(targets->lookup_scopes, importer);
}

/*
 * These glibc IFUNCs have a fallback of their own, but resolve to the vDSO, which cannot be probed.
 */
static bool resolves_to_vdso(const struct symbol *resolver)
{
    static const char *const names[] = {"time", "gettimeofday", "__gettimeofday", NULL};
    return g_strv_contains(names, resolver->name);
}

/* Returns false if the symbol is an IFUNC whose implementations are not known. */
static bool add_definition(GArray *destinations, const struct target *target,
                           const struct symbol *symbol)
{
    struct code_address destination = {.target = target, .address = symbol->address};
    if (symbol->type != SYMBOL_IFUNC) {
        g_array_append_val(destinations, destination);
        return true;
    }
    g_autoptr(GArray) implementations =
        resolves_to_vdso(symbol) ? NULL
                                 : ifunc_implementations(target->image->binary, symbol, NULL);
    for (unsigned i = 0; implementations && i < implementations->len; i++) {
        destination.address = g_array_index(implementations, uint64_t, i);
        g_array_append_val(destinations, destination);
    }
    return implementations;
}

static bool add_definitions_of(GArray *destinations, const struct target *importer,
                               const char *name)
{
    const GPtrArray *scope = lookup_scope(importer);
    FOR_EACH_POINTER (const struct target, target, scope) {
        g_autoptr(GArray) symbols = exported_functions_named(target->image->binary, name);
        FOR_EACH (struct symbol, symbol, symbols) {
            if (!add_definition(destinations, target, symbol))
                return false;
        }
    }
    return destinations->len;
}

GArray *got_slot_destinations(const struct target *target, uint64_t slot, const struct target *root)
{
    struct got_entry entry = binary_got_entry(target->image->binary, slot);
    g_autoptr(GArray) destinations = ARRAY_OF(struct code_address);
    struct symbol own = {.address = entry.address,
                         .name = "",
                         .type = entry.is_ifunc ? SYMBOL_IFUNC : SYMBOL_FUNCTION};
    bool is_known = entry.name ? add_definitions_of(destinations, root, entry.name)
                               : binary_is_code(target->image->binary, entry.address) &&
                                     add_definition(destinations, target, &own);

    return is_known ? g_steal_pointer(&destinations) : NULL;
}
