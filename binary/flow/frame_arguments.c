/*
 * Finds the calls that pass an address in the caller's frame, by reading the code before each call.
 */
#include "binary/frame_arguments.h"

#include "binary/arch.h"
#include "binary/callers.h"

enum { MOST_CALLS_EXAMINED = 16 };

/* The last write of the register in the call's basic block, or NULL. */
static const struct instruction *last_write_before(const struct code *code, uint64_t call,
                                                   unsigned number)
{
    for (const struct instruction *at = code_at(code, call); at && !at->is_target;) {
        at = code_before(code, at->address - 1);
        if (!at || at->flow == FLOW_CALL)
            break;
        if (at->writes & REGISTER_BIT(number))
            return at;
    }
    return NULL;
}

static bool computes_frame_address(const struct arch *arch, const struct instruction *at,
                                   struct frame_argument *argument)
{
    argument->computed_at = at->address;
    if (at->copies && at->reads == REGISTER_BIT(arch->stack_pointer)) {
        argument->base = arch->stack_pointer;
        return true;
    }
    argument->base = (uint8_t)at->slot_base;
    argument->offset = at->slot_offset;
    return at->slot_size && !at->uses_memory &&
           (argument->base == arch->stack_pointer || argument->base == arch->frame_pointer);
}

GArray *frame_arguments_of(struct binary *binary, uint64_t entry, unsigned number)
{
    g_autoptr(GArray) calls = calls_of_function(binary, entry, MOST_CALLS_EXAMINED);
    GArray *arguments = ARRAY_OF(struct frame_argument);

    FOR_EACH (struct instruction, call, calls) {
        g_autoptr(Code) code = code_around(binary, call->address, NULL);
        const struct instruction *write =
            code ? last_write_before(code, call->address, number) : NULL;
        struct frame_argument argument = {.call = call->address};
        if (write && computes_frame_address(binary_arch(binary), write, &argument))
            g_array_append_val(arguments, argument);
    }
    return arguments;
}
