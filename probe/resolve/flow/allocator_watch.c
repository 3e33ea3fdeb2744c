/* Warns about allocators that a workload uses but that have no probes. */
#include "resolve/allocators.h"

#include "../target/workload_files.h"
#include "allocator_functions.h"
#include "kernel/processes.h"

struct allocator_watch {
    struct targets *targets;
    struct diagnostics *diagnostics;
    GHashTable *known; /* the files that are probed or have been checked */
    bool has_warned;
};

/* Remembers the file, and returns whether it is new. The key omits the device number, because an
 * overlay file system reports two different ones for the same file. */
static bool remember_file(struct allocator_watch *watch, const struct stat *file)
{
    return g_hash_table_add(
        watch->known, g_strdup_printf("%ju %jd", (uintmax_t)file->st_ino, (intmax_t)file->st_size));
}

/* A static program contains its allocator, even if it has no symbol for it. */
static bool is_static_program(struct binary *binary)
{
    const struct section *imports = binary_section_named(binary, ".dynsym");
    return binary_entry_point(binary) && !binary_section_named(binary, ".interp") &&
           (!imports || imports->size <= 2 * sizeof(Elf64_Sym));
}

/* Recognizes a stripped allocator by its error messages. Each begins with the allocator's name,
 * which is stored separately here so that cprobe's own binary does not match. */
static const char *allocator_by_messages(struct binary *binary)
{
    static const struct {
        const char *name, *rest;
    } messages[] = {{.name = "jemalloc", .rest = ">: Malformed conf string"},
                    {.name = "mimalloc", .rest = ": warning: "},
                    {.name = "tcmalloc", .rest = ": allocation failed"}};
    const struct section *data = binary_section_named(binary, ".rodata");

    for (size_t i = 0; data && data->bytes && i < G_N_ELEMENTS(messages); i++) {
        g_autofree char *text = g_strconcat(messages[i].name, messages[i].rest, NULL);
        if (memmem(data->bytes, data->size, text, strlen(text)))
            return messages[i].name;
    }
    return NULL;
}

static void check_file(struct allocator_watch *watch, struct binary *binary, const char *name)
{
    static const char manual_hint[] = "Name its allocator with -x, --alloc and --free.";
    g_autoptr(GArray) functions = allocator_functions_in(binary);
    const char *nameless = functions->len ? NULL : allocator_by_messages(binary);

    if (allocator_functions_own_memory(binary, functions))
        diagnostics_warn(watch->diagnostics, WARNING_MISSED_HITS,
                         "To follow it, name that file with -x.",
                         "%s has an allocator of its own, which is not followed, as it was loaded "
                         "after the start.",
                         name);
    else if (nameless)
        diagnostics_warn(watch->diagnostics, WARNING_MISSED_HITS, manual_hint,
                         "%s seems to have %s in it, but no symbols for it, so those objects are "
                         "not seen.",
                         name, nameless);
    else if (!functions->len && is_static_program(binary))
        diagnostics_warn(watch->diagnostics, WARNING_MISSED_HITS, manual_hint,
                         "%s is static and has no symbol malloc, so its objects are not seen.",
                         name);
    else
        return;
    watch->has_warned = true;
}

struct allocator_watch *allocator_watch_new(struct targets *targets, const GArray *sites,
                                            struct diagnostics *diagnostics)
{
    struct allocator_watch *watch = g_new(struct allocator_watch, 1);
    const GPtrArray *files = workload_files(targets);

    *watch = (struct allocator_watch){
        .targets = targets,
        .diagnostics = diagnostics,
        .known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    FOR_EACH (struct site, site, sites)
        remember_file(watch, &binary_file(site_home(site)->image->binary)->status);
    FOR_EACH_POINTER (const struct workload_file, file, files) {
        const struct target *target = targets_get(
            targets, (struct target_request){.kind = BINARY_PROGRAM, .name = file->path}, NULL);
        if (target && !file_is_loader(file->name) &&
            remember_file(watch, &binary_file(target->image->binary)->status))
            check_file(watch, target->image->binary, file->name);
    }
    return watch;
}

void allocator_watch_free(struct allocator_watch *watch)
{
    g_hash_table_unref(watch->known);
    g_free(watch);
}

/* `path` is a path by which the file can be opened, or NULL if the file is gone. */
static void check_mapped_file(struct allocator_watch *watch, const struct code_mapping *mapping,
                              const char *path)
{
    const struct debug_search *search = &watch->targets->options.search;
    g_autofree char *build_id = mapping->build_id.size
                                    ? bytes_to_hex(mapping->build_id.data, mapping->build_id.size)
                                    : NULL;
    const struct target *open = targets_program_of_build(watch->targets, build_id);

    if (open)
        return check_file(watch, open->image->binary, mapping->path);
    g_autoptr(Image) image =
        path ? image_open(path, search, NULL) ?: image_open(mapping->path, search, NULL) : NULL;
    if (image && (!build_id || g_strcmp0(build_id, binary_build_id(image->binary)) == 0))
        return check_file(watch, image->binary, mapping->path);
    /* JIT code may also be mapped from a file, but such a file has no build id. */
    if (!build_id)
        return;
    diagnostics_warn(watch->diagnostics, WARNING_MISSED_HITS, NULL,
                     "%s is gone or cannot be read, so any allocator in it is not followed.",
                     mapping->path);
    watch->has_warned = true;
}

void allocator_watch_note(struct allocator_watch *watch, const struct code_mapping *mapping)
{
    if (*mapping->path != '/' || mapping->path[1] == '/' || file_is_loader(mapping->path))
        return;
    /* The link in /proc refers to the exact file that is mapped, but only while the mapping
     * lasts. */
    g_autofree char *link = process_file_link(mapping->pid, mapping->start, mapping->end);
    struct stat status;
    const char *path = stat(link, &status) == 0            ? link
                       : stat(mapping->path, &status) == 0 ? mapping->path
                                                           : NULL;

    if (path ? remember_file(watch, &status)
             : g_hash_table_add(watch->known, g_strdup(mapping->path)))
        check_mapped_file(watch, mapping, path);
}

bool allocator_watch_has_warned(const struct allocator_watch *watch)
{
    return watch->has_warned;
}
