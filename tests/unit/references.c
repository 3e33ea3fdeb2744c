#include "references.h"

#include "../../dwarf/instances_private.h"
#include "binary/symbols.h"

#include <elfutils/libdwfl.h>

static bool any_name(const char *name, const void *data)
{
    return true;
}

GHashTable *instances_by_name(struct image *image)
{
    GHashTable *by_name =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GPtrArray) all =
        instances_find_plainly(image->info, &(struct function_query){.test = any_name}, NULL);
    g_assert_nonnull(all);
    FOR_EACH_POINTER (const struct instance, instance, all) {
        GPtrArray *same = g_hash_table_lookup(by_name, instance->name);
        if (!same) {
            same = g_ptr_array_new();
            g_hash_table_insert(by_name, (void *)instance->name, same);
        }
        g_ptr_array_add(same, (void *)instance);
    }
    return by_name;
}

static bool is_same_name(const char *name, const void *wanted)
{
    return strcmp(name, wanted) == 0;
}

static void check_same_instances(const GPtrArray *found, const GPtrArray *expected,
                                 const char *name)
{
    if (found->len != expected->len)
        g_error("%s has %u instances, not %u", name, found->len, expected->len);
    for (unsigned i = 0; i < found->len; i++) {
        struct debug_instance *a = debug_instance_of(found->pdata[i]),
                              *b = debug_instance_of(expected->pdata[i]);
        g_assert_cmphex(dwarf_dieoffset(&a->die), ==, dwarf_dieoffset(&b->die));
        g_assert_cmphex(dwarf_dieoffset(&a->caller), ==, dwarf_dieoffset(&b->caller));
        g_assert_cmphex(dwarf_dieoffset(instance_die(a->instance.function)), ==,
                        dwarf_dieoffset(instance_die(b->instance.function)));
    }
}

void check_search_by_index(struct image *image, GHashTable *by_name, const char *name)
{
    struct function_query query = {.test = is_same_name, .data = name};
    g_autoptr(GPtrArray) found = instances_find(image->source, &query, NULL);
    check_same_instances(found, g_hash_table_lookup(by_name, name), name);
}

void check_first_search(const char *path, GHashTable *by_name, const char *name)
{
    g_autoptr(Image) image = image_open(path, NULL, NULL);
    g_autoptr(GPtrArray) found = instances_named(image->source, name, NULL);
    check_same_instances(found, g_hash_table_lookup(by_name, name), name);
}

/* Returns whether libdw has a line to compare with. */
static bool check_line(struct image *image, uint64_t address)
{
    g_autoptr(GPtrArray) chain = instances_at(image->source, address);
    struct position position = source_position_at(image->info, address);
    Dwarf_Die unit;
    int line;

    if (!chain->len)
        return false;
    /* libdw reaches a split unit's lines only through its skeleton. */
    Dwarf_Line *row = dwarf_getsrc_die(
        dwarf_diecu(instance_die(((const struct instance *)chain->pdata[0])->function), &unit, NULL,
                    NULL),
        address);
    if (dwarf_lineno(row, &line) != 0)
        return false;
    g_assert_cmpint(position.line, ==, line);
    g_assert_true(
        g_str_has_suffix(dwarf_linesrc(row, NULL, NULL), source_file_base_name(position.file)));
    return true;
}

struct compared check_symbols_and_lines(struct image *image, unsigned step)
{
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = dwfl_standard_find_debuginfo,
                                             .section_address = dwfl_offline_section_address};
    Dwfl *dwfl = dwfl_begin(&callbacks);
    Dwfl_Module *module = dwfl_report_offline(dwfl, "", binary_path(image->binary), -1);
    GElf_Addr bias;
    GElf_Sym ignored;
    struct compared compared = {0};
    size_t count;
    const struct symbol *symbols = symbols_all(image->binary, &count);

    dwfl_report_end(dwfl, NULL, NULL);
    dwfl_module_getelf(module, &bias);
    for (size_t i = 0; i < count; i += step) {
        /* Not the first byte, where libdwfl prefers a section's label to a static function. */
        uint64_t address = symbols[i].address + symbols[i].size / 2;
        if (symbols[i].type != SYMBOL_FUNCTION || symbols[i].size < 2)
            continue;
        g_assert_cmpstr(symbol_at(image->binary, address)->name, ==,
                        dwfl_module_addrsym(module, address + bias, &ignored, NULL));
        compared.symbols++;
        compared.lines += check_line(image, address);
    }
    dwfl_end(dwfl);
    return compared;
}
