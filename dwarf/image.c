/* An image's lifetime, and its map from addresses to sections and file offsets. */
#include "image_private.h"

#include "dwarf/arch.h"
#include "symbols_private.h"

enum { BLOCK_SIZE = 64 * 1024 };

struct cleanup {
    void *cache;
    GDestroyNotify destroy;
};

static struct image *image_new(void)
{
    struct image *image = g_new0(struct image, 1);
    image->sections = ARRAY_OF(struct section);
    image->cleanups = ARRAY_OF(struct cleanup);
    image->blocks = g_ptr_array_new_with_free_func(g_free);
    image->strings = g_string_chunk_new(4096);
    return image;
}

void image_free(struct image *image)
{
    if (!image)
        return;
    for (unsigned i = image->cleanups->len; i-- > 0;) {
        struct cleanup *cleanup = &g_array_index(image->cleanups, struct cleanup, i);
        cleanup->destroy(cleanup->cache);
    }
    elf_file_close(&image->alternate);
    elf_file_close(&image->debug);
    elf_file_close(&image->file);
    g_clear_error(&image->debug_error);
    g_free(image->debug_gap);
    g_array_unref(image->sections);
    g_array_unref(image->cleanups);
    g_ptr_array_unref(image->blocks);
    g_string_chunk_free(image->strings);
    g_free(image);
}

void *image_adopt(struct image *image, void *cache, GDestroyNotify destroy)
{
    struct cleanup cleanup = {cache, destroy};
    g_array_append_val(image->cleanups, cleanup);
    return cache;
}

void *image_allocate(struct image *image, size_t size)
{
    size = (size + 7) & ~(size_t)7;
    if (size > BLOCK_SIZE / 4)
        return image_adopt(image, g_malloc0(size), g_free);
    if (size > image->block_left || !image->blocks->len) {
        g_ptr_array_add(image->blocks, g_malloc0(BLOCK_SIZE));
        image->block_left = BLOCK_SIZE;
    }
    image->block_left -= size;
    return (char *)image->blocks->pdata[image->blocks->len - 1] + image->block_left;
}

const char *image_keep_string(struct image *image, const char *text)
{
    return text ? g_string_chunk_insert_const(image->strings, text) : NULL;
}

static void read_sections(struct image *image)
{
    Elf *elf = image->file.elf;
    size_t names = 0;

    elf_getshdrstrndx(elf, &names);
    for (Elf_Scn *scn = NULL; (scn = elf_nextscn(elf, scn));) {
        GElf_Shdr header;
        if (!gelf_getshdr(scn, &header) || !(header.sh_flags & SHF_ALLOC) ||
            (header.sh_flags & SHF_TLS) || !header.sh_size)
            continue;
        Elf_Data *data = header.sh_type == SHT_NOBITS ? NULL : elf_getdata(scn, NULL);
        struct section section = {
            .name = elf_strptr(elf, names, header.sh_name) ?: "",
            .address = header.sh_addr,
            .size = header.sh_size,
            .file_offset = header.sh_offset,
            .bytes = data && data->d_size == header.sh_size ? data->d_buf : NULL,
            .executable = header.sh_flags & SHF_EXECINSTR,
        };
        g_array_append_val(image->sections, section);
    }
}

struct image *image_open(const char *path, const struct debug_search *search, GError **error)
{
    g_autoptr(Image) image = image_new();
    if (!elf_file_open(&image->file, path, error))
        return NULL;
    if (search)
        image->search = *search;
    image->search.root = image_keep_string(image, image->search.root);
    image->search.debug_file = image_keep_string(image, image->search.debug_file);

    GElf_Ehdr *header = gelf_getehdr(image->file.elf, &image->header);
    if (header->e_ident[EI_CLASS] == ELFCLASS64 && header->e_ident[EI_DATA] == ELFDATA2LSB)
        image->arch = arch_for_machine(header->e_machine);
    if (!image->arch)
        return FAIL_NULL(error, ERROR_FAILED,
                         "%s is for an unsupported architecture (ELF machine %u, %d-bit): cprobe "
                         "supports x86-64 and arm64.",
                         path, header->e_machine, header->e_ident[EI_CLASS] * 32);
    if (header->e_type == ET_CORE)
        return FAIL_NULL(error, ERROR_FAILED, "%s is a core dump, not a program.", path);

    read_sections(image);
    if (!image->sections->len)
        return FAIL_NULL(error, ERROR_FAILED, "%s has no section table, or a damaged one.", path);
    const struct section *text = image_section_named(image, ".text");
    if (header->e_type == ET_REL)
        image->kind = IMAGE_MODULE;
    else if (text && (int64_t)text->address < 0)
        image->kind = IMAGE_KERNEL;
    if (image->kind == IMAGE_MODULE)
        module_relocate(image);
    return g_steal_pointer(&image);
}

struct image *image_from_symbol_list(const char *name, const char *list, const char *why_no_dwarf)
{
    struct image *image = image_new();
    image->file = (struct elf_file){.path = g_strdup(name), .fd = -1};
    image->kind = IMAGE_KERNEL;
    image->arch = arch_of_host();
    image->debug_sought = true;
    g_set_error(&image->debug_error, CPROBE_ERROR, ERROR_NO_DEBUG_INFO, "%s", why_no_dwarf);

    struct range text = symbols_load_list(image, list);
    struct section section = {
        .name = ".text", .address = text.start, .size = text.end - text.start, .executable = true};
    g_array_append_val(image->sections, section);
    return image;
}

const char *image_path(const struct image *image)
{
    return image->file.path;
}

enum image_kind image_kind(const struct image *image)
{
    return image->kind;
}

const struct arch *image_arch(const struct image *image)
{
    return image->arch;
}

const char *image_build_id(const struct image *image)
{
    return image->file.build_id;
}

uint64_t image_entry_point(const struct image *image)
{
    return image->header.e_entry;
}

bool image_is_position_independent(const struct image *image)
{
    return image->kind != IMAGE_PROGRAM || image->header.e_type != ET_EXEC;
}

bool image_has_code(const struct image *image)
{
    FOR_EACH (struct section, section, image->sections) {
        if (section->executable && section->bytes)
            return true;
    }
    return false;
}

const struct section *image_section_at(const struct image *image, uint64_t address)
{
    FOR_EACH (struct section, section, image->sections) {
        if (address - section->address < section->size)
            return section;
    }
    return NULL;
}

const struct section *image_section_named(const struct image *image, const char *name)
{
    FOR_EACH (struct section, section, image->sections) {
        if (strcmp(section->name, name) == 0)
            return section;
    }
    return NULL;
}

bool image_is_code(const struct image *image, uint64_t address)
{
    const struct section *section = image_section_at(image, address);
    return section && section->executable;
}

const uint8_t *image_bytes(const struct image *image, uint64_t address, size_t *available)
{
    const struct section *section = image_section_at(image, address);
    *available = 0;
    if (!section || !section->bytes)
        return NULL;
    *available = section->address + section->size - address;
    return section->bytes + (address - section->address);
}

bool image_file_offset(const struct image *image, uint64_t address, uint64_t *file_offset)
{
    const struct section *section = image_section_at(image, address);
    if (!section || !section->bytes)
        return false;
    *file_offset = section->file_offset + (address - section->address);
    return true;
}

bool image_address_of_offset(const struct image *image, uint64_t file_offset, uint64_t *address)
{
    FOR_EACH (struct section, section, image->sections) {
        if (section->bytes && file_offset - section->file_offset < section->size) {
            *address = section->address + (file_offset - section->file_offset);
            return true;
        }
    }
    return false;
}
