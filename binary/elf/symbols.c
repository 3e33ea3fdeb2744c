/* Loads symbol tables, and indexes them by address and by name. */
#include "symbols_private.h"

#include "../binary_private.h"
#include "../go/go_functions.h"
#include "binary/unpack.h"

#include <stdlib.h>

/* The search for a symbol that encloses smaller ones goes back this many symbols. */
enum { MOST_ENCLOSED = 64 };
/* The parts of an entry in .gnu.version. */
enum { VERSION_INDEX_MASK = 0x7fff, VERSION_HIDDEN = 0x8000 };

struct name_slot {
    uint32_t hash, strongest; /* an index into `all` */
    uint32_t count;           /* of symbols with the name; 0 in a free slot */
};

struct raw_table {
    struct bytes symbols, names;
};

struct symbol_table {
    struct symbol *all;
    size_t count;
    uint32_t *by_address;      /* indexes into `all` */
    struct name_slot *by_name; /* open addressing */
    size_t name_mask;

    /* The file's own table, for the builder thread, which must not call libelf. */
    struct raw_table raw;
    bool wants_names;
    GThread *builder;
};

static void free_table(void *data)
{
    struct symbol_table *table = data;
    g_clear_pointer(&table->builder, g_thread_join);
    g_free(table->all);
    g_free(table->by_address);
    g_free(table->by_name);
    g_free(table);
}

static Elf_Scn *section_of_type(Elf *elf, GElf_Word type, GElf_Shdr *header)
{
    for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));) {
        if (gelf_getshdr(section, header) && header->sh_type == type)
            return section;
    }
    return NULL;
}

/* The dynamic table keeps versions apart from names; the static one spells them "name@@VERSION". */
static const char *versioned_name(struct binary *binary, Elf *elf, int index, const char *name)
{
    GElf_Shdr header;
    GElf_Versym version;
    GElf_Verdef definition;
    GElf_Verdaux label;

    if (!gelf_getversym(elf_getdata(section_of_type(elf, SHT_GNU_versym, &header), NULL), index,
                        &version) ||
        (version & VERSION_INDEX_MASK) <= VER_NDX_GLOBAL)
        return name;
    Elf_Data *data = elf_getdata(section_of_type(elf, SHT_GNU_verdef, &header), NULL);
    for (int at = 0; gelf_getverdef(data, at, &definition); at += (int)definition.vd_next) {
        if (definition.vd_ndx == (version & VERSION_INDEX_MASK) &&
            gelf_getverdaux(data, (int)(at + definition.vd_aux), &label)) {
            g_autofree char *full =
                g_strconcat(name, version & VERSION_HIDDEN ? "@" : "@@",
                            elf_strptr(elf, header.sh_link, label.vda_name), NULL);
            return arena_keep_string(binary->arena, full);
        }
        if (!definition.vd_next || definition.vd_next > data->d_size)
            break;
    }
    return name;
}

static bool convert_type(const Elf64_Sym *raw, struct symbol *symbol)
{
    int binding = ELF64_ST_BIND(raw->st_info);
    symbol->strength = binding == STB_LOCAL ? 0 : binding == STB_WEAK ? 1 : 2;
    switch (ELF64_ST_TYPE(raw->st_info)) {
    case STT_FUNC:
        symbol->type = SYMBOL_FUNCTION;
        return true;
    case STT_GNU_IFUNC:
        symbol->type = SYMBOL_IFUNC;
        return true;
    case STT_OBJECT:
        symbol->type = SYMBOL_DATA;
        return true;
    case STT_NOTYPE:
        symbol->type = SYMBOL_LABEL;
        return symbol->name[0] != '$'; /* arm64 marks code and data with $x and $d */
    default:
        return false;
    }
}

static struct raw_table find_table(const struct elf_file *file, GElf_Word type)
{
    GElf_Shdr header = {0};
    Elf_Data *data = file ? elf_getdata(section_of_type(file->elf, type, &header), NULL) : NULL;
    Elf_Data *names = data ? elf_getdata(elf_getscn(file->elf, header.sh_link), NULL) : NULL;
    if (!names || !data->d_buf || !names->d_buf || !names->d_size ||
        ((const char *)names->d_buf)[names->d_size - 1])
        return (struct raw_table){0};
    return (struct raw_table){.symbols = {.data = data->d_buf, .size = data->d_size},
                              .names = {.data = names->d_buf, .size = names->d_size}};
}

/*
 * Pass the file as `module` if its symbols are relative to their sections. Pass the binary as
 * `versioned` if they are dynamic symbols.
 */
static void append_symbols(struct symbol_table *table, struct raw_table from,
                           const struct elf_file *module, struct binary *versioned)
{
    size_t count = from.symbols.size / sizeof(Elf64_Sym);
    table->all = g_renew(struct symbol, table->all, table->count + count);

    for (size_t i = 1; i < count; i++) {
        Elf64_Sym raw;
        memcpy(&raw, from.symbols.data + i * sizeof(raw), sizeof(raw));
        if (!raw.st_name || raw.st_name >= from.names.size || raw.st_shndx == SHN_UNDEF ||
            raw.st_shndx == SHN_COMMON)
            continue;
        struct symbol *symbol = &table->all[table->count];
        symbol->address = raw.st_value;
        symbol->name = (const char *)from.names.data + raw.st_name;
        symbol->size = MIN(raw.st_size, UINT32_MAX);
        if (!convert_type(&raw, symbol))
            continue;
        if (module) {
            GElf_Shdr section;
            if (!gelf_getshdr(elf_getscn(module->elf, raw.st_shndx), &section) ||
                !(section.sh_flags & SHF_ALLOC))
                continue;
            symbol->address += section.sh_addr;
        }
        if (versioned)
            symbol->name = versioned_name(versioned, versioned->file.elf, (int)i, symbol->name);
        table->count++;
    }
}

static bool load_table(struct binary *binary, const struct elf_file *file, GElf_Word type)
{
    struct raw_table raw = find_table(file, type);
    if (raw.symbols.data)
        append_symbols(binary->symbols, raw, file->layout ? file : NULL,
                       type == SHT_DYNSYM ? binary : NULL);
    return raw.symbols.data;
}

static void end_elf(void *elf)
{
    elf_end(elf);
}

/*
 * Fedora and RHEL keep the non-dynamic function symbols in a small, compressed ELF file
 * (MiniDebugInfo).
 */
static void load_mini_debug_info(struct binary *binary)
{
    struct bytes packed = elf_file_section_bytes(&binary->file, ".gnu_debugdata");
    GBytes *plain = packed.size ? unpack_xz(packed) : NULL;
    if (!plain)
        return;
    struct bytes bytes = bytes_of(arena_adopt(binary->arena, plain, (GDestroyNotify)g_bytes_unref));
    struct elf_file inner = {
        .elf = arena_adopt(binary->arena, elf_memory((char *)bytes.data, bytes.size), end_elf)};
    if (gelf_getclass(inner.elf) == ELFCLASS64)
        load_table(binary, &inner, SHT_SYMTAB);
}

static void load_go_functions(struct binary *binary)
{
    g_autoptr(GArray) functions = go_function_symbols(binary);
    struct symbol_table *table = binary->symbols;

    table->all = g_renew(struct symbol, table->all, table->count + functions->len);
    FOR_EACH (struct symbol, function, functions)
        table->all[table->count++] = *function;
}

static struct symbol_table *table_of(struct binary *binary)
{
    if (!binary->symbols) {
        binary->symbols = arena_adopt(binary->arena, g_new0(struct symbol_table, 1), free_table);
        if (!load_table(binary, &binary->file, SHT_SYMTAB) &&
            !load_table(binary, binary->guide.debug_file(binary->guide.state), SHT_SYMTAB)) {
            load_mini_debug_info(binary);
            load_go_functions(binary);
        }
        if (binary->kind == BINARY_PROGRAM)
            load_table(binary, &binary->file, SHT_DYNSYM);
    }
    g_clear_pointer(&binary->symbols->builder, g_thread_join);
    return binary->symbols;
}

/*
 * kallsyms has no sizes, so a function seems to extend to the next symbol. But a module that is
 * loaded later may lie in between. So a module's last function is taken to end with its page.
 */
static void bound_last_function(GArray *symbols, unsigned first_of_module)
{
    struct symbol *first = &g_array_index(symbols, struct symbol, first_of_module);
    struct symbol *end = first + (symbols->len - first_of_module);
    uint64_t last = 0, page = sysconf(_SC_PAGESIZE);

    for (const struct symbol *symbol = first; symbol < end; symbol++)
        last = symbol->type == SYMBOL_FUNCTION ? MAX(last, symbol->address) : last;
    for (struct symbol *symbol = first; symbol < end; symbol++) {
        if (symbol->type == SYMBOL_FUNCTION && symbol->address == last)
            symbol->size = page - last % page;
    }
}

/* A line is "ADDRESS TYPE NAME", and for a module it ends in "\t[MODULE]". */
struct listed_symbol {
    uint64_t address;
    char type;
    const char *name, *module; /* `name` is NULL if the line has another form */
};

/*
 * Cuts the next line into its fields, in place. A kernel has some 200,000 lines, and strtoull() and
 * strsep() would take as long over them as the kernel takes to print them.
 */
static struct listed_symbol take_line(char **text)
{
    struct listed_symbol listed = {0};
    char *at = *text;

    for (; g_ascii_isxdigit(*at); at++)
        listed.address = listed.address << 4 | ((*at & 0xf) + (*at > '9' ? 9 : 0));
    char *end = strchrnul(at, '\n');
    *text = *end ? end + 1 : end;
    *end = '\0';
    if (end - at <= (ptrdiff_t)strlen(" t "))
        return listed;
    listed.type = at[1];
    listed.name = at + strlen(" t ");
    char *tab = end[-1] == ']' ? strchr(at + strlen(" t "), '\t') : NULL;
    if (tab) {
        *tab = '\0';
        listed.module = tab + 1;
    }
    return listed;
}

struct range symbols_load_list(struct binary *binary, const char *list)
{
    GArray *symbols = ARRAY_OF(struct symbol);
    char *copy = arena_adopt(binary->arena, g_strdup(list), g_free);
    struct range text = {.start = UINT64_MAX, .end = 0};
    const char *last_module = NULL;
    unsigned first_of_module = 0;

    while (*copy) {
        struct listed_symbol listed = take_line(&copy);
        struct symbol symbol = {.address = listed.address, .name = listed.name};
        const char *module = listed.module;
        if (!listed.name)
            continue;
        if (module != last_module && g_strcmp0(module, last_module) != 0) {
            if (last_module)
                bound_last_function(symbols, first_of_module);
            last_module = module;
            first_of_module = symbols->len;
        }
        int letter = listed.type | ('a' - 'A');
        symbol.type = letter == 't' || letter == 'w' ? SYMBOL_FUNCTION : SYMBOL_DATA;
        symbol.strength = g_ascii_isupper(listed.type) ? 2 : 0;
        if (symbol.type == SYMBOL_FUNCTION) {
            /* Without root every address reads 0, yet the names can still be probed. */
            binary->hides_addresses |= !symbol.address;
            symbol.address = symbol.address ?: (uint64_t)(symbols->len + 1) << 16;
            text.start = MIN(text.start, symbol.address);
            text.end = MAX(text.end, symbol.address + 4096);
        }
        g_array_append_val(symbols, symbol);
    }
    if (last_module)
        bound_last_function(symbols, first_of_module);
    binary->symbols = arena_adopt(binary->arena, g_new0(struct symbol_table, 1), free_table);
    binary->symbols->count = symbols->len;
    binary->symbols->all = (struct symbol *)(void *)g_array_free(symbols, false);
    return text.end ? text : (struct range){0};
}

const struct symbol *symbols_all(struct binary *binary, size_t *count)
{
    *count = table_of(binary)->count;
    return binary->symbols->all;
}

static int compare_by_address(const void *a, const void *b, void *all)
{
    const struct symbol *symbols = all;
    uint32_t first = *(const uint32_t *)a, second = *(const uint32_t *)b;
    return COMPARE(symbols[first].address, symbols[second].address) ?: COMPARE(first, second);
}

/*
 * qsort() on a kernel's symbols would cost as much as the rest of a query. Addresses in the lowest
 * or highest 4 GiB fit in 33 bits, which a radix sort handles in three passes.
 */
static void sort_by_address(struct symbol_table *table)
{
    enum { INDEX_BITS = 31, BITS = 11, BUCKETS = 1 << BITS };
    g_autofree uint64_t *space = g_new(uint64_t, 2 * table->count + 1);
    uint64_t *keys = space, *other_half = space + table->count;
    bool fits = true;

    for (size_t i = 0; i < table->count; i++) {
        fits &= (uint32_t)((table->all[i].address >> 32) + 1) <= 1;
        keys[i] = table->all[i].address << INDEX_BITS | i;
    }
    for (unsigned shift = INDEX_BITS; shift < 64 && fits; shift += BITS) {
        uint32_t starts[BUCKETS + 1] = {0};
        for (size_t i = 0; i < table->count; i++)
            starts[(keys[i] >> shift) % BUCKETS + 1]++;
        for (unsigned bucket = 1; bucket < BUCKETS; bucket++)
            starts[bucket] += starts[bucket - 1];
        for (size_t i = 0; i < table->count; i++)
            other_half[starts[(keys[i] >> shift) % BUCKETS]++] = keys[i];
        uint64_t *sorted = other_half;
        other_half = keys;
        keys = sorted;
    }
    table->by_address = g_new(uint32_t, table->count + 1);
    for (size_t i = 0; i < table->count; i++)
        table->by_address[i] = keys[i] & INT32_MAX;
    if (!fits)
        qsort_r(table->by_address, table->count, sizeof(uint32_t), compare_by_address, table->all);
}

static uint64_t sorted_address_at(const void *data, size_t index)
{
    const struct symbol_table *table = data;
    return table->all[table->by_address[index]].address;
}

/* How many symbols start at or before the address. */
static size_t rank(struct symbol_table *table, uint64_t address)
{
    if (!table->by_address)
        sort_by_address(table);
    return count_keys_up_to(table->count, address, sorted_address_at, table);
}

/* `symbol` starts no later than `best`, and at equal addresses is earlier in the file. */
static bool is_better(const struct symbol *symbol, const struct symbol *best)
{
    if (!best)
        return true;
    if (symbol->address != best->address)
        return symbol->strength && !best->strength;
    if (symbol->strength != best->strength)
        return symbol->strength > best->strength;
    return symbol->size <= best->size;
}

const struct symbol *symbol_at(struct binary *binary, uint64_t address)
{
    struct symbol_table *table = table_of(binary);
    const struct symbol *best = NULL, *label = NULL;
    size_t end = rank(table, address);
    uint64_t last_sized_end = 0;

    for (size_t i = end; i > 0 && end - i < MOST_ENCLOSED; i--) {
        const struct symbol *symbol = &table->all[table->by_address[i - 1]];
        if (!symbol->size) {
            if (!label || (symbol->address == label->address && symbol->strength > label->strength))
                label = symbol;
        } else if (address - symbol->address >= symbol->size) {
            last_sized_end = MAX(last_sized_end, symbol->address + symbol->size);
        } else if (is_better(symbol, best)) {
            best = symbol;
        }
    }
    if (!best && label && label->address >= last_sized_end &&
        binary_section_at(binary, label->address) == binary_section_at(binary, address))
        return label;
    return best;
}

GPtrArray *symbols_starting_at(struct binary *binary, uint64_t address)
{
    struct symbol_table *table = table_of(binary);
    GPtrArray *symbols = g_ptr_array_new();
    for (size_t i = rank(table, address);
         i > 0 && table->all[table->by_address[i - 1]].address == address; i--)
        g_ptr_array_add(symbols, &table->all[table->by_address[i - 1]]);
    return symbols;
}

struct range symbol_range(struct binary *binary, const struct symbol *symbol)
{
    struct range range = {.start = symbol->address, .end = symbol->address + symbol->size};
    const struct section *section = binary_section_at(binary, symbol->address);
    if (symbol->size || !section)
        return range;
    struct symbol_table *table = table_of(binary);
    size_t next = rank(table, symbol->address);
    range.end = section->address + section->size;
    if (next < table->count)
        range.end = MIN(range.end, table->all[table->by_address[next]].address);
    return range;
}

static uint32_t hash_name(const char *name)
{
    size_t length = strlen(name);
    uint64_t hash = length, word = 0;
    for (; length > sizeof(word); length -= sizeof(word), name += sizeof(word)) {
        memcpy(&word, name, sizeof(word));
        hash = (hash ^ word ^ hash >> 29) * 0x9e3779b97f4a7c15;
    }
    for (word = 0; length > 0; length--)
        word = word << 8 | (uint8_t)name[length - 1];
    return (hash ^ word ^ hash >> 29) * 0x9e3779b97f4a7c15 >> 32;
}

static struct name_slot *slot_for(const struct symbol_table *table, const char *name, uint32_t hash)
{
    for (size_t at = hash;; at++) {
        struct name_slot *slot = &table->by_name[at & table->name_mask];
        if (!slot->count ||
            (slot->hash == hash && strcmp(table->all[slot->strongest].name, name) == 0))
            return slot;
    }
}

static void index_names(struct symbol_table *table)
{
    enum { AHEAD = 16 };
    g_autofree uint32_t *hashes = g_new0(uint32_t, table->count + AHEAD);
    for (size_t i = 0; i < table->count; i++)
        hashes[i] = hash_name(table->all[i].name);
    table->name_mask = ((size_t)1 << g_bit_storage(table->count + table->count / 3 + 1)) - 1;
    table->by_name = g_new0(struct name_slot, table->name_mask + 1);
    for (size_t i = 0; i < table->count; i++) {
        struct name_slot *slot = slot_for(table, table->all[i].name, hashes[i]);
        __builtin_prefetch(&table->by_name[hashes[i + AHEAD] & table->name_mask]);
        if (!slot->count++ || table->all[i].strength > table->all[slot->strongest].strength)
            slot->strongest = i;
        slot->hash = hashes[i];
    }
}

const struct symbol *symbol_named(struct binary *binary, const char *name, unsigned *count)
{
    struct symbol_table *table = table_of(binary);
    if (!table->by_name)
        index_names(table);
    const struct name_slot *slot = slot_for(table, name, hash_name(name));
    if (count)
        *count = slot->count;
    return slot->count ? &table->all[slot->strongest] : NULL;
}

static void *build_table(void *data)
{
    struct symbol_table *table = data;
    append_symbols(table, table->raw, NULL, NULL);
    sort_by_address(table);
    if (table->wants_names)
        index_names(table);
    return NULL;
}

void symbols_prepare(struct binary *binary, enum symbol_lookups lookups)
{
    bool with_names = lookups == SYMBOLS_BY_ADDRESS_AND_NAME;
    struct raw_table raw = binary->symbols || binary->kind != BINARY_KERNEL
                               ? (struct raw_table){0}
                               : find_table(&binary->file, SHT_SYMTAB);
    if (!raw.symbols.data)
        return;

    struct symbol_table *table = binary->symbols =
        arena_adopt(binary->arena, g_new0(struct symbol_table, 1), free_table);
    table->raw = raw;
    table->wants_names = with_names;
    table->builder = g_thread_try_new("symbols", build_table, table, NULL);
    if (!table->builder)
        build_table(table);
}

uint64_t symbol_address(struct binary *binary, const char *name)
{
    const struct symbol *symbol = symbol_named(binary, name, NULL);
    return symbol ? symbol->address : 0;
}

bool symbol_is_function(struct binary *binary, const struct symbol *symbol)
{
    bool labels_code = symbol->type == SYMBOL_LABEL && (symbol->strength || symbol->size);
    return (symbol->type == SYMBOL_FUNCTION || symbol->type == SYMBOL_IFUNC || labels_code) &&
           binary_is_code(binary, symbol->address);
}
