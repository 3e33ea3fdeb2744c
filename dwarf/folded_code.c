/*
 * gcc splits the unlikely tail off a function, keeps one of several identical tails, and may inline
 * that one back into each function. The debug information then shows one function inside another
 * that never calls it.
 */
#include "dwarf/folded_code.h"

#include "binary/symbols.h"
#include "files/compile_units.h"
#include "instances_private.h"
#include "variables/operations.h"

static bool is_same_position(struct position a, struct position b)
{
    return a.file == b.file && a.line == b.line && a.column == b.column;
}

bool instance_is_borrowed_tail(const struct instance *instance)
{
    struct debug_info *info = info_of(instance);
    Dwarf_Die die = *instance_die(instance);
    Dwarf_Die caller = debug_instance_of(instance)->caller;
    uint64_t column = die_number(&die, DW_AT_call_column, 0);

    /*
     * The call position of an inlined tail is the declaration of the function that it was split
     * from.
     */
    if (!instance_is_inlined(instance) || !column ||
        column != die_number(&die, DW_AT_decl_column, 0) ||
        die_number(&die, DW_AT_call_line, 0) != die_number(&die, DW_AT_decl_line, 0) ||
        die_origin(die).addr == die_origin(caller).addr)
        return false;
    /* That is also true of a lambda, and of a function that one macro both defines and calls. */
    struct position declared = instance_declaration(instance);
    return !dwarf_hasattr_integrate(&die, DW_AT_artificial) &&
           !g_str_has_prefix(instance->name, "operator()") &&
           strstr(unit_producer(info, die.cu), "GNU ") &&
           is_same_position(declared, instance_call(instance)) &&
           !is_same_position(declared, die_declaration(info, caller));
}

/*
 * If this out-of-line tail is shared with another function, returns the symbol of that function's
 * tail. Otherwise returns NULL.
 */
static const char *tail_shared_with(const struct instance *function)
{
    struct debug_info *info = info_of(function);
    const struct symbol *own = symbol_at(info->binary, function->entry);
    if (!own || !symbol_is_fragment(own))
        return NULL;
    g_autoptr(GPtrArray) symbols = symbols_starting_at(info->binary, own->address);
    Dwarf_Die die = *instance_die(function);
    const char *name = die_string(&die, DW_AT_linkage_name) ?: function->name;

    FOR_EACH_POINTER (const struct symbol, symbol, symbols) {
        g_autofree char *stem = g_strndup(symbol->name, symbol_stem_length(symbol->name));
        if (symbols->len > 1 && strstr(symbol->name, ".part") && strcmp(stem, name) != 0)
            return symbol->name;
    }
    return NULL;
}

/* gold drops the symbol of a static function that it folds, but keeps its address in the DWARF. */
static const char *folded_by_gold(const struct instance *function)
{
    struct debug_info *info = info_of(function);
    g_autoptr(GArray) dies = functions_described_at(info, function->entry);

    FOR_EACH (Dwarf_Die, die, dies) {
        const char *name = dwarf_diename(die);
        if (name && strcmp(name, function->name) != 0)
            return name;
    }
    return NULL;
}

/* GNU ld folds nothing, and gcc folds across units only with LTO. */
static bool may_be_folded_across_units(struct debug_info *info, Dwarf_Die *function)
{
    struct bytes tools = elf_file_section_bytes(debug_info_file(info), ".comment");

    return strstr(unit_producer(info, function->cu), "GIMPLE") ||
           (tools.size && (memmem(tools.data, tools.size, "LLD", strlen("LLD")) ||
                           memmem(tools.data, tools.size, "mold", strlen("mold"))));
}

/* An alias has no definition. A folded function has a definition, but no code of its own. */
static bool is_folded_into(struct debug_info *info, const char *name,
                           const struct instance *function)
{
    Dwarf_Die own = die_origin(*instance_die(function));
    GArray *definitions = definitions_named(info, DEFINITION_OF_FUNCTION, name);

    FOR_EACH (Dwarf_Die, definition, definitions) {
        uint64_t entry = die_entry(definition);
        if (die_origin(*definition).addr != own.addr && !dwarf_hasattr(definition, DW_AT_inline) &&
            (entry == function->entry || !binary_is_code(info->binary, entry)))
            return true;
    }
    return false;
}

static const char *folded_from_other_unit(const struct instance *function)
{
    struct debug_info *info = info_of(function);
    if (binary_kind(info->binary) != BINARY_PROGRAM)
        return NULL;
    if (elf_file_section_bytes(debug_info_file(info), ".note.gnu.gold-version").size)
        return folded_by_gold(function);
    g_autoptr(GPtrArray) symbols = symbols_starting_at(info->binary, function->entry);

    if (symbols->len < 2 || !may_be_folded_across_units(info, instance_die(function)))
        return NULL;
    FOR_EACH_POINTER (const struct symbol, symbol, symbols) {
        g_autofree char *stem = g_strndup(symbol->name, symbol_stem_length(symbol->name));
        g_autofree char *demangled = demangle(stem);
        /* A mangled name already shows that it belongs to another function. */
        if (!demangled && strcmp(stem, function->name) != 0 && is_folded_into(info, stem, function))
            return arena_keep_string(info->arena, stem);
    }
    return NULL;
}

const char *debug_code_shared_with(const struct instance *function)
{
    return instance_merged_with(function) ?: tail_shared_with(function) ?: folded_from_other_unit(function);
}

bool instance_is_wrapper(const struct instance *instance)
{
    return instance_language(instance) == LANGUAGE_GO && !instance_is_inlined(instance) &&
           dwarf_hasattr(instance_die(instance), DW_AT_trampoline);
}
