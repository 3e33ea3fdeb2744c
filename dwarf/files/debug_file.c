/* Finds the file with a binary's DWARF, and checks that it belongs to the same build. */
#include "../debug_info_private.h"
#include "binary/inflate.h"

#include <elfutils/libdwelf.h>
#include <stdlib.h>
#include <zlib.h>

static Elf_Scn *debug_section(const struct elf_file *file, const char *suffix, GElf_Shdr *header)
{
    g_autofree char *plain = g_strconcat(".debug_", suffix, NULL);
    g_autofree char *gnu_compressed = g_strconcat(".zdebug_", suffix, NULL);
    return elf_file_section(file, plain, header) ?: elf_file_section(file, gnu_compressed, header);
}

static bool has_dwarf(const struct elf_file *file)
{
    GElf_Shdr header;
    return debug_section(file, "info", &header);
}

/* The folders to try as "/", ending with NULL. */
static void list_roots(const struct debug_info *info, const char *roots[3])
{
    roots[0] = info->search.root ?: "";
    roots[1] = info->search.root ? "" : NULL;
    roots[2] = NULL;
}

static void add_build_id_paths(GPtrArray *paths, const char *root, const char *id)
{
    if (id && strlen(id) > 2)
        g_ptr_array_add(
            paths, g_strdup_printf("%s/usr/lib/debug/.build-id/%.2s/%s.debug", root, id, id + 2));
}

static char *real_folder_of(const char *path)
{
    g_autofree char *real = realpath(path, NULL);
    return g_path_get_dirname(real ?: path);
}

static GPtrArray *debug_file_candidates(const struct debug_info *info, const char *link)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *folder = real_folder_of(binary_file(info->binary)->path);
    g_autofree char *name = g_path_get_basename(binary_file(info->binary)->path);
    const char *roots[3];

    list_roots(info, roots);
    if (info->search.debug_file)
        g_ptr_array_add(paths, g_strdup(info->search.debug_file));
    if (link) {
        g_autofree char *given_folder = g_path_get_dirname(binary_file(info->binary)->path);
        g_ptr_array_add(paths, g_strdup_printf("%s/%s", given_folder, link));
    }
    for (const char **root = roots; *root; root++) {
        const char *inside = g_str_has_prefix(folder, *root) ? folder + strlen(*root) : folder;
        add_build_id_paths(paths, *root, binary_file(info->binary)->build_id);
        if (link) {
            g_ptr_array_add(paths, g_strdup_printf("%s%s/%s", *root, inside, link));
            g_ptr_array_add(paths, g_strdup_printf("%s%s/.debug/%s", *root, inside, link));
            g_ptr_array_add(paths, g_strdup_printf("%s/usr/lib/debug%s/%s", *root, inside, link));
        }
        if (!binary_file(info->binary)->build_id)
            continue;
        g_ptr_array_add(paths, g_strdup_printf("%s/usr/lib/debug%s/%s.debug", *root, inside, name));
        g_ptr_array_add(paths, g_strdup_printf("%s/usr/lib/debug%s/%s", *root, inside, name));
        if (**root) {
            g_ptr_array_add(paths, g_strdup_printf("%s%s/%s", *root, inside, name));
            g_ptr_array_add(paths, g_strdup_printf("%s/%s", *root, name));
        }
    }
    return paths;
}

static bool is_same_build(const struct elf_file *file, const char *build_id, GElf_Word crc)
{
    if (build_id)
        return g_strcmp0(file->build_id, build_id) == 0;
    size_t size = 0;
    const char *bytes = elf_rawfile(file->elf, &size);
    return crc32_z(0, (const Bytef *)bytes, size) == crc;
}

/*
 * Opens the first of the paths that exists and matches the build. `complaint` gets the reason for
 * the first rejection.
 */
static bool open_first(struct elf_file *file, GPtrArray *paths, const char *build_id, GElf_Word crc,
                       GError **complaint)
{
    FOR_EACH_POINTER (char, path, paths) {
        GError **first = *complaint ? NULL : complaint;
        if (!g_file_test(path, G_FILE_TEST_EXISTS) ||
            !elf_file_open(file, path, &libdwfl_module_layout, first))
            continue;
        GElf_Shdr header;
        if (!is_same_build(file, build_id, crc))
            g_set_error(first, CPROBE_ERROR, ERROR_FAILED,
                        "%s belongs to another build: its %s does not match.", path,
                        build_id ? "build id" : "checksum");
        else if (has_dwarf(file) || debug_section(file, "str", &header))
            return true;
        elf_file_close(file);
    }
    return false;
}

static bool find_local_or_download(struct debug_info *info, struct elf_file *file, GPtrArray *paths,
                                   const char *build_id, GElf_Word crc, GError **complaint)
{
    if (open_first(file, paths, build_id, crc, complaint))
        return true;
    char *download = debuginfod_fetch(&info->search, build_id, NULL, *complaint ? NULL : complaint);
    if (!download)
        return false;
    g_ptr_array_set_size(paths, 0);
    g_ptr_array_add(paths, download);
    return open_first(file, paths, build_id, crc, complaint);
}

static bool open_local_or_download(struct debug_info *info, struct elf_file *file, GPtrArray *paths,
                                   const char *build_id, GElf_Word crc, GError **complaint)
{
    bool is_open = find_local_or_download(info, file, paths, build_id, crc, complaint);
    if (is_open && info->is_pinned)
        elf_file_pin(file);
    return is_open;
}

struct elf_file *debug_info_file(struct debug_info *info)
{
    if (has_dwarf(binary_file(info->binary)))
        return binary_file(info->binary);
    if (!info->debug_sought) {
        info->debug_sought = true;
        GElf_Word crc = 0;
        const char *link = dwelf_elf_gnu_debuglink(binary_file(info->binary)->elf, &crc);
        g_autoptr(GPtrArray) paths = debug_file_candidates(info, link);
        g_autoptr(GError) complaint = NULL;
        if (!open_local_or_download(info, &info->debug, paths, binary_file(info->binary)->build_id,
                                    crc, &complaint))
            g_set_error(&info->debug_error, CPROBE_ERROR, ERROR_NO_DEBUG_INFO,
                        "The %s file has no debug information. %s", binary_file(info->binary)->path,
                        complaint ? complaint->message
                                  : "Rebuild it with -g, install its debug package, or set "
                                    "DEBUGINFOD_URLS.");
        if (complaint && !info->debug.elf)
            info->trouble = g_strdup(complaint->message);
    }
    return info->debug.elf ? &info->debug : NULL;
}

static struct bytes section_bytes(const struct elf_file *file, const char *suffix)
{
    GElf_Shdr header;
    Elf_Scn *section = debug_section(file, suffix, &header);
    /* Every section that can be decompressed has been by now. */
    Elf_Data *data =
        section && !(header.sh_flags & SHF_COMPRESSED) ? elf_getdata(section, NULL) : NULL;
    return data && data->d_buf ? (struct bytes){.data = data->d_buf, .size = data->d_size}
                               : (struct bytes){0};
}

/* Cuts a string table back to its last terminator, so that any offset in it is a C string. */
static struct bytes terminated(struct bytes strings)
{
    while (strings.size && strings.data[strings.size - 1])
        strings.size--;
    return strings;
}

static void end_dwarf(void *dwarf)
{
    dwarf_end(dwarf);
}

static Dwarf *begin_dwarf(struct debug_info *info, struct elf_file *file,
                          struct debug_sections *raw, GError **error)
{
    Dwarf_Addr bias;
    if (!file->layout)
        inflate_debug_sections(file->elf, info->arena);
    Dwarf *dwarf =
        file->layout
            ? dwfl_module_getdwarf(laid_out_module(file), &bias)
            : arena_adopt(info->arena, dwarf_begin_elf(file->elf, DWARF_C_READ, NULL), end_dwarf);
    const char *cause = dwarf ? "" : file->layout ? dwfl_errmsg(-1) : dwarf_errmsg(-1);
    if (!dwarf)
        return FAIL_NULL(error, ERROR_FAILED, "The debug information in %s is damaged: %s.",
                         file->path, cause);
    *raw = (struct debug_sections){
        .info = section_bytes(file, "info"),
        .abbrev = section_bytes(file, "abbrev"),
        .aranges = section_bytes(file, "aranges"),
        .str = terminated(section_bytes(file, "str")),
        .str_offsets = section_bytes(file, "str_offsets"),
        .line = section_bytes(file, "line"),
        .line_str = terminated(section_bytes(file, "line_str")),
        .loc = section_bytes(file, "loc"),
        .loclists = section_bytes(file, "loclists"),
    };
    return dwarf;
}

/*
 * dwz moves DWARF that several files share into an alternate file. libdw would open that without
 * checking its build id.
 */
static bool attach_alternate(struct debug_info *info, Dwarf *dwarf, const char *debug_path,
                             GError **error)
{
    const char *name;
    const void *id_bytes;
    ssize_t id_length = dwelf_dwarf_gnu_debugaltlink(dwarf, &name, &id_bytes);
    if (id_length <= 0)
        return true;

    g_autofree char *id = bytes_to_hex(id_bytes, id_length);
    g_autofree char *folder = real_folder_of(debug_path);
    g_autofree char *base = g_path_get_basename(name);
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GError) complaint = NULL;
    const char *roots[3];

    list_roots(info, roots);
    for (const char **root = roots; *root; root++) {
        g_ptr_array_add(paths, g_strdup_printf("%s/%s", *name == '/' ? *root : folder, name));
        add_build_id_paths(paths, *root, id);
    }
    g_ptr_array_add(paths, g_strdup_printf("%s/%s", folder, base));
    if (!open_local_or_download(info, &info->alternate, paths, id, 0, &complaint))
        return FAIL(error, ERROR_FAILED, "The debug information in %s needs the dwz file %s. %s",
                    debug_path, name, complaint ? complaint->message : "It was not found.");
    info->alternate_dwarf = begin_dwarf(info, &info->alternate, &info->alternate_raw, error);
    if (info->alternate_dwarf)
        dwarf_setalt(dwarf, info->alternate_dwarf);
    return info->alternate_dwarf;
}

Dwarf *debug_info_dwarf(struct debug_info *info, GError **error)
{
    if (!info->dwarf && !info->debug_error) {
        struct elf_file *file = debug_info_file(info);
        Dwarf *dwarf = file ? begin_dwarf(info, file, &info->raw, &info->debug_error) : NULL;
        if (dwarf && attach_alternate(info, dwarf, file->path, &info->debug_error))
            info->dwarf = dwarf;
        else if (file)
            info->trouble = g_strdup(info->debug_error->message);
    }
    if (!info->debug_error)
        return info->dwarf;
    g_propagate_error(error, g_error_copy(info->debug_error));
    return NULL;
}

const char *debug_info_trouble(const struct debug_info *info)
{
    return info->trouble;
}
