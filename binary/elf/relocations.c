/* Relocations: the values that the dynamic linker or the kernel's module loader fills in. */
#include "relocations.h"

#include "binary/arch.h"

struct relocation {
    uint64_t slot, target;
    uint64_t object_size; /* nonzero for the GOT slot of a data symbol */
    const char *name;     /* of the symbol that the loader looks up, or NULL */
    bool is_import;       /* the symbol is another file's, and is bound at load time */
    bool is_ifunc;        /* the slot gets what the function at `target` returns */
};

static void read_table(struct binary *binary, Elf_Scn *table, const GElf_Shdr *header)
{
    Elf_Data *entries = elf_getdata(table, NULL);
    Elf_Data *symbols = elf_getdata(elf_getscn(binary->file.elf, header->sh_link), NULL);
    GElf_Shdr symbols_header = {0};
    GElf_Rela entry;

    gelf_getshdr(elf_getscn(binary->file.elf, header->sh_link), &symbols_header);
    for (int i = 0; entries && gelf_getrela(entries, i, &entry); i++) {
        struct relocation relocation = {.slot = entry.r_offset,
                                        .target = entry.r_addend,
                                        .is_ifunc = GELF_R_TYPE(entry.r_info) ==
                                                    binary->arch->ifunc_relocation};
        GElf_Sym symbol;
        if (GELF_R_SYM(entry.r_info)) {
            if (!symbols || !gelf_getsym(symbols, (int)GELF_R_SYM(entry.r_info), &symbol))
                continue;
            bool is_got = GELF_R_TYPE(entry.r_info) == binary->arch->got_relocation;
            bool is_defined = symbol.st_shndx != SHN_UNDEF;

            relocation.name = elf_strptr(binary->file.elf, symbols_header.sh_link, symbol.st_name);
            relocation.is_import = is_got && !is_defined;
            if (is_got && is_defined && GELF_ST_TYPE(symbol.st_info) == STT_OBJECT)
                relocation.object_size = symbol.st_size;
            relocation.target = is_defined ? relocation.target + symbol.st_value : 0;
        }
        g_array_append_val(binary->relocations, relocation);
    }
}

static int compare_slots(const void *a, const void *b)
{
    return COMPARE(((const struct relocation *)a)->slot, ((const struct relocation *)b)->slot);
}

static GArray *relocations(struct binary *binary)
{
    if (binary->relocations)
        return binary->relocations;
    binary->relocations =
        arena_adopt(binary->arena, ARRAY_OF(struct relocation), (GDestroyNotify)g_array_unref);
    for (Elf_Scn *table = NULL;
         binary->file.elf && (table = elf_nextscn(binary->file.elf, table));) {
        GElf_Shdr header;
        if (gelf_getshdr(table, &header) && header.sh_type == SHT_RELA &&
            (header.sh_flags & SHF_ALLOC))
            read_table(binary, table, &header);
    }
    g_array_sort(binary->relocations, compare_slots);
    return binary->relocations;
}

static const struct relocation *relocation_at(struct binary *binary, uint64_t slot)
{
    struct relocation wanted = {.slot = slot};
    unsigned index;
    return g_array_binary_search(relocations(binary), &wanted, compare_slots, &index)
               ? &g_array_index(binary->relocations, struct relocation, index)
               : NULL;
}

uint64_t binary_pointer_at(struct binary *binary, uint64_t slot)
{
    size_t available;
    const uint8_t *bytes = binary_bytes(binary, slot, &available);
    uint64_t pointer = 0;

    if (available >= sizeof(pointer))
        memcpy(&pointer, bytes, sizeof(pointer));
    const struct relocation *relocation = pointer ? NULL : relocation_at(binary, slot);
    return relocation ? relocation->target : pointer;
}

struct got_entry binary_got_entry(struct binary *binary, uint64_t slot)
{
    const struct relocation *relocation = relocation_at(binary, slot);
    if (!relocation)
        return (struct got_entry){.address = binary_pointer_at(binary, slot)};
    if (relocation->name)
        return (struct got_entry){.name = relocation->name};
    return (struct got_entry){.address = relocation->target, .is_ifunc = relocation->is_ifunc};
}

uint64_t binary_got_slot_for(struct binary *binary, uint64_t address)
{
    if (binary->kind != BINARY_PROGRAM)
        return 0;
    GArray *all = relocations(binary);
    FOR_EACH (struct relocation, relocation, all) {
        if (relocation->object_size && relocation->target == address)
            return relocation->slot;
    }
    return 0;
}

uint64_t binary_import_slot(struct binary *binary, const char *name)
{
    GArray *all = relocations(binary);
    FOR_EACH (struct relocation, relocation, all) {
        if (relocation->is_import && g_strcmp0(relocation->name, name) == 0)
            return relocation->slot;
    }
    return 0;
}

/* A symbol of another file gets an address that is outside all of this one's code. */
static uint64_t address_in_module(Elf *elf, Elf_Data *symbols, const GElf_Rela *entry)
{
    GElf_Sym symbol;
    GElf_Shdr section;
    bool is_own = gelf_getsym(symbols, (int)GELF_R_SYM(entry->r_info), &symbol) &&
                  symbol.st_shndx != SHN_UNDEF &&
                  gelf_getshdr(elf_getscn(elf, symbol.st_shndx), &section);
    return (is_own ? section.sh_addr + symbol.st_value : UINT64_C(1) << 30) + entry->r_addend;
}

static void fill_in_distances(struct binary *binary, Elf_Scn *table, const GElf_Shdr *header)
{
    Elf *elf = binary->file.elf;
    Elf_Scn *section = elf_getscn(elf, header->sh_info);
    GElf_Shdr target;
    if (!gelf_getshdr(section, &target) || !(target.sh_flags & SHF_ALLOC))
        return;

    Elf_Data *entries = elf_getdata(table, NULL), *bytes = elf_getdata(section, NULL);
    Elf_Data *symbols = elf_getdata(elf_getscn(elf, header->sh_link), NULL);
    const unsigned *types = binary->arch->distance_relocations;
    GElf_Rela entry;
    for (int i = 0; bytes && bytes->d_buf && gelf_getrela(entries, i, &entry); i++) {
        uint32_t distance;
        if ((GELF_R_TYPE(entry.r_info) != types[0] && GELF_R_TYPE(entry.r_info) != types[1]) ||
            entry.r_offset > bytes->d_size || bytes->d_size - entry.r_offset < sizeof(distance))
            continue;
        distance = address_in_module(elf, symbols, &entry) - (target.sh_addr + entry.r_offset);
        memcpy((char *)bytes->d_buf + entry.r_offset, &distance, sizeof(distance));
    }
}

void module_relocate(struct binary *binary)
{
    for (Elf_Scn *table = NULL; (table = elf_nextscn(binary->file.elf, table));) {
        GElf_Shdr header;
        if (gelf_getshdr(table, &header) && header.sh_type == SHT_RELA)
            fill_in_distances(binary, table, &header);
    }
}
