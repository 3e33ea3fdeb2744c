/* Builds expression trees that find a binary's thread-local storage (TLS) block at run time. */
#include "binary/thread_storage.h"

#include "base/units.h"
#include "binary/arch.h"

#include <gelf.h>

enum { VECTOR_ENTRY_BYTES = 16, LANDING_PAD_BYTES = 4, MOST_ALIGNMENT = 65536 };

static Elf_Data *table_of_type(Elf *elf, Elf_Scn **section, unsigned type, GElf_Shdr *header)
{
    while ((*section = elf_nextscn(elf, *section))) {
        if (gelf_getshdr(*section, header) && header->sh_type == type)
            return elf_getdata(*section, NULL);
    }
    return NULL;
}

static bool is_main_program(struct binary *binary)
{
    Elf_Scn *section = NULL;
    GElf_Shdr header;
    GElf_Dyn entry;
    Elf_Data *entries = table_of_type(binary_file(binary)->elf, &section, SHT_DYNAMIC, &header);

    for (int i = 0; entries && gelf_getdyn(entries, i, &entry); i++) {
        if (entry.d_tag == DT_DEBUG || (entry.d_tag == DT_FLAGS_1 && entry.d_un.d_val & DF_1_PIE))
            return true;
    }
    return !binary_is_position_independent(binary);
}

static bool find_segment(Elf *elf, GElf_Phdr *segment)
{
    for (int i = 0; gelf_getphdr(elf, i, segment); i++) {
        if (segment->p_type == PT_TLS)
            return true;
    }
    return false;
}

/* The main program's TLS block is next to the thread pointer. */
static int64_t main_block_offset(const struct arch *arch, const GElf_Phdr *segment)
{
    uint64_t mask = MAX(segment->p_align, 1) - 1;
    if (arch->thread_storage.gap_above)
        return (int64_t)(arch->thread_storage.gap_above +
                         ((segment->p_vaddr - arch->thread_storage.gap_above) & mask));
    return -(int64_t)(segment->p_memsz + ((-segment->p_vaddr - segment->p_memsz) & mask));
}

/*
 * A GOT slot that the loader fills in for this library's own TLS block, and the offset in the block
 * that it refers to.
 */
struct own_slot {
    uint64_t address, offset;
};

static struct own_slot find_own_slot(Elf *elf, unsigned relocation)
{
    Elf_Scn *section = NULL;
    GElf_Shdr header;
    struct own_slot slot = {0};

    for (Elf_Data *entries; (entries = table_of_type(elf, &section, SHT_RELA, &header));) {
        Elf_Data *symbols = elf_getdata(elf_getscn(elf, header.sh_link), NULL);
        GElf_Rela entry;
        for (int i = 0; gelf_getrela(entries, i, &entry); i++) {
            GElf_Sym symbol;
            if (GELF_R_TYPE(entry.r_info) != relocation ||
                !gelf_getsym(symbols, (int)GELF_R_SYM(entry.r_info), &symbol) ||
                (GELF_R_SYM(entry.r_info) && symbol.st_shndx == SHN_UNDEF))
                continue;
            slot = (struct own_slot){.address = entry.r_offset,
                                     .offset = symbol.st_value + entry.r_addend};
            /* Prefer a relocation without a symbol, because another file may interpose a symbol. */
            if (!GELF_R_SYM(entry.r_info))
                return slot;
        }
    }
    return slot;
}

static const struct expr *word_at(struct arena *trees, const struct expr *address)
{
    return expr_load(trees, address, WORD_BYTES);
}

static const struct expr *lies_just_above(struct arena *trees, const struct expr *address,
                                          const struct expr *thread)
{
    return expr_binary(trees, EXPR_LESS_UNSIGNED,
                       expr_binary(trees, EXPR_SUBTRACT, address, thread),
                       expr_constant(trees, MOST_ALIGNMENT + 1));
}

/*
 * An arm64 program sets its thread pointer without a system call, and the kernel saves the register
 * only at a context switch. Just after an exec, the saved value is still the old program's. So the
 * value is trusted only if its dynamic thread vector, in glibc's layout or in musl's, puts the
 * first TLS block just above it.
 */
static const struct expr *thread_pointer(struct binary *binary, struct arena *trees)
{
    const struct expr *thread = expr_context(trees, CONTEXT_THREAD_POINTER);
    if (!binary_arch(binary)->thread_storage.gap_above)
        return thread;

    const struct expr *of_glibc =
        word_at(trees, expr_offset(trees, word_at(trees, thread), VECTOR_ENTRY_BYTES));
    const struct expr *musl_vector = word_at(trees, expr_offset(trees, thread, -WORD_BYTES));
    const struct expr *of_musl = word_at(trees, expr_offset(trees, musl_vector, WORD_BYTES));
    const struct expr *is_current =
        expr_binary(trees, EXPR_EITHER, lies_just_above(trees, of_glibc, thread),
                    lies_just_above(trees, of_musl, thread));
    return expr_choose(trees, is_current, thread, expr_unknown(trees));
}

/*
 * glibc gives each thread a vector of TLS blocks (the DTV), indexed by module. The vector's length
 * precedes it, and -1 marks an unallocated block.
 */
static const struct expr *block_from_vector(struct binary *binary, struct arena *trees,
                                            const struct expr *module)
{
    const struct expr *thread = thread_pointer(binary, trees);
    const struct expr *vector =
        word_at(trees, expr_offset(trees, thread, binary_arch(binary)->thread_storage.vector_at));
    const struct expr *length = word_at(trees, expr_offset(trees, vector, -VECTOR_ENTRY_BYTES));
    const struct expr *distance =
        expr_binary(trees, EXPR_MULTIPLY, module, expr_constant(trees, VECTOR_ENTRY_BYTES));
    const struct expr *block = word_at(trees, expr_binary(trees, EXPR_ADD, vector, distance));

    return expr_choose(trees, expr_binary(trees, EXPR_LESS_UNSIGNED, length, module),
                       expr_unknown(trees), block);
}

static bool uses_glibc(struct binary *binary)
{
    struct bytes names = elf_file_section_bytes(binary_file(binary), ".dynstr");
    return names.size && memmem(names.data, names.size, "GLIBC_2", strlen("GLIBC_2"));
}

static const struct expr *is_static_resolver(const struct arch *arch, struct arena *trees,
                                             const struct expr *code)
{
    const struct expr *mask = expr_constant(trees, arch->thread_storage.static_resolver_mask);
    return expr_binary(trees, EXPR_EQUAL, expr_binary(trees, EXPR_AND, word_at(trees, code), mask),
                       expr_constant(trees, arch->thread_storage.static_resolver));
}

/*
 * A TLS descriptor is a function and its argument. If the loader has put the library's storage next
 * to the thread pointer, the function just returns the argument, which is the distance. Otherwise
 * the argument points to the module's number and the offset in its block.
 */
static const struct expr *block_from_descriptor(struct binary *binary, struct arena *trees,
                                                struct own_slot slot)
{
    const struct arch *arch = binary_arch(binary);
    const struct expr *resolver = word_at(trees, expr_address(trees, slot.address));
    const struct expr *argument = word_at(trees, expr_address(trees, slot.address + WORD_BYTES));
    const struct expr *is_static = expr_binary(
        trees, EXPR_EITHER, is_static_resolver(arch, trees, resolver),
        is_static_resolver(arch, trees, expr_offset(trees, resolver, LANDING_PAD_BYTES)));
    const struct expr *variable =
        expr_binary(trees, EXPR_ADD, thread_pointer(binary, trees), argument);
    const struct expr *dynamic = expr_unknown(trees);

    /* An older loader fills a descriptor in at its first use, and until then this test fails. */
    if (uses_glibc(binary))
        dynamic = expr_choose(trees,
                              expr_binary(trees, EXPR_EQUAL,
                                          word_at(trees, expr_offset(trees, argument, WORD_BYTES)),
                                          expr_constant(trees, slot.offset)),
                              block_from_vector(binary, trees, word_at(trees, argument)), dynamic);
    return expr_choose(trees, is_static, expr_offset(trees, variable, -slot.offset), dynamic);
}

const struct expr *thread_storage_block(struct binary *binary, struct arena *trees)
{
    const struct arch *arch = binary_arch(binary);
    const struct expr *thread = thread_pointer(binary, trees);
    Elf *elf = binary_file(binary)->elf;
    GElf_Phdr segment;

    if (!elf || !find_segment(elf, &segment))
        return NULL;
    if (is_main_program(binary))
        return expr_offset(trees, thread, main_block_offset(arch, &segment));
    struct own_slot slot = find_own_slot(elf, arch->thread_storage.offset_relocation);
    if (slot.address) {
        const struct expr *distance = word_at(trees, expr_address(trees, slot.address));
        return expr_offset(trees, expr_binary(trees, EXPR_ADD, thread, distance), -slot.offset);
    }
    slot = find_own_slot(elf, arch->thread_storage.descriptor_relocation);
    if (slot.address)
        return block_from_descriptor(binary, trees, slot);
    slot = find_own_slot(elf, arch->thread_storage.module_relocation);
    if (!slot.address || !uses_glibc(binary))
        return NULL;
    return block_from_vector(binary, trees, word_at(trees, expr_address(trees, slot.address)));
}

static bool find_symbol(Elf *elf, unsigned table_type, const char *name, uint64_t *offset)
{
    Elf_Scn *section = NULL;
    GElf_Shdr header;
    GElf_Sym symbol;
    Elf_Data *symbols = elf ? table_of_type(elf, &section, table_type, &header) : NULL;

    for (int i = 0; symbols && gelf_getsym(symbols, i, &symbol); i++) {
        *offset = symbol.st_value;
        if (GELF_ST_TYPE(symbol.st_info) == STT_TLS && symbol.st_shndx != SHN_UNDEF &&
            g_strcmp0(elf_strptr(elf, header.sh_link, symbol.st_name), name) == 0)
            return true;
    }
    return false;
}

bool thread_storage_offset(struct binary *binary, const char *name, uint64_t *offset)
{
    Elf *elf = binary_file(binary)->elf;
    return find_symbol(elf, SHT_DYNSYM, name, offset) || find_symbol(elf, SHT_SYMTAB, name, offset);
}

bool thread_storage_static_offset(const struct elf_file *file, const char *source, const char *name,
                                  uint64_t *offset)
{
    Elf_Scn *section = NULL;
    GElf_Shdr header;
    GElf_Sym symbol;
    Elf_Data *symbols = table_of_type(file->elf, &section, SHT_SYMTAB, &header);
    bool is_in_source = false;
    unsigned count = 0;

    for (int i = 0; symbols && gelf_getsym(symbols, i, &symbol); i++) {
        unsigned type = GELF_ST_TYPE(symbol.st_info);
        if (GELF_ST_BIND(symbol.st_info) != STB_LOCAL || (type != STT_FILE && type != STT_TLS))
            continue;
        const char *own = elf_strptr(file->elf, header.sh_link, symbol.st_name);
        if (type == STT_FILE) {
            is_in_source = g_strcmp0(own, source) == 0;
        } else if (is_in_source && g_strcmp0(own, name) == 0) {
            *offset = symbol.st_value;
            count++;
        }
    }
    return count == 1;
}
