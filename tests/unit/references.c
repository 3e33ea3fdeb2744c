#include "references.h"

#include "dwarf/symbols.h"

#include <elfutils/libdwfl.h>

static bool any_name(const char *name, const void *data)
{
    return true;
}

GHashTable *instances_by_name(struct image *image)
{
    GHashTable *by_name =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_array_unref);
    g_autoptr(GArray) all = instances_find_plainly(image, any_name, NULL, NULL);
    g_assert_nonnull(all);
    FOR_EACH (struct instance, instance, all) {
        GArray *same = g_hash_table_lookup(by_name, instance_name(instance));
        if (!same)
            g_hash_table_insert(by_name, (void *)instance_name(instance),
                                same = ARRAY_OF(struct instance));
        g_array_append_val(same, *instance);
    }
    return by_name;
}

void check_search(struct image *image, GHashTable *by_name, const char *name, bool fresh)
{
    g_autoptr(Image) other = fresh ? image_open(image_path(image), NULL, NULL) : NULL;
    g_autoptr(GArray) found =
        instances_find(other ?: image, fresh ? name : NULL, name_equals, name, NULL);
    GArray *expected = g_hash_table_lookup(by_name, name);

    if (found->len != expected->len)
        g_error("%s in %s: %u instances, not %u", name, image_path(image), found->len,
                expected->len);
    for (unsigned i = 0; i < found->len; i++) {
        struct instance *a = &g_array_index(found, struct instance, i),
                        *b = &g_array_index(expected, struct instance, i);
        g_assert_cmphex(dwarf_dieoffset(&a->die), ==, dwarf_dieoffset(&b->die));
        g_assert_cmphex(dwarf_dieoffset(&a->caller), ==, dwarf_dieoffset(&b->caller));
        g_assert_cmphex(dwarf_dieoffset(&a->function), ==, dwarf_dieoffset(&b->function));
    }
}

/* Returns whether libdw has a line to compare with. */
static bool check_line(struct image *image, uint64_t address)
{
    g_autoptr(GArray) chain = instances_at(image, address);
    struct position position = source_position_at(image, address);
    Dwarf_Die unit;
    int line;

    if (!chain->len)
        return false;
    /* libdw reaches a split unit's lines only through its skeleton. */
    Dwarf_Line *row = dwarf_getsrc_die(
        dwarf_diecu(&g_array_index(chain, struct instance, 0).function, &unit, NULL, NULL),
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
    Dwfl_Module *module = dwfl_report_offline(dwfl, "", image_path(image), -1);
    GElf_Addr bias;
    GElf_Sym ignored;
    struct compared compared = {0};
    size_t count;
    const struct symbol *symbols = symbols_all(image, &count);

    dwfl_report_end(dwfl, NULL, NULL);
    dwfl_module_getelf(module, &bias);
    for (size_t i = 0; i < count; i += step) {
        /* Not the first byte, where libdwfl prefers a section's label to a static function. */
        uint64_t address = symbols[i].address + symbols[i].size / 2;
        if (symbols[i].type != SYMBOL_FUNCTION || symbols[i].size < 2)
            continue;
        g_assert_cmpstr(symbol_at(image, address)->name, ==,
                        dwfl_module_addrsym(module, address + bias, &ignored, NULL));
        compared.symbols++;
        compared.lines += check_line(image, address);
    }
    dwfl_end(dwfl);
    return compared;
}
