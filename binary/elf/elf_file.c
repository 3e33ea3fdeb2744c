/* Opens and validates an untrusted ELF file. */
#include "binary/elf_file.h"
#include "binary/unpack.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

static bool is_complete(Elf *elf, const GElf_Ehdr *header)
{
    size_t file_size = 0;
    elf_rawfile(elf, &file_size);
    if (header->e_shoff > file_size ||
        (uint64_t)header->e_shnum * header->e_shentsize > file_size - header->e_shoff)
        return false;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr shdr;
        if (!gelf_getshdr(section, &shdr))
            return false;
        if (shdr.sh_type != SHT_NOBITS &&
            (shdr.sh_offset > file_size || shdr.sh_size > file_size - shdr.sh_offset))
            return false;
    }
    return true;
}

static char *read_build_id(Elf *elf)
{
    const void *id;
    ssize_t length = dwelf_elf_gnu_build_id(elf, &id);
    return length > 0 ? bytes_to_hex(id, length) : NULL;
}

static bool begin_elf(struct elf_file *file, GElf_Ehdr *header, GError **error)
{
    elf_version(EV_CURRENT);
    /* This call also unpacks a module that is compressed with xz or gzip. */
    file->elf = dwelf_elf_begin(file->fd);
    if (!file->elf || elf_kind(file->elf) != ELF_K_ELF || !gelf_getehdr(file->elf, header))
        return FAIL(error, ERROR_FAILED, "%s is not an ELF file, or is damaged.", file->path);
    return is_complete(file->elf, header) ||
           FAIL(error, ERROR_FAILED, "%s is truncated or damaged: a section lies past its end.",
                file->path);
}

/* `copy` is a file in memory, or -1 if it could not be made. */
static bool switch_to_copy(struct elf_file *file, int copy, GError **error)
{
    if (copy < 0)
        return FAIL(error, ERROR_FAILED,
                    "%s is damaged: what zstd has compressed in it cannot be unpacked.",
                    file->path);
    elf_end(g_steal_pointer(&file->elf));
    close(file->fd);
    file->fd = copy;
    file->is_copied = true;
    return true;
}

static bool unpack_if_zstd(struct elf_file *file, GError **error)
{
    uint8_t start[sizeof(uint32_t)] = {0};
    if (pread(file->fd, start, sizeof(start), 0) < 0 || !is_zstd(bytes_at(start, sizeof(start))))
        return true;
    g_autoptr(GMappedFile) packed = g_mapped_file_new_from_fd(file->fd, false, NULL);
    g_autoptr(GBytes) plain = packed ? unpack_zstd(bytes_at(g_mapped_file_get_contents(packed),
                                                            g_mapped_file_get_length(packed)))
                                     : NULL;
    return switch_to_copy(file, plain ? memory_file_of(bytes_of(plain)) : -1, error);
}

static bool open_and_check(struct elf_file *file, const struct module_layout *layout,
                           GError **error)
{
    const char *path = file->path;
    struct stat status;
    GElf_Ehdr header;

    /* Check the file's type first, because opening a device can have side effects. */
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return FAIL(error, ERROR_FAILED, "%s is %s, not an ELF file.", path,
                    S_ISDIR(status.st_mode)    ? "a folder"
                    : S_ISFIFO(status.st_mode) ? "a FIFO"
                                               : "a device or socket");
    file->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (file->fd < 0 || fstat(file->fd, &file->status) != 0)
        return FAIL(error, ERROR_FAILED, "Cannot open %s: %s.", path, g_strerror(errno));
    if (!unpack_if_zstd(file, error) || !begin_elf(file, &header, error))
        return false;
    if (has_zstd_sections(file->elf) &&
        !(switch_to_copy(file, memory_file_with_plain_sections(file->elf), error) &&
          begin_elf(file, &header, error)))
        return false;
    file->build_id = read_build_id(file->elf);
    file->layout = header.e_type == ET_REL ? layout : NULL;
    return !file->layout || layout->apply(file, error);
}

bool elf_file_open(struct elf_file *file, const char *path, const struct module_layout *layout,
                   GError **error)
{
    *file = (struct elf_file){.path = g_strdup(path), .fd = -1};
    if (open_and_check(file, layout, error))
        return true;
    elf_file_close(file);
    return false;
}

void elf_file_close(struct elf_file *file)
{
    if (!file->path)
        return;
    if (file->layout)
        file->layout->release(file);
    else
        elf_end(file->elf);
    close_descriptor(&file->fd);
    g_free(file->path);
    g_free(file->build_id);
    *file = (struct elf_file){0};
}

Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header)
{
    size_t names;
    if (!file->elf || elf_getshdrstrndx(file->elf, &names) != 0)
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        if (gelf_getshdr(section, header) && header->sh_type != SHT_NOBITS &&
            g_strcmp0(elf_strptr(file->elf, names, header->sh_name), name) == 0)
            return section;
    }
    return NULL;
}

struct bytes elf_file_section_bytes(const struct elf_file *file, const char *name)
{
    GElf_Shdr header;
    Elf_Scn *section = elf_file_section(file, name, &header);
    if (section && (header.sh_flags & SHF_COMPRESSED) && elf_compress(section, 0, 0) < 0)
        return (struct bytes){0};
    Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    return data && data->d_buf ? bytes_at(data->d_buf, data->d_size) : (struct bytes){0};
}
