#include "resolve/allocators.h"

#include "allocator_functions.h"
#include "kernel/processes.h"
#include "workload_files.h"

struct allocator_watch {
    struct targets *targets;
    GHashTable *known; /* the files that are probed or have been looked at */
};

/* The device is left out, as an overlay file system has two for one file. */
static char *identity_of(const struct stat *status)
{
    return g_strdup_printf("%ju %jd", (uintmax_t)status->st_ino, (intmax_t)status->st_size);
}

struct allocator_watch *allocator_watch_new(struct targets *targets, const GArray *sites)
{
    struct allocator_watch *watch = g_new(struct allocator_watch, 1);
    *watch = (struct allocator_watch){
        .targets = targets, .known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    FOR_EACH (struct site, site, sites)
        g_hash_table_add(watch->known,
                         identity_of(&binary_file(site_home(site)->image->binary)->status));
    return watch;
}

void allocator_watch_free(struct allocator_watch *watch)
{
    g_hash_table_unref(watch->known);
    g_free(watch);
}

/* Such a program has its allocator in itself, whatever its symbols say. */
static bool is_static_program(struct binary *binary)
{
    const struct section *imports = binary_section_named(binary, ".dynsym");
    return binary_entry_point(binary) && !binary_section_named(binary, ".interp") &&
           (!imports || imports->size <= 2 * sizeof(Elf64_Sym));
}

static bool warn_of_allocator(struct binary *binary, const char *name,
                              struct diagnostics *diagnostics)
{
    g_autoptr(GArray) functions = allocator_functions_in(binary);

    if (allocator_functions_own_memory(binary, functions)) {
        g_autofree char *hint = g_strdup_printf("To follow it, add -x %s.", name);
        diagnostics_warn(diagnostics, WARNING_MISSED_HITS, hint,
                         "%s has an allocator of its own, which is not followed, as it was loaded "
                         "after the start.",
                         name);
        return true;
    }
    if (functions->len || !is_static_program(binary))
        return false;
    diagnostics_warn(diagnostics, WARNING_MISSED_HITS,
                     "Name its allocator with -x, --alloc and --free.",
                     "%s is static and has no symbol malloc, so its objects are not seen.", name);
    return true;
}

bool allocator_watch_finds(struct allocator_watch *watch, const struct code_mapping *mapping,
                           struct diagnostics *diagnostics)
{
    if (*mapping->path != '/' || mapping->path[1] == '/' || file_is_loader(mapping->path))
        return false;
    /* The link leads to the very file, but lasts only as long as the mapping. */
    g_autofree char *link = process_file_link(mapping->pid, mapping->start, mapping->end);
    g_autofree char *build_id = bytes_to_hex(mapping->build_id.data, mapping->build_id.size);
    struct stat status;
    const char *path = stat(link, &status) == 0            ? link
                       : stat(mapping->path, &status) == 0 ? mapping->path
                                                           : NULL;

    if (!g_hash_table_add(watch->known, path ? identity_of(&status) : g_strdup(mapping->path)))
        return false;
    const struct debug_search *search = &watch->targets->options.search;
    g_autoptr(Image) image =
        path ? image_open(path, search, NULL) ?: image_open(mapping->path, search, NULL) : NULL;
    if (image && (!*build_id || g_strcmp0(build_id, binary_build_id(image->binary)) == 0))
        return warn_of_allocator(image->binary, mapping->path, diagnostics);
    /* Generated code may be mapped from a file too, but that has no build id. */
    if (*build_id)
        diagnostics_warn(diagnostics, WARNING_MISSED_HITS, NULL,
                         "%s is gone or cannot be read, so any allocator in it is not followed.",
                         mapping->path);
    return *build_id;
}
