/* Classifies indirect jumps as switches, jumps through the GOT, or retpoline thunks. */
#include "binary/jumps.h"

#include "binary/arch.h"
#include "binary/symbols.h"

enum { LONGEST_PLT_STUB = 6 };

/* The only instruction that can run just before this one, unless that is a call; or NULL. */
static const struct instruction *sole_predecessor(const struct code *code,
                                                  const struct instruction *instruction)
{
    const struct instruction *before =
        instruction->is_target ? NULL : code_before(code, instruction->address - 1);
    return before && before->flow != FLOW_CALL ? before : NULL;
}

/* The instruction that loads or computes a jump's destination; NULL if that is in another block. */
static const struct instruction *source_of(const struct code *code, const struct instruction *jump)
{
    const struct instruction *at = jump;
    if (jump->uses_memory)
        return jump;
    do
        at = sole_predecessor(code, at);
    while (at && !(at->writes & jump->reads));
    return at;
}

/*
 * Whether the table's first entry is a label in this code. A pointer to a function's first
 * instruction is a function pointer, not a label.
 */
static bool holds_label(struct binary *binary, const struct code *code, uint64_t table)
{
    uint64_t pointer =
        table && !binary_is_code(binary, table) ? binary_pointer_at(binary, table) : 0;
    const struct symbol *symbol = code_at(code, pointer) ? symbol_at(binary, pointer) : NULL;

    if (symbol)
        return symbol->address != pointer || symbol_is_fragment(symbol);
    return code_at(code, pointer) && code_before(code, pointer - 1);
}

/*
 * Whether some instruction puts the address of a table of labels into a register that `user` reads.
 * A loop loads that address once, before its first iteration.
 */
static bool uses_table_of_labels(struct binary *binary, const struct code *code,
                                 const struct instruction *user)
{
    FOR_EACH (struct instruction, at, code->instructions) {
        if ((at->writes & user->reads) && !at->loads_reference &&
            holds_label(binary, code, at->reference ?: at->immediate))
            return true;
    }
    return false;
}

bool jump_is_switch(struct binary *binary, const struct code *code, const struct instruction *jump)
{
    const struct instruction *source = source_of(code, jump);
    if (!source)
        return false;
    /*
     * Position-independent jump tables hold offsets. A function pointer is never computed by such
     * an addition.
     */
    if (source->adds_registers)
        return true;
    if (source->table)
        return holds_label(binary, code, source->table);
    return source->reads_table && uses_table_of_labels(binary, code, source);
}

bool jump_follows_epilogue(struct binary *binary, const struct code *code,
                           const struct instruction *jump)
{
    for (const struct instruction *at = jump; (at = sole_predecessor(code, at));) {
        if (at->writes & REGISTER_BIT(binary_arch(binary)->stack_pointer))
            return true;
    }
    return false;
}

static uint64_t got_slot_loaded_by(struct binary *binary, const struct instruction *load)
{
    const struct section *section =
        load && load->loads_reference ? binary_section_at(binary, load->reference) : NULL;
    return section && g_str_has_prefix(section->name, ".got") ? load->reference : 0;
}

uint64_t jump_got_slot(struct binary *binary, const struct code *code,
                       const struct instruction *jump)
{
    return got_slot_loaded_by(binary, source_of(code, jump));
}

uint64_t plt_stub_got_slot(struct binary *binary, uint64_t address)
{
    const struct section *section = binary_section_at(binary, address);
    struct instruction at;
    uint64_t slot = 0;

    if (!section || !strstr(section->name, "plt"))
        return 0;
    for (int i = 0; i < LONGEST_PLT_STUB && code_decode(binary, address, &at); i++) {
        slot = got_slot_loaded_by(binary, &at) ?: slot;
        if (at.flow != FLOW_NEXT)
            return at.flow == FLOW_JUMP && !at.target ? slot : 0;
        address += at.size;
    }
    return 0;
}

/* A thunk is named for its register, as in "rax" or "r11", which tracefs calls "ax" and "r11". */
static int register_of_thunk(const struct arch *arch, const char *name)
{
    int number = arch_register_named(arch, name);
    return number < 0 && *name ? arch_register_named(arch, name + 1) : number;
}

struct instruction jump_without_thunk(struct binary *binary, const struct instruction *instruction)
{
    static const char indirect_prefix[] = "__x86_indirect_thunk_";
    const struct symbol *thunk = instruction->flow == FLOW_JUMP && instruction->target
                                     ? symbol_at(binary, instruction->target)
                                     : NULL;
    struct instruction plain = *instruction;

    if (!thunk || thunk->address != instruction->target)
        return plain;
    if (strcmp(thunk->name, "__x86_return_thunk") == 0) {
        plain.flow = FLOW_RETURN;
        plain.target = 0;
    } else if (g_str_has_prefix(thunk->name, indirect_prefix)) {
        int number = register_of_thunk(binary_arch(binary), thunk->name + strlen(indirect_prefix));
        plain.reads = number < 0 ? 0 : REGISTER_BIT(number);
        plain.target = 0;
    }
    return plain;
}
