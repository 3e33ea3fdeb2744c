#include "moved_code.h"

#include "base/units.h"
#include "dwarf/frames.h"

enum {
    OPCODE_ESCAPE = 0x0f,
    OPCODE_INDIRECT = 0xff,
    OPCODE_BREAKPOINT = 0xcc,
    OPCODE_LEAVE = 0xc9,
    OPCODE_PUSH = 0x50
};
enum { SHORT_BRANCHES = 0x70, LONG_BRANCHES = 0x80, CONDITION_MASK = 0x0f, EXTENSION_SHIFT = 3 };
enum { EXTENSION_JUMP = 4, EXTENSION_DIVIDE = 6 };

static const uint8_t *bytes_of_instruction(struct image *image,
                                           const struct instruction *instruction)
{
    size_t available;
    return binary_bytes(image->binary, instruction->address, &available);
}

static const uint8_t *skip_prefixes(const uint8_t *bytes)
{
    bytes += strspn((const char *)bytes, "\x26\x2e\x36\x3e\xf0\x64\x65\x66\x67\xf2\xf3");
    return bytes + ((*bytes & 0xf0) == 0x40);
}

static unsigned extension_of(const uint8_t *opcode)
{
    return opcode[1] >> EXTENSION_SHIFT & 7;
}

/* Returns the offset of the displacement from %rip, or 0 if the bytes leave a doubt. */
static unsigned displacement_offset(const uint8_t *bytes, const struct instruction *instruction)
{
    static const unsigned immediate_sizes[] = {0, 1, 2, 4};
    int32_t wanted = (int32_t)(instruction->reference - instruction->address - instruction->size);
    unsigned found = 0, count = 0;

    for (size_t i = 0; i < G_N_ELEMENTS(immediate_sizes); i++) {
        int at = instruction->size - (int)(sizeof(wanted) + immediate_sizes[i]);
        if (at > 1 && (bytes[at - 1] & 0xc7) == 0x05 &&
            memcmp(bytes + at, &wanted, sizeof(wanted)) == 0) {
            found = at;
            count++;
        }
    }
    return count == 1 ? found : 0;
}

/* Returns -1 unless the instruction is a jump on the flags. */
static int condition_of(const uint8_t *opcode)
{
    if ((*opcode & ~CONDITION_MASK) == SHORT_BRANCHES)
        return *opcode & CONDITION_MASK;
    return *opcode == OPCODE_ESCAPE && (opcode[1] & ~CONDITION_MASK) == LONG_BRANCHES
               ? opcode[1] & CONDITION_MASK
               : -1;
}

/* System calls, software interrupts and transactions all depend on their own address. */
static bool is_special(const uint8_t *opcode)
{
    static const uint8_t single[] = {0xca, 0xcb, 0xcd, 0xcf, 0xf1}, escaped[] = {0x01, 0x05, 0x34};

    return memchr(single, *opcode, sizeof(single)) ||
           (*opcode == OPCODE_ESCAPE && memchr(escaped, opcode[1], sizeof(escaped))) ||
           (*opcode == 0xc7 && opcode[1] == 0xf8);
}

/* The decoder knows only the length of an AVX-512 instruction. */
static bool is_undecoded(const struct instruction *instruction)
{
    return instruction->reads == UINT64_MAX;
}

static bool may_refer_to_own_address(const uint8_t *opcode)
{
    unsigned operand_at = *opcode == 0x62 ? 5 : *opcode == 0xc4 ? 4 : *opcode == 0xc5 ? 3 : 0;
    return !operand_at || (opcode[operand_at] & 0xc7) == 0x05;
}

bool instruction_is_movable(struct image *image, const struct instruction *instruction)
{
    const uint8_t *bytes = bytes_of_instruction(image, instruction), *opcode = skip_prefixes(bytes);
    bool has_short_address = memchr(bytes, 0x67, opcode - bytes);

    if ((is_undecoded(instruction) && may_refer_to_own_address(opcode)) || has_short_address ||
        instruction->is_trap || is_special(opcode) ||
        (instruction->reference && !displacement_offset(bytes, instruction)))
        return false;
    if (instruction->flow == FLOW_BRANCH)
        return condition_of(opcode) >= 0;
    /* A moved call reads its operand with the return address pushed, so it must not fault. */
    if (instruction->flow == FLOW_CALL && !instruction->target)
        return *opcode == OPCODE_INDIRECT && (!instruction->uses_memory || instruction->reference);
    return instruction->flow != FLOW_STOP;
}

bool instruction_may_fault(struct image *image, const struct instruction *instruction)
{
    const uint8_t *opcode = skip_prefixes(bytes_of_instruction(image, instruction));

    if (is_undecoded(instruction) ||
        ((*opcode & ~1) == 0xf6 && extension_of(opcode) >= EXTENSION_DIVIDE))
        return true;
    if (!instruction->uses_memory || instruction->reference || *opcode == OPCODE_LEAVE)
        return false;
    if (!instruction->slot_size)
        return true;
    return instruction->slot_base != (int)binary_arch(image->binary)->stack_pointer &&
           expr_registers(frame_address_at(image->info, instruction->address)) !=
               REGISTER_BIT(instruction->slot_base);
}

/* The flags that a subtraction changes mean nothing at a function's entry. */
int words_to_undo(struct image *image, const struct instruction *first,
                  const struct instruction *end)
{
    int words = 0;

    for (const struct instruction *at = first; at < end; at++) {
        const uint8_t *bytes = bytes_of_instruction(image, at);
        bool subtracts = at->size == 4 && memcmp(bytes, "\x48\x83\xec", 3) == 0 &&
                         !(bytes[3] & 0x87) && frame_is_entry(image->info, first->address);

        if (subtracts)
            words += bytes[3] / WORD_BYTES;
        else if ((bytes[*bytes == 0x41] & 0xf8) == OPCODE_PUSH)
            words++;
        else if (at->size != 4 || memcmp(bytes, "\xf3\x0f\x1e\xfa", 4) != 0) /* endbr64 */
            return -1;
    }
    return words <= UINT8_MAX ? words : -1;
}

unsigned padding_at(struct binary *binary, uint64_t address)
{
    struct instruction instruction;
    size_t available;

    if (!code_decode(binary, address, &instruction))
        return 0;
    const uint8_t *bytes = binary_bytes(binary, address, &available);
    const uint8_t *opcode = bytes + strspn((const char *)bytes, "\x2e\x66");
    bool is_padding = *opcode == OPCODE_NOP || *opcode == OPCODE_BREAKPOINT ||
                      (*opcode == OPCODE_ESCAPE && opcode[1] == 0x1f);
    return is_padding ? instruction.size : 0;
}

/* `rest` is how many bytes of the instruction follow the distance. */
static void add_distance(struct patched_file *file, uint64_t target, unsigned rest)
{
    uint32_t at = file->trampolines->len;
    int32_t distance = (int32_t)(target - (at + sizeof(distance) + rest));

    g_array_append_val(file->references, at);
    g_byte_array_append(file->trampolines, (const uint8_t *)&distance, sizeof(distance));
}

void trampolines_add_jump(struct patched_file *file, uint64_t target)
{
    g_byte_array_append(file->trampolines, &(uint8_t){OPCODE_JUMP}, 1);
    add_distance(file, target, 0);
}

static void add_copy(struct patched_file *file, const struct instruction *instruction)
{
    const uint8_t *bytes = bytes_of_instruction(file->image, instruction);
    unsigned start = file->trampolines->len;
    unsigned head = instruction->reference ? displacement_offset(bytes, instruction) : 0;

    g_byte_array_append(file->trampolines, bytes, head ?: instruction->size);
    if (head) {
        unsigned rest = instruction->size - head - sizeof(int32_t);
        add_distance(file, instruction->reference, rest);
        g_byte_array_append(file->trampolines, bytes + instruction->size - rest, rest);
    }
    if (instruction->flow == FLOW_CALL) {
        uint8_t *operand = file->trampolines->data + start + (skip_prefixes(bytes) - bytes) + 1;
        *operand = (*operand & ~(7 << EXTENSION_SHIFT)) | EXTENSION_JUMP << EXTENSION_SHIFT;
    }
}

/*
 * The patch of a call is a call too, so a shadow stack has the return address already. This puts it
 * on the stack, and the call itself becomes a jump.
 */
static void add_return_address(struct patched_file *file, const struct instruction *call)
{
    APPEND_CODE(file, "\x50\x50\x48\x8d\x05"); /* push %rax; push %rax; lea ADDRESS(%rip), %rax */
    add_distance(file, call->address + call->size, 0);
    APPEND_CODE(file, "\x48\x89\x44\x24\x08\x58"); /* mov %rax, 8(%rsp); pop %rax */
}

static void add_long_opcode(struct patched_file *file, const struct instruction *jump)
{
    int condition =
        jump ? condition_of(skip_prefixes(bytes_of_instruction(file->image, jump))) : -1;

    if (condition < 0)
        g_byte_array_append(file->trampolines, &(uint8_t){OPCODE_JUMP}, 1);
    else
        g_byte_array_append(file->trampolines,
                            (const uint8_t[]){OPCODE_ESCAPE, LONG_BRANCHES | condition}, 2);
}

void trampolines_add_moved(struct patched_file *file, const struct instruction *first,
                           const struct instruction *instruction)
{
    if (instruction->flow == FLOW_CALL)
        add_return_address(file, instruction);
    if (instruction_may_fault(file->image, instruction)) {
        APPEND_CODE(file, FAULT_MARKER);
        g_byte_array_append(file->trampolines,
                            &(uint8_t){words_to_undo(file->image, first, instruction)}, 1);
        add_distance(file, first->address, 0);
    }
    if (!instruction->target)
        return add_copy(file, instruction);
    add_long_opcode(file, instruction);
    add_distance(file, instruction->target, 0);
}

void trampolines_add_open_jump(struct patched_file *file, const struct instruction *jump)
{
    add_long_opcode(file, jump);
    g_byte_array_append(file->trampolines, (const uint8_t *)&(int32_t){0}, sizeof(int32_t));
}
