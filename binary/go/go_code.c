/* Recognizes Go binaries, and the stack check at the start of a Go function. */
#include "binary/go_code.h"

#include "../binary_private.h"
#include "binary/code.h"
#include "go_functions.h"

bool binary_has_go_code(struct binary *binary)
{
    return binary_section_named(binary, ".gopclntab") ||
           binary_section_named(binary, ".go.buildinfo");
}

bool go_code_has_goroutine(struct binary *binary, uint64_t address)
{
    const struct symbol *function =
        go_function_table(binary).size ? symbol_at(binary, address) : NULL;
    return function && strchr(function->name, '.') && !g_str_has_suffix(function->name, ".abi0");
}

char *go_main_module(struct binary *binary)
{
    static const char mark[] = "\nmod\t";
    struct bytes info = elf_file_section_bytes(&binary->file, ".go.buildinfo");
    const char *start = info.size ? memmem(info.data, info.size, mark, strlen(mark)) : NULL;

    if (!start)
        return NULL;
    start += strlen(mark);
    const char *end = memchr(start, '\t', (const char *)info.data + info.size - start);
    return end ? g_strndup(start, end - start) : NULL;
}

static bool grows_stack(struct binary *binary, const struct instruction *instruction)
{
    const struct symbol *callee = instruction->flow == FLOW_CALL && instruction->target
                                      ? symbol_at(binary, instruction->target)
                                      : NULL;
    return callee && g_str_has_prefix(callee->name, "runtime.morestack");
}

/* Returns the block to which a failed stack check jumps, or 0 if there is none. */
static uint64_t find_growing_path(struct binary *binary, const struct code *code)
{
    uint64_t block = 0;
    FOR_EACH (struct instruction, instruction, code->instructions) {
        block = instruction->is_target ? instruction->address : block;
        if (grows_stack(binary, instruction))
            return block;
    }
    return 0;
}

uint64_t go_registers_lost_by_growth(struct binary *binary, uint64_t entry)
{
    g_autoptr(Code) code = code_around(binary, entry, NULL);
    uint64_t growing_path = code ? find_growing_path(binary, code) : 0, lost = 0;

    for (const struct instruction *at = growing_path ? code_at(code, growing_path) : NULL;
         at && instruction_may_go_on(at); at = code_next(code, at))
        lost = at->flow == FLOW_CALL ? UINT64_MAX : lost & ~at->writes;
    return lost;
}

uint64_t go_entry_past_stack_check(struct binary *binary, uint64_t entry)
{
    const struct symbol *function = binary_has_go_code(binary) ? symbol_at(binary, entry) : NULL;
    g_autoptr(Code) code =
        function && function->address == entry ? code_around(binary, entry, NULL) : NULL;
    uint64_t growing_path = code ? find_growing_path(binary, code) : 0, past = entry;

    if (!growing_path)
        return entry;
    /* The check of a large frame has two branches. */
    FOR_EACH (struct instruction, instruction, code->instructions) {
        if (instruction->flow == FLOW_BRANCH && instruction->target == growing_path)
            past = instruction->address + instruction->size;
    }
    return past;
}
