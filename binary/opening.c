/* Creates a struct binary from an ELF file or from a list of symbols. */
#include "binary_private.h"

#include "binary/arch.h"
#include "elf/relocations.h"
#include "elf/symbols_private.h"

static struct binary *binary_new(void)
{
    struct binary *binary = g_new0(struct binary, 1);
    binary->sections = ARRAY_OF(struct section);
    binary->arena = arena_new();
    return binary;
}

static void read_sections(struct binary *binary)
{
    Elf *elf = binary->file.elf;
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
        g_array_append_val(binary->sections, section);
    }
}

struct binary *binary_open(const char *path, const struct module_layout *layout, GError **error)
{
    g_autoptr(Binary) binary = binary_new();
    if (!elf_file_open(&binary->file, path, layout, error))
        return NULL;

    GElf_Ehdr *header = gelf_getehdr(binary->file.elf, &binary->header);
    if (header->e_ident[EI_CLASS] == ELFCLASS64 && header->e_ident[EI_DATA] == ELFDATA2LSB)
        binary->arch = arch_for_machine(header->e_machine);
    if (!binary->arch)
        return FAIL_NULL(error, ERROR_FAILED,
                         "%s is for an unsupported architecture (ELF machine %u, %d-bit): cprobe "
                         "supports x86-64 and arm64.",
                         path, header->e_machine, header->e_ident[EI_CLASS] * 32);
    if (header->e_type == ET_CORE)
        return FAIL_NULL(error, ERROR_FAILED, "%s is a core dump, not a program.", path);

    read_sections(binary);
    if (!binary->sections->len)
        return FAIL_NULL(error, ERROR_FAILED, "%s has no section table, or a damaged one.", path);
    const struct section *text = binary_section_named(binary, ".text");
    if (header->e_type == ET_REL)
        binary->kind = BINARY_MODULE;
    else if (text && (int64_t)text->address < 0)
        binary->kind = BINARY_KERNEL;
    if (binary->kind == BINARY_MODULE)
        module_relocate(binary);
    return g_steal_pointer(&binary);
}

struct binary *binary_from_symbol_list(const char *name, const char *list, const struct arch *arch)
{
    struct binary *binary = binary_new();
    binary->file = (struct elf_file){.path = g_strdup(name), .fd = -1};
    binary->kind = BINARY_KERNEL;
    binary->arch = arch;

    struct range text = symbols_load_list(binary, list);
    struct section section = {
        .name = ".text", .address = text.start, .size = text.end - text.start, .executable = true};
    g_array_append_val(binary->sections, section);
    return binary;
}
