/* Locates constants, and global, per-CPU and thread-local variables. */
#include "globals.h"

#include "binary/symbols.h"
#include "binary/thread_storage.h"
#include "translate.h"

struct location constant_location(struct debug_info *info, Dwarf_Attribute *attribute)
{
    Dwarf_Block block;
    Dwarf_Word number;
    Dwarf_Sword signed_number;
    unsigned form = dwarf_whatform(attribute);
    const char *text = dwarf_formstring(attribute);

    if (text)
        block = (Dwarf_Block){.length = strlen(text) + 1, .data = (unsigned char *)text};
    if (text || (dwarf_formblock(attribute, &block) == 0 && block.length))
        return location_of_piece(
            info->trees,
            (struct piece){.kind = PIECE_BYTES, .bytes = block.data, .bits = block.length * 8});
    if (form == DW_FORM_sdata && dwarf_formsdata(attribute, &signed_number) == 0)
        number = signed_number;
    else if (dwarf_formudata(attribute, &number) != 0)
        return location_missing(info->trees, OPTIMIZED_OUT);
    return location_of_piece(
        info->trees,
        (struct piece){.kind = PIECE_VALUE, .expr = expr_constant(info->trees, number)});
}

/*
 * Before Linux 6.15, x86 links per-CPU variables from address 0, and does not relocate them with
 * the kernel.
 */
static struct location per_cpu_location(struct debug_info *info, const struct section *section,
                                        uint64_t address)
{
    struct arena *trees = info->trees;
    uint64_t bases = symbol_address(info->binary, "__per_cpu_offset");
    if (!bases)
        return location_missing(trees, "is per-CPU, and a module's per-CPU area cannot be located");

    const struct expr *index = expr_binary(trees, EXPR_MULTIPLY, expr_context(trees, CONTEXT_CPU),
                                           expr_constant(trees, sizeof(uint64_t)));
    const struct expr *base = expr_load(
        trees, expr_binary(trees, EXPR_ADD, expr_address(trees, bases), index), sizeof(uint64_t));
    const struct expr *own =
        section->address ? expr_address(trees, address) : expr_constant(trees, address);
    return location_of_piece(
        trees,
        (struct piece){.kind = PIECE_MEMORY, .expr = expr_binary(trees, EXPR_ADD, base, own)});
}

struct location static_location(struct debug_info *info, uint64_t address)
{
    const struct section *section = binary_section_at(info->binary, address);
    if (!section)
        return location_missing(info->trees, OPTIMIZED_OUT);
    if (binary_kind(info->binary) != BINARY_PROGRAM && strstr(section->name, "percpu"))
        return per_cpu_location(info, section, address);
    if (binary_kind(info->binary) != BINARY_PROGRAM && g_str_has_prefix(section->name, ".init"))
        return location_missing(info->trees, "is freed after initialization");
    /* A copy relocation may put the live copy of a library's variable in the main program. */
    uint64_t slot = binary_got_slot_for(info->binary, address);
    const struct expr *where = slot ? expr_load(info->trees, expr_address(info->trees, slot), 8)
                                    : expr_address(info->trees, address);
    return location_of_piece(info->trees, (struct piece){.kind = PIECE_MEMORY, .expr = where});
}

/* On arm64, compilers give a thread-local variable no location. NULL for any other variable. */
static const struct expr *thread_local_address(struct debug_info *info, Dwarf_Die die)
{
    const struct expr *block = binary_kind(info->binary) == BINARY_PROGRAM
                                   ? thread_storage_block(info->binary, info->trees)
                                   : NULL;
    if (!block)
        return NULL;
    const char *name = die_string(&die, DW_AT_linkage_name) ?: die_qualified_name(info, &die);
    g_autofree char *source = g_path_get_basename(dwarf_diename(&unit_of(info, die.cu)->die) ?: "");
    uint64_t offset;
    bool is_found =
        dwarf_hasattr_integrate(&die, DW_AT_external)
            ? thread_storage_offset(info->binary, name, &offset)
            : thread_storage_static_offset(debug_info_file(info), source, name, &offset);
    return is_found ? expr_offset(info->trees, block, offset) : NULL;
}

struct location location_by_name(struct debug_info *info, Dwarf_Die die)
{
    const char *full_name = die_qualified_name(info, &die);
    bool is_external = dwarf_hasattr_integrate(&die, DW_AT_external);
    const struct symbol *symbol =
        is_external
            ? symbol_named(info->binary, die_string(&die, DW_AT_linkage_name) ?: full_name, NULL)
            : NULL;
    if (symbol && symbol->type == SYMBOL_DATA && symbol->strength)
        return static_location(info, symbol->address);

    GArray *definitions = binary_kind(info->binary) == BINARY_PROGRAM
                              ? definitions_named(info, DEFINITION_OF_VARIABLE, dwarf_diename(&die))
                              : NULL;
    for (unsigned i = 0; definitions && i < definitions->len; i++) {
        Dwarf_Die *definition = &g_array_index(definitions, Dwarf_Die, i);
        bool is_same = die_origin(*definition).addr == die_origin(die).addr ||
                       (is_external && dwarf_hasattr_integrate(definition, DW_AT_external) &&
                        strcmp(die_qualified_name(info, definition), full_name) == 0);
        Dwarf_Attribute attribute;
        Dwarf_Op *ops;
        size_t count;
        if (is_same && dwarf_getlocation(location_attribute(definition, DW_AT_location, &attribute),
                                         &ops, &count) == 0)
            return translate(&(struct translation){.info = info, .attribute = &attribute}, ops,
                             count);
    }
    const struct expr *address = thread_local_address(info, die);
    if (address)
        return location_of_piece(info->trees,
                                 (struct piece){.kind = PIECE_MEMORY, .expr = address});
    return location_missing(info->trees, dwarf_hasattr(&die, DW_AT_declaration)
                                             ? "is defined outside this binary, or optimized out"
                                             : OPTIMIZED_OUT);
}

struct location static_member_location(struct debug_info *info, Dwarf_Die member)
{
    Dwarf_Attribute attribute;
    return dwarf_attr_integrate(&member, DW_AT_const_value, &attribute)
               ? constant_location(info, &attribute)
               : location_by_name(info, member);
}
