/* Presents one unit of a .dwp package to libdw as if it were a .dwo file. */
#include "packages.h"

#include "binary/unpack.h"

#include <dwarf.h>

enum { WORD = 4, INDEX_HEADER_BYTES = 16, SIGNATURE_BYTES = 8, MOST_SECTION_ID = 8 };

struct package {
    struct elf_file file;
    int copy; /* -1 if the package cannot be read */
    struct bytes index;
    GArray *sections; /* GElf_Shdr, as the copy first had them */
};

char *package_path(struct debug_info *info)
{
    const char *files[] = {binary_file(info->binary)->path, debug_info_file(info)->path};
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        g_autofree char *path = g_strconcat(files[i], ".dwp", NULL);
        if (g_file_test(path, G_FILE_TEST_IS_REGULAR))
            return g_steal_pointer(&path);
    }
    return NULL;
}

static void free_package(void *data)
{
    struct package *package = data;
    elf_file_close(&package->file);
    close_descriptor(&package->copy);
    g_array_unref(package->sections);
    g_free(package);
}

static void read_sections(struct package *package)
{
    GElf_Ehdr header;
    gelf_getehdr(package->file.elf, &header);
    g_array_set_size(package->sections, header.e_shnum);
    size_t size = header.e_shnum * sizeof(GElf_Shdr);
    if (pread(package->copy, package->sections->data, size, (off_t)header.e_shoff) != (ssize_t)size)
        g_array_set_size(package->sections, 0);
}

static struct package *package_of(struct debug_info *info)
{
    if (info->package)
        return info->package;
    struct package *package = info->package =
        arena_adopt(info->arena, g_new0(struct package, 1), free_package);
    g_autofree char *path = package_path(info);

    package->copy = -1;
    package->sections = ARRAY_OF(GElf_Shdr);
    if (path && elf_file_open(&package->file, path, NULL, NULL)) {
        package->copy = memory_file_with_plain_sections(package->file.elf);
        package->index = elf_file_section_bytes(&package->file, ".debug_cu_index");
        read_sections(package);
    }
    return package;
}

static uint64_t index_word(const struct package *package, uint64_t offset)
{
    return bytes_number(package->index, offset, WORD);
}

/* The index has a hash table of the units' ids, and then a row of offsets and one of sizes for
 * each. */
struct index_layout {
    uint64_t version, columns, units, slots;
};

static struct index_layout layout_of(const struct package *package)
{
    return (struct index_layout){.version = bytes_number(package->index, 0, 2),
                                 .columns = index_word(package, WORD),
                                 .units = index_word(package, 2 * (size_t)WORD),
                                 .slots = index_word(package, 3 * (size_t)WORD)};
}

/* Returns the unit's row in the index, counting from 1, or 0 if the package lacks the unit. */
static uint64_t row_of(const struct package *package, uint64_t id)
{
    uint64_t slots = MIN(layout_of(package).slots, package->index.size), mask = slots - 1;
    uint64_t slot = id & mask, step = (id >> 32 & mask) | 1;

    for (uint64_t tries = 0; tries < slots; tries++, slot = (slot + step) & mask) {
        uint64_t row =
            index_word(package, INDEX_HEADER_BYTES + slots * SIGNATURE_BYTES + slot * WORD);
        if (!row || bytes_number(package->index, INDEX_HEADER_BYTES + slot * SIGNATURE_BYTES,
                                 SIGNATURE_BYTES) == id)
            return row;
    }
    return 0;
}

/* NULL for a column that cprobe has no use for. */
static const char *section_of_column(uint64_t version, uint64_t id)
{
    static const char *const names[MOST_SECTION_ID + 1] = {
        [1] = ".debug_info.dwo",     [3] = ".debug_abbrev.dwo",      [4] = ".debug_line.dwo",
        [5] = ".debug_loclists.dwo", [6] = ".debug_str_offsets.dwo", [8] = ".debug_rnglists.dwo"};
    /* GNU's format, before DWARF 5, has other sections in two places. */
    if (version < 5 && (id == 5 || id == 8))
        return id == 5 ? ".debug_loc.dwo" : NULL;
    return id <= MOST_SECTION_ID ? names[id] : NULL;
}

static void narrow_to_row(const struct package *package, uint64_t row, GArray *sections)
{
    struct index_layout layout = layout_of(package);
    uint64_t ids = INDEX_HEADER_BYTES + layout.slots * (SIGNATURE_BYTES + WORD);
    uint64_t row_bytes = layout.columns * WORD;

    for (uint64_t column = 0; column < MIN(layout.columns, MOST_SECTION_ID); column++) {
        uint64_t cell = ids + column * WORD;
        const char *name = section_of_column(layout.version, index_word(package, cell));
        GElf_Shdr unused;
        size_t number = name ? elf_ndxscn(elf_file_section(&package->file, name, &unused)) : 0;
        if (!number || number >= sections->len)
            continue;
        GElf_Shdr *section = &g_array_index(sections, GElf_Shdr, number);
        uint64_t offset = MIN(index_word(package, cell + row * row_bytes), section->sh_size);
        section->sh_offset += offset;
        section->sh_size = MIN(index_word(package, cell + (layout.units + row) * row_bytes),
                               section->sh_size - offset);
    }
}

/* libdw does not treat a file as a split one if it has a section whose name lacks ".dwo". */
static void hide_section(const struct package *package, const char *name, GArray *sections)
{
    GElf_Shdr unused;
    size_t number = elf_ndxscn(elf_file_section(&package->file, name, &unused));
    if (number < sections->len)
        g_array_index(sections, GElf_Shdr, number).sh_name = 0;
}

/*
 * Gives the copy a new section table for this unit. Units that were opened earlier keep their own
 * tables.
 */
static bool show_only_unit(const struct package *package, uint64_t id)
{
    uint64_t row = package->copy >= 0 ? row_of(package, id) : 0;
    if (!row)
        return false;
    g_autoptr(GArray) sections = g_array_copy(package->sections);
    narrow_to_row(package, row, sections);
    hide_section(package, ".debug_cu_index", sections);
    hide_section(package, ".debug_tu_index", sections);

    uint64_t table = (lseek(package->copy, 0, SEEK_END) / sizeof(uint64_t) + 1) * sizeof(uint64_t);
    size_t size = sections->len * sizeof(GElf_Shdr);
    return pwrite(package->copy, sections->data, size, (off_t)table) == (ssize_t)size &&
           pwrite(package->copy, &table, sizeof(table), offsetof(GElf_Ehdr, e_shoff)) ==
               sizeof(table);
}

/* Where the attribute's offset into .debug_str is kept; NULL if it has none that can be changed. */
static uint8_t *offset_of_string(struct debug_info *info, Dwarf_Attribute *name)
{
    if (name->form == DW_FORM_strp)
        return name->valp;
    const uint8_t *text = (const uint8_t *)dwarf_formstring(name);
    struct bytes offsets = info->raw.str_offsets;
    Dwarf_Die unit;
    Dwarf_Attribute base;
    Dwarf_Word start = 0;

    dwarf_cu_die(name->cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL);
    dwarf_formudata(dwarf_attr(&unit, DW_AT_str_offsets_base, &base), &start);
    for (size_t at = start; text && at + WORD <= offsets.size; at += WORD) {
        if (info->raw.str.data + bytes_number(offsets, at, WORD) == text)
            return (uint8_t *)offsets.data + at;
    }
    return NULL;
}

Dwarf_Die package_find_unit(struct debug_info *info, Dwarf_CU *skeleton, Dwarf_Attribute *dwo_name)
{
    const struct package *package = package_of(info);
    Dwarf_Die split = {0};
    uint64_t id = 0;
    char path[sizeof("/proc/self/fd/2147483647")] = {0}, saved_text[sizeof(path)];
    uint8_t saved_offset[WORD];

    dwarf_cu_info(skeleton, NULL, NULL, NULL, NULL, &id, NULL, NULL);
    uint8_t *offset = offset_of_string(info, dwo_name);
    size_t length = g_snprintf(path, sizeof(path), "/proc/self/fd/%d", package->copy) + 1;
    if (!offset || info->raw.str.size < length || !show_only_unit(package, id))
        return split;

    /*
     * The path temporarily overwrites the start of .debug_str. The file is mapped privately, so
     * nothing is written to disk.
     */
    uint8_t *text = (uint8_t *)info->raw.str.data;
    memcpy(saved_text, text, length);
    memcpy(saved_offset, offset, WORD);
    memcpy(text, path, length);
    memset(offset, 0, WORD);
    dwarf_cu_info(skeleton, NULL, NULL, NULL, &split, NULL, NULL, NULL);
    memcpy(text, saved_text, length);
    memcpy(offset, saved_offset, WORD);
    return split;
}
