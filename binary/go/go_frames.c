/* Classifies Go stack frames, and finds where a thread keeps its goroutines. */
#include "binary/go_frames.h"

#include "binary/arch.h"
#include "binary/code.h"
#include "go_functions.h"

#include <elf.h>

enum { X86_RDX = 1, X86_RBX = 3, ARM64_X4 = 4 };

static enum go_frame_kind kind_of(struct binary *binary, const struct go_function *function)
{
    static const struct {
        const char *name;
        enum go_frame_kind kind;
        bool changes_stack; /* this distinguishes it from a wrapper of the same name */
    } special[] = {
        {.name = "runtime.goexit", .kind = GO_OUTERMOST_FRAME},
        {.name = "runtime.rt0_go", .kind = GO_OUTERMOST_FRAME},
        {.name = "runtime.mstart", .kind = GO_OUTERMOST_FRAME},
        /* While these two are on the stack, the thread may have switched to another goroutine. */
        {.name = "runtime.mcall", .kind = GO_OUTERMOST_FRAME},
        {.name = "runtime.morestack", .kind = GO_OUTERMOST_FRAME},
        {.name = "runtime.asyncPreempt", .kind = GO_INJECTED_FRAME},
        {.name = "runtime.sigtramp", .kind = GO_SIGNAL_FRAME},
        {.name = "runtime.systemstack", .kind = GO_SYSTEM_STACK_FRAME, .changes_stack = true},
        {.name = "runtime.asmcgocall", .kind = GO_CALL_OF_C_FRAME, .changes_stack = true},
        {.name = "runtime.cgocallback", .kind = GO_CALLBACK_FRAME, .changes_stack = true},
    };
    bool changes_stack = go_function_changes_stack(binary, function);

    for (size_t i = 0; i < G_N_ELEMENTS(special); i++) {
        if (strcmp(function->name, special[i].name) == 0 &&
            (changes_stack || !special[i].changes_stack))
            return special[i].kind;
    }
    return changes_stack ? GO_UNKNOWN_FRAME : GO_PLAIN_FRAME;
}

/* asmcgocall keeps the old stack pointer in rdx, and stores it once. Returns -1 if it does not. */
static int saved_stack_offset(struct binary *binary, const struct go_function *function)
{
    const struct arch *arch = binary_arch(binary);
    g_autoptr(Code) code =
        arch->machine == EM_X86_64 ? code_around(binary, function->code.start, NULL) : NULL;
    if (!code)
        return -1;
    FOR_EACH (struct instruction, instruction, code->instructions) {
        if (instruction->saved_register == X86_RDX &&
            instruction->slot_base == (int)arch->stack_pointer)
            return instruction->slot_offset;
    }
    return -1;
}

struct go_frame go_frame_at(struct binary *binary, uint64_t address)
{
    struct go_function function;
    int64_t size =
        go_function_at(binary, address, &function) ? go_frame_size(binary, &function, address) : -1;
    if (size < 0)
        return (struct go_frame){.kind = GO_NO_FRAME};

    struct go_frame frame = {.kind = kind_of(binary, &function), .size = size};
    int offset = frame.kind == GO_CALL_OF_C_FRAME ? saved_stack_offset(binary, &function) : 0;
    if (address == function.code.start && go_function_changes_stack(binary, &function))
        frame.kind = GO_PLAIN_FRAME;
    else if (offset < 0)
        frame.kind = GO_UNKNOWN_FRAME;
    else
        frame.saved_stack_offset = offset;
    return frame;
}

/*
 * Returns the runtime's assembly function of that name, or NULL. A wrapper of the same name comes
 * later in the table.
 */
static const struct symbol *assembly_named(const GArray *functions, const char *name)
{
    FOR_EACH (struct symbol, function, functions) {
        if (strcmp(function->name, name) == 0)
            return function;
    }
    return NULL;
}

static bool begins_with(struct bytes code, const char *opcode)
{
    return code.data && code.size >= strlen(opcode) + sizeof(int32_t) &&
           memcmp(code.data, opcode, strlen(opcode)) == 0;
}

/* setg_gcc() stores the goroutine in the thread's storage. Its first instruction has the offset. */
static void find_running_goroutine(struct binary *binary, const struct symbol *setter,
                                   struct go_thread_layout *layout)
{
    static const char store_at_offset[] = "\x64\x48\x89\x3c\x25", load_offset[] = "\x48\xc7\xc0",
                      load_slot[] = "\x48\x8b\x05";
    struct bytes code = {0};

    code.data = binary_bytes(binary, setter->address, &code.size);
    size_t length = strlen(begins_with(code, store_at_offset) ? store_at_offset : load_offset);
    int32_t operand = (int32_t)bytes_number(code, length, sizeof(operand));

    if (begins_with(code, store_at_offset) || begins_with(code, load_offset))
        layout->running_goroutine = operand;
    else if (begins_with(code, load_slot))
        layout->offset_slot = setter->address + length + sizeof(operand) + operand;
}

/* On arm64, load_g() puts the offset in x27 with a movz, which a linker may follow with a movk. */
static int32_t offset_in_loader(struct binary *binary, const struct symbol *loader)
{
    enum { MOST_INSTRUCTIONS = 8, OPERAND_SHIFT = 5, OPERAND_MASK = 0xffff };
    const uint32_t move = 0xd280001b, keeps_others = 0x20000000;
    struct bytes code = {0};

    code.data = binary_bytes(binary, loader->address, &code.size);
    for (size_t i = 0; code.data && i < MOST_INSTRUCTIONS; i++) {
        uint32_t word = bytes_number(code, i * sizeof(word), sizeof(word));

        if ((word & ~(OPERAND_MASK << OPERAND_SHIFT | keeps_others)) == move)
            return (int32_t)(word >> OPERAND_SHIFT & OPERAND_MASK);
    }
    return 0;
}

/*
 * systemstack() keeps the struct m in one register, and the user goroutine is the last member that
 * it accesses.
 */
static int32_t user_goroutine_offset(struct binary *binary, const struct symbol *switcher)
{
    int base = binary_arch(binary)->machine == EM_X86_64 ? X86_RBX : ARM64_X4;
    g_autoptr(Code) code = code_around(binary, switcher->address, NULL);
    int32_t offset = 0;
    if (!code)
        return 0;
    FOR_EACH (struct instruction, instruction, code->instructions) {
        if (instruction->slot_size && instruction->slot_base == base)
            offset = MAX(offset, instruction->slot_offset);
    }
    return offset;
}

bool go_thread_layout_of(struct binary *binary, struct go_thread_layout *layout)
{
    bool is_x86 = binary_arch(binary)->machine == EM_X86_64;

    if (!go_function_table(binary).size)
        return false;
    g_autoptr(GArray) functions = go_function_symbols(binary);
    const struct symbol *setter = assembly_named(functions, "setg_gcc");
    const struct symbol *loader = assembly_named(functions, "runtime.load_g");
    const struct symbol *switcher = assembly_named(functions, "runtime.systemstack");

    *layout = (struct go_thread_layout){.user_goroutine =
                                            switcher ? user_goroutine_offset(binary, switcher) : 0,
                                        .has_cgo = assembly_named(functions, "crosscall2")};
    layout->is_in_register = !is_x86 && !layout->has_cgo;
    if (is_x86 && setter)
        find_running_goroutine(binary, setter, layout);
    else if (!is_x86 && layout->has_cgo && loader)
        layout->running_goroutine = offset_in_loader(binary, loader);
    return (layout->is_in_register || layout->running_goroutine || layout->offset_slot) &&
           layout->user_goroutine;
}
