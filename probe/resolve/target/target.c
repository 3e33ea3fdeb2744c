/* The set of open targets. Each is opened on first use, and cached along with any error. */
#include "targets_private.h"

#include "binary/kernel_tables.h"
#include "binary/symbols.h"
#include "kernel/running_kernel.h"
#include "workload_files.h"

struct entry {
    struct target target;
    enum binary_kind kind;
    GError *error;
};

static void free_entry(void *data)
{
    struct entry *entry = data;
    image_free(entry->target.image);
    g_free(entry->target.module);
    g_free(entry->target.path);
    g_free(entry->target.probe_path);
    close_descriptor(&entry->target.descriptor);
    g_clear_error(&entry->error);
    g_free(entry);
}

struct targets *targets_new(const struct target_options *options)
{
    struct targets *targets = g_new0(struct targets, 1);
    targets->options = *options;
    targets->entries = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    targets->arena = arena_new();
    if (options->namespace_pid)
        targets->namespace_root = g_strdup_printf("/proc/%d/root", options->namespace_pid);
    return targets;
}

void targets_allow_vectors(struct targets *targets)
{
    targets->allows_vectors = true;
}

void targets_free(struct targets *targets)
{
    if (!targets)
        return;
    g_hash_table_unref(targets->entries);
    arena_free(targets->arena);
    g_clear_error(&targets->kernel_btf_error);
    g_free(targets->namespace_root);
    g_free(targets);
}

static char *release_for_module(struct targets *targets, const char *name, GError **error)
{
    char *release = release_in_module_path(name);
    if (release || !targets->options.vmlinux)
        return release ?: running_kernel_release();
    struct target *kernel =
        targets_get(targets, (struct target_request){.kind = BINARY_KERNEL}, error);
    if (!kernel)
        return NULL;
    return kernel_release(kernel->image->binary) ?: g_strdup("");
}

static bool open_target(struct targets *targets, struct target_request request,
                        struct target *target, GError **error)
{
    if (request.kind == BINARY_PROGRAM)
        return open_program(targets, request.name, target, error);
    if (request.kind == BINARY_KERNEL)
        return open_kernel(targets, request.name, target, error);
    g_autofree char *release = release_for_module(targets, request.name, error);
    return release && open_module(targets, request, release, target, error);
}

/*
 * Finds a loaded module that is already open. If the user gave its file by path, a search by name
 * might not find that file.
 */
static struct target *loaded_module_named(const struct targets *targets, const char *name)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, targets->entries);
    for (struct entry *entry; g_hash_table_iter_next(&iterator, NULL, (void **)&entry);) {
        const struct target *target = &entry->target;
        if (!entry->error && target->is_loaded && strcmp(target->module, name) == 0 &&
            binary_file(target->image->binary)->elf)
            return &entry->target;
    }
    return NULL;
}

struct target *targets_get(struct targets *targets, struct target_request request, GError **error)
{
    if (request.kind == BINARY_KERNEL && !request.name)
        request.name = targets->options.vmlinux;
    g_autofree char *key =
        g_strdup_printf("%d %d %s", request.kind, request.is_loaded, request.name ?: "");
    struct entry *entry = g_hash_table_lookup(targets->entries, key);

    if (!entry) {
        struct target *same =
            request.kind == BINARY_MODULE ? loaded_module_named(targets, request.name) : NULL;
        if (same)
            return same;
        entry = g_new0(struct entry, 1);
        entry->kind = request.kind;
        entry->target.descriptor = -1;
        entry->target.set = targets;
        open_target(targets, request, &entry->target, &entry->error);
        /*
         * The entry is adopted after opening, so that it is freed before anything that it shares.
         */
        arena_adopt(targets->arena, entry, free_entry);
        g_hash_table_insert(targets->entries, g_steal_pointer(&key), entry);
    }
    if (!entry->error)
        return &entry->target;
    g_propagate_error(error, g_error_copy(entry->error));
    return NULL;
}

static int is_of_kernel(void *key, void *entry, void *unused)
{
    return ((struct entry *)entry)->kind != BINARY_PROGRAM;
}

void targets_forget_kernel(struct targets *targets)
{
    g_hash_table_foreach_remove(targets->entries, is_of_kernel, NULL);
}

void targets_download_for_workload(struct targets *targets)
{
    if (!debug_files_can_be_downloaded())
        return;
    const GPtrArray *files = workload_files(targets);
    FOR_EACH_POINTER (const struct workload_file, file, files) {
        const struct target *target = targets_get(
            targets, (struct target_request){.kind = BINARY_PROGRAM, .name = file->path}, NULL);
        if (target)
            debug_info_is_at_hand(target->image->info);
    }
}

static void stop_downloads(void *key, void *data, void *unused)
{
    const struct entry *entry = data;
    if (entry->target.image)
        debug_info_stop_downloads(entry->target.image->info);
}

void targets_stop_downloads(struct targets *targets)
{
    targets->options.search.local_only = true;
    g_hash_table_foreach(targets->entries, stop_downloads, NULL);
}

struct target *targets_program_of_build(struct targets *targets, const char *build_id)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, targets->entries);
    for (struct entry *entry;
         build_id && g_hash_table_iter_next(&iterator, NULL, (void **)&entry);) {
        if (!entry->error &&
            g_strcmp0(binary_build_id(entry->target.image->binary), build_id) == 0 &&
            binary_has_code(entry->target.image->binary))
            return &entry->target;
    }
    return NULL;
}

bool target_owns_name(const struct target *module, const char *name)
{
    struct targets *targets = module->set;
    if (targets->options.vmlinux && !module->is_running) {
        const struct target *kernel =
            targets_get(targets, (struct target_request){.kind = BINARY_KERNEL}, NULL);
        return !kernel || !symbol_named(kernel->image->binary, name, NULL);
    }
    return kallsyms_only_in(targets_kallsyms(targets), name, module->module);
}
