/* What an IFUNC's resolver can return, learnt by reading it: every function whose address it takes.
 */
#include "dwarf/code.h"
#include "dwarf/frames.h"
#include "dwarf/symbols.h"

enum { MOST_HELPERS = 16, MOST_TABLE_BYTES = 4096 };

static void add_once(GArray *addresses, uint64_t address)
{
    FOR_EACH (uint64_t, known, addresses) {
        if (*known == address)
            return;
    }
    g_array_append_val(addresses, address);
}

static bool starts_function(struct image *image, uint64_t address)
{
    if (!image_is_code(image, address) || strstr(image_section_at(image, address)->name, "plt"))
        return false;
    const struct symbol *symbol = symbol_at(image, address);
    return symbol ? symbol->address == address && symbol->type != SYMBOL_IFUNC
                  : frame_is_entry(image, address);
}

/* The address is a function, a slot that points to one, or a table of such slots. */
static void add_functions_at(struct image *image, uint64_t address, GArray *found)
{
    if (starts_function(image, address)) {
        add_once(found, address);
        return;
    }
    if (!image_section_at(image, address) || image_is_code(image, address))
        return;
    const struct symbol *table = symbol_at(image, address);
    uint64_t size = table && table->address == address ? MIN(table->size, MOST_TABLE_BYTES) : 0;
    for (uint64_t slot = address; slot < address + MAX(size, 1); slot += sizeof(uint64_t)) {
        uint64_t pointer = image_pointer_at(image, slot);
        if (starts_function(image, pointer))
            add_once(found, pointer);
    }
}

GArray *ifunc_implementations(struct image *image, const struct symbol *resolver, GError **error)
{
    g_autoptr(GArray) found = ARRAY_OF(uint64_t);
    g_autoptr(GArray) readers = ARRAY_OF(uint64_t);

    add_once(readers, resolver->address);
    /* An unoptimized resolver leaves the choice to helpers. */
    for (unsigned i = 0; i < MIN(readers->len, MOST_HELPERS); i++) {
        const struct code *code =
            code_around(image, g_array_index(readers, uint64_t, i), i ? NULL : error);
        if (!code && !i)
            return NULL;
        if (!code)
            continue;
        FOR_EACH (struct instruction, instruction, code->instructions) {
            if (instruction->flow == FLOW_NEXT)
                add_functions_at(image, instruction->reference, found);
            if (!image_is_position_independent(image))
                add_functions_at(image, instruction->immediate, found);
            if (i == 0 && starts_function(image, instruction->target))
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
