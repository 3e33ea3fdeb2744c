/* cprobe's own readers of DIEs and line tables. The input is .debug_abbrev, "SPLIT", and the rest.
 */
#include "../../dwarf/index/scanner.h"
#include "../../dwarf/lines/line_table.h"
#include "fuzz.h"
#include "resolve/image.h"

static bool any_name(const char *name, const void *data)
{
    return strlen(name) > 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char strings[] = "main\0work.c\0/src";
    const uint8_t *split = memmem(data, size, "SPLIT", strlen("SPLIT"));
    size_t first = split ? (size_t)(split - data) : 0,
           skipped = split ? first + strlen("SPLIT") : 0;
    g_autofree uint8_t *abbreviations = g_memdup2(data, first);
    struct bytes rest = {.data = data + skipped, .size = size - skipped},
                 text = {.data = (const uint8_t *)strings, .size = sizeof(strings)};
    struct debug_sections sections = {.info = rest,
                                      .abbrev = {.data = abbreviations, .size = first},
                                      .line = rest,
                                      .str = text,
                                      .line_str = text,
                                      .str_offsets = rest};
    g_autoptr(Image) image = image_from_symbol_list("", "1000 T a\n100000 T b\n", arch_of_host());
    g_autoptr(Scanner) scanner =
        scanner_new(&sections, size % 2 ? SCAN_OUTER_FUNCTIONS : SCAN_NESTED_FUNCTIONS);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    g_autoptr(GArray) instances = ARRAY_OF(struct scanned_instance);

    scan_names(scanner, 0, names);
    scan_instances(scanner, 0, &(struct function_query){.test = any_name}, instances);
    struct line_table *table = line_table_new(image->info, &sections, 0, "/build", "unit.c");
    const struct line_row *row = line_table_row_at(table, 0x1140);
    line_table_file(table, row ? row->file : 1);
    line_table_free(table);
    return 0;
}
