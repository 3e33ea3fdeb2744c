#include "libraries.h"

#include "base/bytes.h"
#include "binary/arch.h"

#define CACHE_MAGIC "glibc-ld.so.cache1.1"

/* These offsets and sizes describe the format of /etc/ld.so.cache. */
enum {
    COUNT_AT = 20,
    ENTRIES_AT = 48,
    ENTRY_BYTES = 24,
    NAME_AT = 4,
    PATH_AT = 8,
    FIELD_BYTES = 4
};

bool file_goes_by(const char *path, const char *name)
{
    const char *last = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    if (!g_str_has_prefix(last, name))
        return false;
    const char *rest = last + strlen(name);
    bool has_version = (*rest == '.' || *rest == '-') && g_ascii_isdigit(rest[1]);
    return !*rest || has_version || g_str_has_prefix(rest, ".so") ||
           g_str_has_prefix(rest, " (deleted)");
}

/* A matching file may turn out to be a linker script, or a library for another architecture. */
static bool is_loadable(const char *root, const char *path)
{
    g_autofree char *whole = g_strconcat(root ?: "", path, NULL);
    struct elf_file file;
    GElf_Ehdr header;

    if (!elf_file_open(&file, whole, NULL, NULL))
        return false;
    bool fits = gelf_getehdr(file.elf, &header) && header.e_machine == arch_of_host()->machine &&
                header.e_ident[EI_CLASS] == ELFCLASS64;
    elf_file_close(&file);
    return fits;
}

static char *find_in_folders(const char *root, const char *folders, const char *name)
{
    g_auto(GStrv) each = g_strsplit(folders, ":", -1);
    for (char **folder = each; *folder; folder++) {
        g_autofree char *whole = g_strconcat(root ?: "", *folder, NULL);
        g_autoptr(GDir) entries = g_dir_open(whole, 0, NULL);
        for (const char *entry; entries && (entry = g_dir_read_name(entries));) {
            g_autofree char *path = g_build_filename(*folder, entry, NULL);
            if (file_goes_by(entry, name) && is_loadable(root, path))
                return g_steal_pointer(&path);
        }
    }
    return NULL;
}

/*
 * The cache lists its preferred entries first. A table in an older format may come before this one,
 * so offsets count from the magic string.
 */
static char *find_in_cache(const char *root, const char *name)
{
    g_autofree char *path = g_strconcat(root ?: "", "/etc/ld.so.cache", NULL);
    g_autofree char *text = NULL;
    size_t size = 0;

    g_file_get_contents(path, &text, &size, NULL);
    const char *start = size ? memmem(text, size, CACHE_MAGIC, strlen(CACHE_MAGIC)) : NULL;
    struct bytes cache = bytes_at(start, start ? text + size - start : 0);
    uint64_t count = MIN(bytes_number(cache, COUNT_AT, FIELD_BYTES), cache.size / ENTRY_BYTES);

    for (size_t entry = ENTRIES_AT; entry < ENTRIES_AT + count * ENTRY_BYTES;
         entry += ENTRY_BYTES) {
        uint64_t key = bytes_number(cache, entry + NAME_AT, FIELD_BYTES),
                 value = bytes_number(cache, entry + PATH_AT, FIELD_BYTES);
        if (key < cache.size && value < cache.size && file_goes_by(start + key, name) &&
            is_loadable(root, start + value))
            return g_strdup(start + value);
    }
    return NULL;
}

char *library_find(const char *root, const char *name)
{
    const char *own_folders = root ? NULL : g_getenv("LD_LIBRARY_PATH");
    char *path = find_in_folders(root, own_folders ?: "", name) ?: find_in_cache(root, name);
    return path ?: find_in_folders(root, "/lib64:/usr/lib64:/lib:/usr/lib:/usr/local/lib", name);
}
