/* Pointers that the dynamic linker fills in. */
#include "image_private.h"

#include "dwarf/arch.h"

struct relocation {
    uint64_t slot, target;
    uint64_t object_size; /* nonzero for the GOT slot of a data symbol */
};

static void read_table(struct image *image, Elf_Scn *table, const GElf_Shdr *header)
{
    Elf_Data *entries = elf_getdata(table, NULL);
    Elf_Data *symbols = elf_getdata(elf_getscn(image->file.elf, header->sh_link), NULL);
    GElf_Rela entry;

    for (int i = 0; entries && gelf_getrela(entries, i, &entry); i++) {
        struct relocation relocation = {.slot = entry.r_offset, .target = entry.r_addend};
        GElf_Sym symbol;
        if (GELF_R_SYM(entry.r_info)) {
            if (!symbols || !gelf_getsym(symbols, (int)GELF_R_SYM(entry.r_info), &symbol) ||
                symbol.st_shndx == SHN_UNDEF)
                continue;
            relocation.target += symbol.st_value;
            if (GELF_R_TYPE(entry.r_info) == image->arch->got_relocation &&
                GELF_ST_TYPE(symbol.st_info) == STT_OBJECT)
                relocation.object_size = symbol.st_size;
        }
        g_array_append_val(image->relocations, relocation);
    }
}

static int compare_slots(const void *a, const void *b)
{
    return COMPARE(((const struct relocation *)a)->slot, ((const struct relocation *)b)->slot);
}

static GArray *relocations(struct image *image)
{
    if (image->relocations)
        return image->relocations;
    image->relocations =
        image_adopt(image, ARRAY_OF(struct relocation), (GDestroyNotify)g_array_unref);
    for (Elf_Scn *table = NULL; image->file.elf && (table = elf_nextscn(image->file.elf, table));) {
        GElf_Shdr header;
        if (gelf_getshdr(table, &header) && header.sh_type == SHT_RELA &&
            (header.sh_flags & SHF_ALLOC))
            read_table(image, table, &header);
    }
    g_array_sort(image->relocations, compare_slots);
    return image->relocations;
}

uint64_t image_pointer_at(struct image *image, uint64_t slot)
{
    size_t available;
    const uint8_t *bytes = image_bytes(image, slot, &available);
    uint64_t pointer = 0;
    struct relocation wanted = {.slot = slot};
    unsigned index;

    if (available >= sizeof(pointer))
        memcpy(&pointer, bytes, sizeof(pointer));
    if (!pointer && g_array_binary_search(relocations(image), &wanted, compare_slots, &index))
        pointer = g_array_index(image->relocations, struct relocation, index).target;
    return pointer;
}

uint64_t image_got_slot_for(struct image *image, uint64_t address)
{
    if (image->kind != IMAGE_PROGRAM)
        return 0;
    GArray *all = relocations(image);
    FOR_EACH (struct relocation, relocation, all) {
        if (relocation->object_size && relocation->target == address)
            return relocation->slot;
    }
    return 0;
}
