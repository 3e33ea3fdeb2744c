/*
 * Reads the kernel's tables of ftrace sites, blacklisted functions, jump labels, static calls and
 * fault fixups.
 */
#include "binary/kernel_tables.h"

#include "../binary_private.h"
#include "binary/arch.h"
#include "binary/symbols.h"

enum { JUMP_LABEL_SIZE = 16, STATIC_CALL_SIZE = 8, TARGET_FIELD = 4 };
enum { FAULT_FIXUP_SIZE = 12, OLD_FAULT_FIXUP_SIZE = 8 };

struct kernel_tables {
    GArray *ftrace_sites;       /* uint64_t, sorted */
    GHashTable *blacklist;      /* function addresses */
    GHashTable *reserved;       /* address -> description */
    GHashTable *hidden_targets; /* address -> how many entries lead there */
    GHashTable *label_targets;  /* by the label's address */
    GArray *banned_ranges;
    struct range text;
    int refuses_notrace; /* -1 until it is first needed */
};

static void free_tables(void *data)
{
    struct kernel_tables *tables = data;
    g_array_unref(tables->ftrace_sites);
    g_array_unref(tables->banned_ranges);
    g_hash_table_unref(tables->blacklist);
    g_hash_table_unref(tables->reserved);
    g_clear_pointer(&tables->hidden_targets, g_hash_table_unref);
    g_clear_pointer(&tables->label_targets, g_hash_table_unref);
    g_free(tables);
}

/* A table is a section in a module, and lies between two symbols in a vmlinux. */
static struct range find_table(struct binary *binary, const char *section_name, const char *start,
                               const char *end)
{
    const struct section *section =
        binary->kind == BINARY_MODULE ? binary_section_named(binary, section_name) : NULL;
    if (section)
        return (struct range){.start = section->address, .end = section->address + section->size};
    struct range range = {.start = symbol_address(binary, start),
                          .end = symbol_address(binary, end)};
    return range.start && range.start < range.end ? range : (struct range){0};
}

static const uint8_t *table_bytes(struct binary *binary, struct range *table)
{
    size_t available;
    const uint8_t *bytes = binary_bytes(binary, table->start, &available);
    table->end = table->start + MIN(table->end - table->start, available);
    return bytes;
}

static GArray *read_pointers(struct binary *binary, struct range table)
{
    const uint8_t *bytes = table_bytes(binary, &table);
    GArray *pointers = ARRAY_OF(uint64_t);
    if (bytes)
        g_array_append_vals(pointers, bytes, (table.end - table.start) / sizeof(uint64_t));
    for (unsigned i = 0; i < pointers->len; i++) {
        uint64_t *pointer = &g_array_index(pointers, uint64_t, i);
        *pointer = *pointer ?: binary_pointer_at(binary, table.start + i * sizeof(uint64_t));
    }
    return pointers;
}

/* Each entry refers to an instruction by its distance from one of the entry's own fields. */
static uint64_t instruction_named_at(const uint8_t *bytes, struct range table, uint64_t field)
{
    int32_t distance;
    memcpy(&distance, bytes + field, sizeof(distance));
    return table.start + field + distance;
}

static void reserve(struct binary *binary, struct range table, size_t entry_size, const char *what)
{
    const uint8_t *bytes = table_bytes(binary, &table);
    for (uint64_t at = 0; at + entry_size <= table.end - table.start; at += entry_size)
        g_hash_table_insert(binary->kernel_tables->reserved,
                            KEY(instruction_named_at(bytes, table, at)), (void *)what);
}

static struct range jump_labels(struct binary *binary)
{
    return find_table(binary, "__jump_table", "__start___jump_table", "__stop___jump_table");
}

static struct range fault_fixups(struct binary *binary)
{
    return find_table(binary, "__ex_table", "__start___ex_table", "__stop___ex_table");
}

/*
 * Before Linux 5.16, an arm64 entry had only two relative addresses. Later entries have a third
 * word, which is not an address.
 */
static size_t fault_fixup_size(struct binary *binary)
{
    struct range table = fault_fixups(binary);
    const uint8_t *bytes = table_bytes(binary, &table);
    uint64_t size = table.end - table.start;

    if (size % FAULT_FIXUP_SIZE)
        return OLD_FAULT_FIXUP_SIZE;
    if (size % OLD_FAULT_FIXUP_SIZE || !binary->arch->refuses_fixups)
        return FAULT_FIXUP_SIZE;
    for (uint64_t at = 0; at < size; at += sizeof(int32_t)) {
        uint64_t address = instruction_named_at(bytes, table, at);
        if (!binary_is_code(binary, address) || address % sizeof(uint32_t))
            return FAULT_FIXUP_SIZE;
    }
    return OLD_FAULT_FIXUP_SIZE;
}

static int compare_addresses(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static void read_ftrace_sites(struct binary *binary, struct kernel_tables *tables)
{
    const char *section = binary_section_named(binary, "__mcount_loc")
                              ? "__mcount_loc"
                              : "__patchable_function_entries";
    GArray *sites = read_pointers(
        binary, find_table(binary, section, "__start_mcount_loc", "__stop_mcount_loc"));
    for (unsigned i = 1; i < sites->len; i++) {
        if (g_array_index(sites, uint64_t, i - 1) > g_array_index(sites, uint64_t, i))
            g_array_sort(sites, compare_addresses);
    }
    tables->ftrace_sites = sites;
}

static struct kernel_tables *tables_of(struct binary *binary)
{
    static const char *const banned[] = {"kprobes", "noinstr", "entry", "irqentry", "hyp", "idmap"};
    if (binary->kernel_tables)
        return binary->kernel_tables;
    struct kernel_tables *tables = g_new0(struct kernel_tables, 1);
    binary->kernel_tables = arena_adopt(binary->arena, tables, free_tables);
    tables->blacklist = g_hash_table_new(NULL, NULL);
    tables->reserved = g_hash_table_new(NULL, NULL);
    tables->banned_ranges = ARRAY_OF(struct range);
    tables->refuses_notrace = -1;
    tables->text = find_table(binary, "", "_stext", "_etext");

    read_ftrace_sites(binary, tables);
    g_autoptr(GArray) blacklist =
        read_pointers(binary, find_table(binary, "_kprobe_blacklist", "__start_kprobe_blacklist",
                                         "__stop_kprobe_blacklist"));
    FOR_EACH (uint64_t, function, blacklist)
        g_hash_table_add(tables->blacklist, KEY(*function));
    for (size_t i = 0; i < G_N_ELEMENTS(banned); i++) {
        g_autofree char *section = g_strdup_printf(".%s.text", banned[i]);
        g_autofree char *start = g_strdup_printf("__%s_text_start", banned[i]);
        g_autofree char *end = g_strdup_printf("__%s_text_end", banned[i]);
        struct range range = find_table(binary, section, start, end);
        g_array_append_val(tables->banned_ranges, range);
    }
    reserve(binary, jump_labels(binary), JUMP_LABEL_SIZE, "a jump label");
    reserve(binary,
            find_table(binary, ".static_call_sites", "__start_static_call_sites",
                       "__stop_static_call_sites"),
            STATIC_CALL_SIZE, "a static call");
    if (binary->arch->refuses_fixups)
        reserve(binary, fault_fixups(binary), fault_fixup_size(binary),
                "an instruction with a fault fixup");
    return tables;
}

static bool is_blacklisted(struct kernel_tables *tables, uint64_t function)
{
    FOR_EACH (struct range, range, tables->banned_ranges) {
        if (function >= range->start && function < range->end)
            return true;
    }
    return g_hash_table_contains(tables->blacklist, KEY(function));
}

static bool has_ftrace_site(struct binary *binary, const struct symbol *function)
{
    GArray *sites = binary->kernel_tables->ftrace_sites;
    struct range range = symbol_range(binary, function);
    size_t count = count_elements_up_to(sites, range.end - 1);
    return count &&
           g_array_index(sites, uint64_t, count - 1) >= range.start - binary->arch->ftrace_lead;
}

static const char *find_text(struct binary *binary, const char *section_name, const char *prefix)
{
    const struct section *section = binary_section_named(binary, section_name);
    const char *found = section && section->bytes
                            ? memmem(section->bytes, section->size, prefix, strlen(prefix))
                            : NULL;
    return found && memchr(found, 0, section->bytes + section->size - (const uint8_t *)found)
               ? found
               : NULL;
}

/* A kernel built with KPROBE_EVENTS_ON_NOTRACE has neither the check nor its error message. */
static bool refuses_notrace(struct binary *binary)
{
    struct kernel_tables *tables = binary->kernel_tables;
    if (tables->refuses_notrace < 0)
        tables->refuses_notrace = tables->ftrace_sites->len &&
                                  (binary->kind == BINARY_MODULE ||
                                   find_text(binary, ".rodata", "not probe notrace function"));
    return tables->refuses_notrace;
}

/* For "f.cold", the kernel also checks the first symbol named "f". */
static const struct symbol *unsuffixed(struct binary *binary, const struct symbol *symbol)
{
    if (!strchr(symbol->name, '.'))
        return NULL;
    g_autofree char *name = g_strndup(symbol->name, strcspn(symbol->name, "."));
    return symbol_named(binary, name, NULL);
}

enum kernel_ban kernel_ban_at(struct binary *binary, uint64_t address)
{
    struct kernel_tables *tables = tables_of(binary);
    const struct symbol *function = symbol_at(binary, address);
    if (tables->text.end && (address < tables->text.start || address >= tables->text.end))
        return BAN_INIT;
    if (!function)
        return BAN_NONE;

    const struct symbol *parent = unsuffixed(binary, function);
    if (is_blacklisted(tables, function->address) ||
        (parent && is_blacklisted(tables, parent->address)))
        return BAN_BLACKLIST;
    if (!has_ftrace_site(binary, function) && !(parent && has_ftrace_site(binary, parent)) &&
        refuses_notrace(binary))
        return BAN_NOTRACE;
    return BAN_NONE;
}

const char *kernel_reservation_at(struct binary *binary, uint64_t address)
{
    return g_hash_table_lookup(tables_of(binary)->reserved, KEY(address));
}

static void note_hidden_jumps(struct binary *binary, struct range table, size_t entry_size,
                              GHashTable *by_source)
{
    GHashTable *counts = binary->kernel_tables->hidden_targets;
    const uint8_t *bytes = table_bytes(binary, &table);

    for (uint64_t at = 0; at + entry_size <= table.end - table.start; at += entry_size) {
        void *target = KEY(instruction_named_at(bytes, table, at + TARGET_FIELD));
        g_hash_table_insert(counts, target,
                            KEY(GPOINTER_TO_SIZE(g_hash_table_lookup(counts, target)) + 1));
        if (by_source)
            g_hash_table_insert(by_source, KEY(instruction_named_at(bytes, table, at)), target);
    }
}

static struct kernel_tables *with_hidden_jumps(struct binary *binary)
{
    struct kernel_tables *tables = tables_of(binary);
    if (!tables->hidden_targets) {
        tables->hidden_targets = g_hash_table_new(NULL, NULL);
        tables->label_targets = g_hash_table_new(NULL, NULL);
        note_hidden_jumps(binary, jump_labels(binary), JUMP_LABEL_SIZE, tables->label_targets);
        note_hidden_jumps(binary, fault_fixups(binary), fault_fixup_size(binary), NULL);
    }
    return tables;
}

unsigned kernel_jumps_to(struct binary *binary, uint64_t address)
{
    return GPOINTER_TO_SIZE(
        g_hash_table_lookup(with_hidden_jumps(binary)->hidden_targets, KEY(address)));
}

uint64_t kernel_jump_label_target(struct binary *binary, uint64_t address)
{
    if (binary->kind == BINARY_PROGRAM)
        return 0;
    return GPOINTER_TO_SIZE(
        g_hash_table_lookup(with_hidden_jumps(binary)->label_targets, KEY(address)));
}

/* Without KALLSYMS_ALL the list starts at _stext, which on arm64 comes after _text. */
const struct symbol *kernel_text_symbol(struct binary *binary)
{
    const struct symbol *text = symbol_named(binary, "_text", NULL),
                        *start = symbol_named(binary, "_stext", NULL);
    return text && start && text->address == start->address ? text : start;
}

static char *word_after(const char *text, const char *prefix)
{
    return text ? g_strndup(text + strlen(prefix), strcspn(text + strlen(prefix), " ")) : NULL;
}

const char *kernel_banner(struct binary *binary)
{
    size_t available;
    const char *banner =
        (const char *)binary_bytes(binary, symbol_address(binary, "linux_banner"), &available);
    bool is_banner =
        banner && memchr(banner, 0, available) && g_str_has_prefix(banner, "Linux version ");
    return is_banner ? banner : NULL;
}

/* Returns the first word of the value in a .modinfo entry such as "name=tun". */
static char *module_property(struct binary *binary, const char *prefix)
{
    const struct section *info = binary_section_named(binary, ".modinfo");
    for (size_t at = 0; info && info->bytes && at < info->size;) {
        g_autofree char *entry =
            g_strndup((const char *)info->bytes + at,
                      strnlen((const char *)info->bytes + at, info->size - at));
        if (g_str_has_prefix(entry, prefix))
            return word_after(entry, prefix);
        at += strlen(entry) + 1;
    }
    return NULL;
}

char *kernel_release(struct binary *binary)
{
    if (binary->kind == BINARY_MODULE)
        return module_property(binary, "vermagic=");
    return word_after(kernel_banner(binary), "Linux version ");
}

char *kernel_module_name(struct binary *binary)
{
    return module_property(binary, "name=");
}
