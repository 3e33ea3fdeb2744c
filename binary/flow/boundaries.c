/* Checks an address against the instruction boundaries of its function. */
#include "binary/boundaries.h"

#include "../elf/unwind_index.h"
#include "binary/arch.h"
#include "binary/code.h"
#include "binary/symbols.h"

/*
 * The unwind entry of the signal return trampoline begins a byte early, in the padding before it.
 */
static bool is_signal_return(struct binary *binary, const struct symbol *symbol)
{
    struct bytes code = {0};
    code.data = symbol ? binary_bytes(binary, symbol->address, &code.size) : NULL;
    return bytes_number(code, 0, sizeof(uint64_t)) == binary_arch(binary)->signal_return_code;
}

/* Returns 0 if neither the unwind index nor a symbol gives the start. */
static uint64_t start_of_function(struct binary *binary, uint64_t address)
{
    const struct symbol *symbol = symbol_at(binary, address);
    struct range range;

    if (!is_signal_return(binary, symbol) && unwind_index_range(binary, address, &range))
        return range.start;
    const struct symbol *outer =
        symbol && symbol->address == address ? symbol_at(binary, address - 1) : NULL;
    if (outer && address - outer->address < outer->size)
        return outer->address;
    return symbol ? symbol->address : 0;
}

static enum boundary classify_address(const struct instruction *last, uint64_t address,
                                      struct range *around)
{
    if (!last || address >= last->address + last->size)
        return BOUNDARY_UNKNOWN;
    *around = (struct range){.start = last->address, .end = last->address + last->size};
    return last->address == address ? BOUNDARY_START : BOUNDARY_INSIDE;
}

enum boundary boundary_at(struct binary *binary, uint64_t address, struct range *around)
{
    uint64_t start = start_of_function(binary, address);
    if (start == address)
        return BOUNDARY_START;

    g_autoptr(Code) code = code_around(binary, start ?: address, NULL);
    if (code && (!start || code_at(code, start))) {
        enum boundary boundary = classify_address(code_before(code, address), address, around);
        if (boundary != BOUNDARY_UNKNOWN || !start)
            return boundary;
    }
    struct instruction at;
    for (; start && code_was_readable(binary, NULL) && code_decode(binary, start, &at);
         start += at.size) {
        if (address < start + at.size)
            return classify_address(&at, address, around);
    }
    return BOUNDARY_UNKNOWN;
}
