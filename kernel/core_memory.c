#include "kernel/core_memory.h"

#include <fcntl.h>
#include <gelf.h>

struct core_memory {
    int fd;
    GArray *segments; /* GElf_Phdr */
};

struct core_memory *core_memory_open(void)
{
    struct core_memory *memory = g_new(struct core_memory, 1);
    GElf_Phdr segment;

    *memory = (struct core_memory){.fd = open("/proc/kcore", O_RDONLY | O_CLOEXEC),
                                   .segments = ARRAY_OF(GElf_Phdr)};
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(memory->fd, ELF_C_READ, NULL);
    for (int i = 0; elf && gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type == PT_LOAD)
            g_array_append_val(memory->segments, segment);
    }
    elf_end(elf);
    return memory;
}

void core_memory_close(struct core_memory *memory)
{
    close_descriptor(&memory->fd);
    g_array_unref(memory->segments);
    g_free(memory);
}

size_t core_memory_read(const struct core_memory *memory, uint64_t address, uint8_t *bytes,
                        size_t size)
{
    FOR_EACH (GElf_Phdr, segment, memory->segments) {
        uint64_t offset = address - segment->p_vaddr;
        if (offset >= segment->p_filesz)
            continue;
        ssize_t count = pread(memory->fd, bytes, size, (off_t)(segment->p_offset + offset));
        return MAX(count, 0);
    }
    return 0;
}
