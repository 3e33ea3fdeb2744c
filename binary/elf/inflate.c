/*
 * libdw inflates one section after another with zlib, which takes most of a query's time on a large
 * program. This file inflates all sections in parallel with libdeflate, and hands the results to
 * libelf.
 */
#include "binary/inflate.h"

#include <libdeflate.h>
#include <sys/mman.h>

enum { HUGE_PAGE_BYTES = 2 << 20, LEAST_BYTES_FOR_THREAD = 256 << 10, MOST_RATIO = 1032 };

struct inflation {
    Elf_Scn *section;
    struct bytes packed;
    GElf_Chdr compression;
    uint8_t *plain; /* NULL if decompression failed */
};

struct mapping {
    void *start;
    size_t size;
};

static void unmap(void *data)
{
    struct mapping *mapping = data;
    munmap(mapping->start, mapping->size);
}

/* Nothing here reads these, but libdw would inflate them too. */
static bool is_unused(const char *name)
{
    static const char *const names[] = {".debug_macro", ".debug_macinfo", ".debug_pubnames", NULL};
    return g_strv_contains(names, name);
}

/* The compressed bytes are not read again, so their pages need not stay resident. */
static void release_pages(struct bytes bytes)
{
    size_t page = sysconf(_SC_PAGESIZE), lead = -(uintptr_t)bytes.data % page;
    if (bytes.size >= lead + page)
        madvise((void *)(bytes.data + lead), (bytes.size - lead) / page * page, MADV_DONTNEED);
}

static void inflate_one(void *data, void *unused)
{
    struct inflation *inflation = data;
    struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();

    if (!decompressor ||
        libdeflate_zlib_decompress(decompressor, inflation->packed.data, inflation->packed.size,
                                   inflation->plain, inflation->compression.ch_size,
                                   NULL) != LIBDEFLATE_SUCCESS)
        inflation->plain = NULL;
    else
        release_pages(inflation->packed);
    libdeflate_free_decompressor(decompressor);
}

static uint8_t *allocate_output(struct arena *arena, size_t size)
{
    struct mapping mapping = {
        .start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
        .size = size};
    if (mapping.start == MAP_FAILED)
        return NULL;
    if (size >= HUGE_PAGE_BYTES)
        madvise(mapping.start, size, MADV_HUGEPAGE);
    arena_adopt(arena, arena_copy(arena, &mapping, sizeof(mapping)), unmap);
    return mapping.start;
}

static void replace_contents(const struct inflation *inflation, size_t size)
{
    /* Some versions of libdw read elf_getdata(), and others elf_rawdata(). */
    Elf_Data *views[] = {elf_getdata(inflation->section, NULL),
                         elf_rawdata(inflation->section, NULL)};
    GElf_Shdr header;

    if (!views[0] || !views[1] || !gelf_getshdr(inflation->section, &header))
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(views); i++) {
        views[i]->d_buf = inflation->plain;
        views[i]->d_size = size;
        views[i]->d_type = ELF_T_BYTE;
    }
    header.sh_flags &= ~SHF_COMPRESSED;
    header.sh_size = size;
    gelf_update_shdr(inflation->section, &header);
}

/*
 * Describes a zlib-compressed DWARF section. For any other section, the result's `section` is NULL.
 */
static struct inflation inflation_of(Elf_Scn *section, const char *name)
{
    struct inflation inflation = {.section = section};
    bool is_packed = name && g_str_has_prefix(name, ".debug_") &&
                     gelf_getchdr(section, &inflation.compression) &&
                     inflation.compression.ch_type == ELFCOMPRESS_ZLIB;
    const Elf_Data *data = is_packed ? elf_rawdata(section, NULL) : NULL;

    if (!data || data->d_size < sizeof(Elf64_Chdr) ||
        inflation.compression.ch_size / MOST_RATIO > data->d_size)
        return (struct inflation){0};
    inflation.packed = bytes_at((const uint8_t *)data->d_buf + sizeof(Elf64_Chdr),
                                data->d_size - sizeof(Elf64_Chdr));
    return inflation;
}

static GArray *find_inflations(Elf *elf, struct arena *arena)
{
    GArray *all = ARRAY_OF(struct inflation);
    size_t names;

    if (gelf_getclass(elf) != ELFCLASS64 || elf_getshdrstrndx(elf, &names) != 0)
        return all;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        const char *name = gelf_getshdr(section, &header) && (header.sh_flags & SHF_COMPRESSED)
                               ? elf_strptr(elf, names, header.sh_name)
                               : NULL;
        struct inflation inflation = inflation_of(section, name);
        if (inflation.section && is_unused(name))
            replace_contents(&inflation, 0);
        else if (inflation.section &&
                 (inflation.plain = allocate_output(arena, inflation.compression.ch_size)))
            g_array_append_val(all, inflation);
    }
    return all;
}

static int compare_largest_first(const void *a, const void *b)
{
    return COMPARE(((const struct inflation *)b)->packed.size,
                   ((const struct inflation *)a)->packed.size);
}

void inflate_debug_sections(Elf *elf, struct arena *arena)
{
    g_autoptr(GArray) all = find_inflations(elf, arena);
    if (!all->len)
        return;
    GThreadPool *pool =
        g_thread_pool_new(inflate_one, NULL, (int)g_get_num_processors(), false, NULL);

    g_array_sort(all, compare_largest_first);
    FOR_EACH (struct inflation, inflation, all) {
        if (inflation->packed.size >= LEAST_BYTES_FOR_THREAD)
            g_thread_pool_push(pool, inflation, NULL);
        else
            inflate_one(inflation, NULL);
    }
    g_thread_pool_free(pool, false, true);
    FOR_EACH (struct inflation, inflation, all) {
        if (inflation->plain)
            replace_contents(inflation, inflation->compression.ch_size);
    }
}
