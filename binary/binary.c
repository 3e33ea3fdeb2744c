/* A binary's properties, and its map from addresses to sections and file offsets. */
#include "binary_private.h"

#include "binary/arch.h"

void binary_free(struct binary *binary)
{
    if (!binary)
        return;
    arena_free(binary->arena);
    elf_file_close(&binary->file);
    g_array_unref(binary->sections);
    g_free(binary);
}

void binary_set_guide(struct binary *binary, struct binary_guide guide)
{
    binary->guide = guide;
}

struct elf_file *binary_file(struct binary *binary)
{
    return &binary->file;
}

const char *binary_path(const struct binary *binary)
{
    return binary->file.path;
}

enum binary_kind binary_kind(const struct binary *binary)
{
    return binary->kind;
}

const struct arch *binary_arch(const struct binary *binary)
{
    return binary->arch;
}

const char *binary_build_id(const struct binary *binary)
{
    return binary->file.build_id;
}

uint64_t binary_entry_point(const struct binary *binary)
{
    return binary->header.e_entry;
}

void binary_allow_vectors(struct binary *binary)
{
    binary->allows_vectors = binary->arch->vector_count;
}

bool binary_allows_vectors(const struct binary *binary)
{
    return binary->allows_vectors;
}

bool binary_is_executable(const struct binary *binary)
{
    const struct section *section = binary_section_named(binary, ".dynamic");
    struct bytes tags = section ? bytes_at(section->bytes, section->size) : (struct bytes){0};

    for (size_t at = 0; at < tags.size; at += sizeof(Elf64_Dyn)) {
        if (bytes_number(tags, at, sizeof(Elf64_Sxword)) == DT_FLAGS_1)
            return !binary_is_position_independent(binary) ||
                   bytes_number(tags, at + offsetof(Elf64_Dyn, d_un), sizeof(Elf64_Xword)) &
                       DF_1_PIE;
    }
    return !binary_is_position_independent(binary);
}

bool binary_is_position_independent(const struct binary *binary)
{
    return binary->kind != BINARY_PROGRAM || binary->header.e_type != ET_EXEC;
}

bool binary_hides_addresses(const struct binary *binary)
{
    return binary->hides_addresses;
}

bool binary_has_code(const struct binary *binary)
{
    FOR_EACH (struct section, section, binary->sections) {
        if (section->executable && section->bytes)
            return true;
    }
    return false;
}

const struct section *binary_section_at(const struct binary *binary, uint64_t address)
{
    FOR_EACH (struct section, section, binary->sections) {
        if (address - section->address < section->size)
            return section;
    }
    return NULL;
}

const struct section *binary_section_named(const struct binary *binary, const char *name)
{
    FOR_EACH (struct section, section, binary->sections) {
        if (strcmp(section->name, name) == 0)
            return section;
    }
    return NULL;
}

bool binary_is_code(const struct binary *binary, uint64_t address)
{
    const struct section *section = binary_section_at(binary, address);
    return section && section->executable;
}

const uint8_t *binary_bytes(const struct binary *binary, uint64_t address, size_t *available)
{
    const struct section *section = binary_section_at(binary, address);
    *available = 0;
    if (!section || !section->bytes)
        return NULL;
    *available = section->address + section->size - address;
    return section->bytes + (address - section->address);
}

bool binary_file_offset(const struct binary *binary, uint64_t address, uint64_t *file_offset)
{
    const struct section *section = binary_section_at(binary, address);
    if (!section || !section->bytes)
        return false;
    *file_offset = section->file_offset + (address - section->address);
    return true;
}

bool binary_address_of_offset(const struct binary *binary, uint64_t file_offset, uint64_t *address)
{
    FOR_EACH (struct section, section, binary->sections) {
        if (section->bytes && file_offset - section->file_offset < section->size) {
            *address = section->address + (file_offset - section->file_offset);
            return true;
        }
    }
    return false;
}
