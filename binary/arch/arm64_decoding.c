/* Decodes arm64 instructions, and recognizes branches, calls and PLT stubs by their bits. */
#include "arm64.h"

static int register_number(unsigned reg)
{
    if (reg >= ARM64_REG_X0 && reg <= ARM64_REG_X28)
        return (int)(reg - ARM64_REG_X0);
    if (reg >= ARM64_REG_W0 && reg <= ARM64_REG_W30)
        return (int)(reg - ARM64_REG_W0);
    return reg == ARM64_REG_X29 ? FP : reg == ARM64_REG_X30 ? LR : reg == ARM64_REG_SP ? SP : -1;
}

static void decode_flow(uint32_t word, struct instruction *out)
{
    if (matches(word, 0x7c000000, 0x14000000)) { /* b, bl */
        out->flow = word >> 31 ? FLOW_CALL : FLOW_JUMP;
        out->target = out->address + signed_field(word, 0, 26) * 4;
    } else if (matches(word, 0xff000000, 0x54000000) || matches(word, 0x7e000000, 0x34000000)) {
        out->flow = FLOW_BRANCH; /* b.cond, cbz, cbnz */
        out->target = out->address + signed_field(word, 5, 19) * 4;
    } else if (matches(word, 0x7e000000, 0x36000000)) { /* tbz, tbnz */
        out->flow = FLOW_BRANCH;
        out->target = out->address + signed_field(word, 5, 14) * 4;
    } else if (matches(word, 0xfe000000, 0xd6000000)) { /* br, blr, ret, eret */
        static const enum flow flows[] = {FLOW_JUMP, FLOW_CALL, FLOW_RETURN, FLOW_STOP};
        out->flow = flows[MIN(word >> 21 & 7, 3)];
    }
}

/* An address is built in two steps: adrp gives its page, and an add or a load the rest. */
static void decode_reference(uint32_t word, struct instruction *out)
{
    static uint64_t pages[32];
    unsigned destination = word & 31, base = word >> 5 & 31, immediate = word >> 10 & 0xfff;
    int64_t distance = signed_field(word, 5, 19) * 4 + (word >> 29 & 3);

    if (matches(word, 0x9f000000, 0x90000000)) { /* adrp */
        pages[destination] = (out->address & ~UINT64_C(0xfff)) + distance * 4096;
    } else if (matches(word, 0x9f000000, 0x10000000)) { /* adr */
        out->reference = out->address + distance;
    } else if (matches(word, 0xffc00000, 0x91000000) && pages[base]) { /* add */
        out->reference = pages[base] + immediate;
    } else if (matches(word, 0xffc00000, 0xf9400000) && pages[base]) { /* ldr */
        out->reference = pages[base] + immediate * UINT64_C(8);
        out->loads_reference = true;
    }
    if (!matches(word, 0x9f000000, 0x90000000) && (out->writes & REGISTER_BIT(destination)))
        pages[destination] = 0;
}

static void decode_slot(uint32_t word, struct instruction *out)
{
    bool is_vector = word & 1 << 26, is_scaled = matches(word, 0x3b000000, 0x39000000);
    unsigned scale = is_vector && (word & 1 << 23) ? 4 : word >> 30;

    out->slot_base = (int8_t)(word >> 5 & 31);
    out->moves_vector = matches(word, 0x3e800000, 0x3c800000) || /* ldr q, str q */
                        matches(word, 0xfe000000, 0xac000000) || /* ldp q, stp q */
                        matches(word, 0xff000000, 0x4c000000);   /* ld1 to ld4, st1 to st4 */
    out->reads_table = matches(word, 0x3b200c00, 0x38200800);
    if (is_scaled || matches(word, 0x3b200c00, 0x38000000)) { /* ldr, str, ldur, stur */
        out->slot_size = 1 << scale;
        out->slot_offset =
            (int32_t)(is_scaled ? (word >> 10 & 0xfff) << scale : signed_field(word, 12, 9));
        if (!is_vector && !(word & 3 << 22) && (word & 31) != 31)
            out->saved_register = (int8_t)(word & 31);
    } else if (matches(word, 0x3b800000, 0x29000000)) { /* ldp, stp */
        int each = 4 << (is_vector ? word >> 30 : word >> 31);
        out->slot_size = 2 * each;
        out->slot_offset = (int32_t)signed_field(word, 15, 7) * each;
    } else if (matches(word, 0xffc00000, 0x91000000)) { /* add */
        out->slot_size = 1;
        out->slot_offset = (int32_t)(word >> 10 & 0xfff);
    }
}

/* As an operand of these instructions, register 31 is the number 0. */
static int8_t register_or_zero(uint32_t word, unsigned shift)
{
    return (int8_t)((word >> shift & 31) == 31 ? CHOICE_OF_ZERO : (int)(word >> shift & 31));
}

static uint8_t orders_of_condition(unsigned condition)
{
    /* A test of the sign flag is treated as a comparison with 0. */
    static const uint8_t orders[16] = {[0] = ORDER_EQUAL,
                                       [1] = ORDER_LESS | ORDER_GREATER,
                                       [2] = ORDER_ABOVE | ORDER_EQUAL,
                                       [3] = ORDER_BELOW,
                                       [4] = ORDER_LESS,
                                       [5] = ORDER_GREATER | ORDER_EQUAL,
                                       [8] = ORDER_ABOVE,
                                       [9] = ORDER_BELOW | ORDER_EQUAL,
                                       [10] = ORDER_GREATER | ORDER_EQUAL,
                                       [11] = ORDER_LESS,
                                       [12] = ORDER_GREATER,
                                       [13] = ORDER_LESS | ORDER_EQUAL};
    return orders[condition & 15];
}

static void decode_comparison(uint32_t word, struct instruction *out)
{
    enum { EQUAL = 0, NOT_EQUAL = 1, GREATER_OR_EQUAL = 10, LESS = 11 };
    bool is_negated = word & 1 << 24, tests_sign = word >> 31 || (word >> 19 & 31) == 31;

    if (matches(word, 0x3f80001f, 0x3100001f)) { /* cmp and cmn with a constant */
        int32_t constant = (int32_t)((word >> 10 & 0xfff) << (word & 1 << 22 ? 12 : 0));
        out->compares = true;
        out->compared_with = word & 1 << 30 ? constant : -constant;
        out->reads = REGISTER_BIT(word >> 5 & 31);
        out->writes = 0;
    } else if (matches(word, 0xff000000, 0x54000000)) { /* b.cond */
        out->taken_if = orders_of_condition(word);
        out->keeps_flags = true;
    } else if (matches(word, 0x7e000000, 0x34000000)) { /* cbz, cbnz */
        out->compares = true;
        out->taken_if = orders_of_condition(is_negated ? NOT_EQUAL : EQUAL);
    } else if (matches(word, 0x7e000000, 0x36000000) && tests_sign) { /* tbz, tbnz */
        out->compares = true;
        out->taken_if = orders_of_condition(is_negated ? LESS : GREATER_OR_EQUAL);
    }
    if (out->compares && out->flow == FLOW_BRANCH)
        out->reads = REGISTER_BIT(word & 31);
}

static void decode_move(uint32_t word, struct instruction *out)
{
    bool is_move = matches(word, 0x7fe0ffe0, 0x2a0003e0);
    int8_t source = register_or_zero(word, is_move ? 16 : 5);

    if (is_move || matches(word, 0xfffffc00, 0x93407c00)) { /* mov, sxtw */
        out->copies = source >= 0;
        out->sets_constant = source < 0;
        out->reads = source < 0 ? 0 : REGISTER_BIT(source);
    } else if (matches(word, 0x3f800000, 0x12800000)) { /* movn, movz */
        uint64_t constant = (uint64_t)(word >> 5 & 0xffff) << (word >> 21 & 3) * 16;
        out->sets_constant = true;
        out->immediate = word & 1 << 30 ? constant : ~constant;
        out->reads = 0;
    } else if (matches(word, 0x7fe00c00, 0x1a800000)) { /* csel */
        out->selects = true;
        out->taken_if = orders_of_condition(word >> 12);
        out->choices[0] = source;
        out->choices[1] = register_or_zero(word, 16);
    } else { /* ldr, ldur and ldrsw of 4 bytes or more */
        out->loads_slot = out->slot_size && matches(word, 0xbe000000, 0xb8000000) &&
                          (word & 3 << 22) && !matches(word, 0xc0c00000, 0xc0800000);
    }
    out->keeps_flags |= out->copies || out->sets_constant || out->selects || out->slot_size;
}

static bool only_moves(uint32_t word, const struct instruction *decoded)
{
    bool is_access = decoded->slot_size && matches(word, 0x0a000000, 0x08000000);
    bool is_pair = matches(word, 0x3b800000, 0x29000000), is_vector = word & 1 << 26;
    bool has_zero = !is_vector && ((word & 31) == 31 || (is_pair && (word >> 10 & 31) == 31));
    bool extends = matches(word, 0x3fbfdc00, 0x13001c00) || /* uxtb, uxth, sxtb, sxth */
                   matches(word, 0xffffdc00, 0x12001c00);   /* and with 0xff or 0xffff */

    return decoded->copies || extends || (is_access && !has_zero);
}

static uint8_t copied_bytes(uint32_t word, const struct instruction *decoded)
{
    bool is_vector = word & 1 << 26, is_pair = matches(word, 0x3b800000, 0x29000000);
    bool is_prefetch = matches(word, 0xc0c00000, 0xc0800000);

    if (decoded->copies)
        return matches(word, 0xffe0ffe0, 0xaa0003e0) ? sizeof(uint64_t) : sizeof(uint32_t);
    return decoded->only_moves && !is_vector && !is_pair && !is_prefetch ? decoded->slot_size : 0;
}

/* Bit 22 marks most loads. It is clear in some that extend the sign, and in a literal's offset. */
static bool is_load(uint32_t word)
{
    bool is_literal = matches(word, 0x3b000000, 0x18000000);
    bool extends_sign = matches(word, 0x14800000, 0x10800000);

    return (word & 1 << 22) || is_literal || extends_sign;
}

bool arm64_decode(const uint8_t *bytes, size_t size, uint64_t address, struct instruction *out)
{
    static struct disassembler disassembler = {
        .family = CS_ARCH_ARM64, .mode = CS_MODE_ARM, .register_number = register_number};
    uint32_t word;
    if (size < INSTRUCTION_SIZE)
        return false;
    memcpy(&word, bytes, sizeof(word));

    bool is_known = disassemble(&disassembler, bytes, size, address, out);
    bool accesses_memory = matches(word, 0x0a000000, 0x08000000);
    bool is_atomic = matches(word, 0x3f000000, 0x08000000) || matches(word, 0x3b200c00, 0x38200000);
    out->size = INSTRUCTION_SIZE;
    out->stores = accesses_memory && (is_atomic || !is_load(word));
    if (!is_known || is_atomic)
        out->reads = out->writes = UINT64_MAX;
    /* capstone takes svc for a call, though it leaves the link register alone and sets x0. */
    if (matches(word, 0xffe0001f, 0xd4000001))
        out->writes = REGISTER_BIT(0);
    out->adds_registers = matches(word, 0xff000000, 0x8b000000);
    decode_slot(word, out);
    decode_flow(word, out);
    decode_reference(word, out);
    decode_comparison(word, out);
    decode_move(word, out);
    out->only_moves = only_moves(word, out);
    out->copied_bytes = copied_bytes(word, out);
    return true;
}

bool arm64_may_jump_to_start(const uint8_t *bytes, size_t size)
{
    for (size_t at = 0; at + INSTRUCTION_SIZE <= size; at += INSTRUCTION_SIZE) {
        struct instruction instruction = {.address = at + INSTRUCTION_SIZE};
        uint32_t word;
        memcpy(&word, bytes + at, sizeof(word));
        decode_flow(word, &instruction);
        if (instruction.target == INSTRUCTION_SIZE)
            return true;
    }
    return false;
}

void arm64_each_possible_branch(struct bytes code, uint64_t address, branch_visitor *visit,
                                void *data)
{
    for (size_t at = 0; at + INSTRUCTION_SIZE <= code.size; at += INSTRUCTION_SIZE) {
        struct instruction instruction = {.address = address + at};
        decode_flow(bytes_number(code, at, INSTRUCTION_SIZE), &instruction);
        if (instruction.target)
            visit(instruction.address, instruction.target, data);
    }
}

static const struct expr *encodes(struct arena *trees, const struct expr *instruction,
                                  uint32_t mask, uint32_t pattern)
{
    return expr_binary(trees, EXPR_EQUAL,
                       expr_binary(trees, EXPR_AND, instruction, expr_constant(trees, mask)),
                       expr_constant(trees, pattern));
}

/* A stub begins with `adrp x16`, which may follow `bti c`. */
const struct expr *arm64_is_plt_stub(struct arena *trees, const struct expr *address)
{
    const uint32_t bti_c = 0xd503245f, adrp_x16 = 0x90000010, adrp_mask = 0x9f00001f;
    const struct expr *first = expr_load(trees, address, INSTRUCTION_SIZE);
    const struct expr *second =
        expr_load(trees, expr_offset(trees, address, INSTRUCTION_SIZE), INSTRUCTION_SIZE);

    return encodes(trees,
                   expr_choose(trees, encodes(trees, first, UINT32_MAX, bti_c), second, first),
                   adrp_mask, adrp_x16);
}

const struct expr *arm64_direct_call_target(struct arena *trees, const struct expr *return_address)
{
    const uint32_t bl = 0x94000000, bl_mask = 0xfc000000, offset_bits = 26;
    const struct expr *address = expr_offset(trees, return_address, -INSTRUCTION_SIZE);
    const struct expr *call = expr_load(trees, address, INSTRUCTION_SIZE);
    const struct expr *distance =
        expr_binary(trees, EXPR_MULTIPLY, expr_signed(trees, call, offset_bits),
                    expr_constant(trees, INSTRUCTION_SIZE));

    return expr_choose(trees, encodes(trees, call, bl_mask, bl),
                       expr_binary(trees, EXPR_ADD, address, distance), expr_unknown(trees));
}
