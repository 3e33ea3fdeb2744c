/* The functions in a file's dynamic symbol table, which is all that the loader looks at. */
#include "../binary_private.h"
#include "binary/symbols.h"

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct symbol *)a)->name, ((const struct symbol *)b)->name);
}

static GArray *read_exports(struct binary *binary)
{
    GArray *exports = ARRAY_OF(struct symbol);
    GElf_Shdr header;
    Elf_Scn *table = elf_file_section(&binary->file, ".dynsym", &header);
    Elf_Data *entries = table ? elf_getdata(table, NULL) : NULL;
    GElf_Sym entry;

    for (int i = 0; entries && gelf_getsym(entries, i, &entry); i++) {
        struct symbol symbol = {
            .address = entry.st_value,
            .name = elf_strptr(binary->file.elf, header.sh_link, entry.st_name),
            .type = GELF_ST_TYPE(entry.st_info) == STT_GNU_IFUNC ? SYMBOL_IFUNC : SYMBOL_FUNCTION};
        if (symbol.name && entry.st_shndx != SHN_UNDEF && binary_is_code(binary, symbol.address))
            g_array_append_val(exports, symbol);
    }
    g_array_sort(exports, compare_names);
    return exports;
}

GArray *exported_functions_named(struct binary *binary, const char *name)
{
    GArray *found = ARRAY_OF(struct symbol);
    struct symbol wanted = {.name = name};
    unsigned index;

    if (!binary->exports)
        binary->exports =
            arena_adopt(binary->arena, read_exports(binary), (GDestroyNotify)g_array_unref);
    if (!g_array_binary_search(binary->exports, &wanted, compare_names, &index))
        return found;

    const struct symbol *all = (const void *)binary->exports->data;
    while (index && compare_names(&all[index - 1], &wanted) == 0)
        index--;
    for (; index < binary->exports->len && compare_names(&all[index], &wanted) == 0; index++)
        g_array_append_val(found, all[index]);
    return found;
}
