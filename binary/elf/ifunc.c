/*
 * Finds the functions that an IFUNC's resolver can return. They are all those whose address its
 * code takes.
 */
#include "../binary_private.h"
#include "binary/code.h"
#include "binary/symbols.h"

enum { MOST_HELPERS = 16, MOST_TABLE_BYTES = 4096 };

static void add_once(GArray *addresses, uint64_t address)
{
    FOR_EACH (uint64_t, known, addresses) {
        if (*known == address)
            return;
    }
    g_array_append_val(addresses, address);
}

static bool starts_function(struct binary *binary, uint64_t address)
{
    if (!binary_is_code(binary, address) || strstr(binary_section_at(binary, address)->name, "plt"))
        return false;
    const struct symbol *symbol = symbol_at(binary, address);
    return symbol ? symbol->address == address && symbol->type != SYMBOL_IFUNC
                  : binary->guide.is_entry(binary->guide.state, address);
}

/* The address is a function, a slot that points to one, or a table of such slots. */
static void add_functions_at(struct binary *binary, uint64_t address, GArray *found)
{
    if (starts_function(binary, address)) {
        add_once(found, address);
        return;
    }
    if (!binary_section_at(binary, address) || binary_is_code(binary, address))
        return;
    const struct symbol *table = symbol_at(binary, address);
    uint64_t size = table && table->address == address ? MIN(table->size, MOST_TABLE_BYTES) : 0;
    for (uint64_t slot = address; slot < address + MAX(size, 1); slot += sizeof(uint64_t)) {
        uint64_t pointer = binary_pointer_at(binary, slot);
        if (starts_function(binary, pointer))
            add_once(found, pointer);
    }
}

GArray *ifunc_implementations(struct binary *binary, const struct symbol *resolver, GError **error)
{
    g_autoptr(GArray) found = ARRAY_OF(uint64_t);
    g_autoptr(GArray) readers = ARRAY_OF(uint64_t);

    add_once(readers, resolver->address);
    /* An unoptimized resolver leaves the choice to helpers. */
    for (unsigned i = 0; i < MIN(readers->len, MOST_HELPERS); i++) {
        g_autoptr(Code) code =
            code_around(binary, g_array_index(readers, uint64_t, i), i ? NULL : error);
        if (!code && !i)
            return NULL;
        if (!code)
            continue;
        FOR_EACH (struct instruction, instruction, code->instructions) {
            if (instruction->flow == FLOW_NEXT)
                add_functions_at(binary, instruction->reference, found);
            if (!binary_is_position_independent(binary))
                add_functions_at(binary, instruction->immediate, found);
            if (i == 0 && starts_function(binary, instruction->target))
                add_once(readers, instruction->target);
        }
    }
    if (!found->len)
        return FAIL_NULL(error, ERROR_FAILED,
                         "%s is an IFUNC whose resolver names no function of this file (it may "
                         "return one from the vDSO).",
                         resolver->name);
    return g_steal_pointer(&found);
}
