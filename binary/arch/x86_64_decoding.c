/* Decodes x86-64 instructions, and recognizes branches, calls and PLT stubs by their bytes. */
#include "x86_64.h"

#include "x86_64_opcodes.h"

static int register_number(unsigned reg)
{
    static const uint8_t legacy[8][5] = {
        {X86_REG_RAX, X86_REG_EAX, X86_REG_AX, X86_REG_AL, X86_REG_AH},
        {X86_REG_RDX, X86_REG_EDX, X86_REG_DX, X86_REG_DL, X86_REG_DH},
        {X86_REG_RCX, X86_REG_ECX, X86_REG_CX, X86_REG_CL, X86_REG_CH},
        {X86_REG_RBX, X86_REG_EBX, X86_REG_BX, X86_REG_BL, X86_REG_BH},
        {X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL},
        {X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL},
        {X86_REG_RBP, X86_REG_EBP, X86_REG_BP, X86_REG_BPL},
        {X86_REG_RSP, X86_REG_ESP, X86_REG_SP, X86_REG_SPL},
    };
    static const unsigned numbered[] = {X86_REG_R8, X86_REG_R8D, X86_REG_R8W, X86_REG_R8B};

    for (size_t i = 0; i < G_N_ELEMENTS(numbered); i++) {
        if (reg - numbered[i] < 8)
            return (int)(8 + reg - numbered[i]);
    }
    const uint8_t *found =
        reg && reg <= UINT8_MAX ? memchr(legacy, (int)reg, sizeof(legacy)) : NULL;
    return found ? (int)((found - legacy[0]) / sizeof(legacy[0])) : -1;
}

/*
 * Capstone 4 cannot decode AVX-512 mask instructions or newer system instructions. None of them is
 * a branch, so the length is enough.
 */
static bool decode_length_only(const struct opcode *opcode, size_t size, struct instruction *out)
{
    uint8_t code = *opcode->code;
    bool is_vector = opcode->is_vex || opcode->is_evex;
    if (!is_vector && opcode->map < 2 &&
        !(opcode->map == 1 && is_one_of(code, "\x01\x0d\x18\x1c\x1e\xae\xb9\xc7")))
        return false;
    bool has_immediate = opcode->map == 3 ||
                         (opcode->map == 1 && is_one_of(code, "\x70\x71\x72\x73\xc2\xc4\xc5\xc6"));
    static const char *const write_general_register[] = {"", "\x2c\x2d\x50\x78\x79\x7e\x93\xc5\xd7",
                                                         "\xf2\xf3\xf5\xf6\xf7",
                                                         "\x14\x15\x16\x17\x61\x63\xf0"};

    out->size = opcode->code - opcode->bytes + 1 + modrm_length(opcode->code + 1) + has_immediate;
    out->stores = opcode->code[1] < 0xc0;
    out->reads = UINT64_MAX;
    if (!is_vector || opcode->map > 3 || is_one_of(code, write_general_register[opcode->map]))
        out->writes = UINT64_MAX;
    return out->size <= size;
}

static enum flow flow_of(const cs_insn *insn)
{
    switch (insn->id) {
    case X86_INS_RET:
        return FLOW_RETURN;
    case X86_INS_CALL:
        return FLOW_CALL;
    case X86_INS_JMP:
        return FLOW_JUMP;
    case X86_INS_INT3:
    case X86_INS_HLT:
        return FLOW_STOP;
    case X86_INS_LOOP:
    case X86_INS_LOOPE:
    case X86_INS_LOOPNE:
        return FLOW_BRANCH;
    default:
        return memchr(insn->detail->groups, CS_GRP_JUMP, insn->detail->groups_count) ? FLOW_BRANCH
                                                                                     : FLOW_NEXT;
    }
}

/* True for a nop, and for the idioms that set a register regardless of its old value. */
static bool ignores_its_operands(const cs_insn *insn)
{
    const cs_x86_op *first = &insn->detail->x86.operands[0], *second = first + 1;

    if (insn->id == X86_INS_OR)
        return first->type == X86_OP_REG && second->type == X86_OP_IMM &&
               (second->imm == -1 ||
                (first->size == sizeof(int32_t) && (int32_t)second->imm == -1));
    if (insn->id == X86_INS_XOR || insn->id == X86_INS_SBB)
        return first->type == X86_OP_REG && second->type == X86_OP_REG && first->reg == second->reg;
    return insn->id == X86_INS_NOP;
}

static void read_operands(const cs_insn *insn, struct instruction *out)
{
    const cs_x86 *x86 = &insn->detail->x86;
    const cs_x86_op *first = &x86->operands[0], *second = &x86->operands[1];
    bool only_reads = insn->id == X86_INS_CMP || insn->id == X86_INS_TEST ||
                      insn->id == X86_INS_NOP || insn->id == X86_INS_PUSH || out->flow != FLOW_NEXT;

    for (const cs_x86_op *operand = first; operand < first + x86->op_count; operand++) {
        if (operand->type == X86_OP_MEM) {
            out->uses_memory = insn->id != X86_INS_LEA && insn->id != X86_INS_NOP;
            out->stores |= !only_reads && (operand == first || (operand->access & CS_AC_WRITE));
            out->moves_vector = out->uses_memory && operand->size >= 2 * sizeof(uint64_t);
            out->reads_table |= operand->mem.index && out->uses_memory;
            out->adds_registers |= insn->id == X86_INS_LEA && operand->mem.index;
            if (operand->mem.index && !operand->mem.base && out->uses_memory)
                out->table = operand->mem.disp;
            if (!operand->mem.index && !operand->mem.segment && !x86->prefix[0] &&
                register_number(operand->mem.base) >= 0) {
                out->slot_size = insn->id == X86_INS_LEA ? 1 : operand->size;
                out->slot_base = (int8_t)register_number(operand->mem.base);
                out->slot_offset = (int32_t)operand->mem.disp;
            }
            if (operand->mem.base == X86_REG_RIP) {
                out->reference = out->address + out->size + operand->mem.disp;
                out->loads_reference = insn->id != X86_INS_LEA;
            }
        } else if (operand->type == X86_OP_IMM && out->flow != FLOW_NEXT) {
            out->target = out->flow == FLOW_RETURN ? 0 : operand->imm;
        } else if (operand->type == X86_OP_IMM && insn->id == X86_INS_MOV) {
            out->immediate = operand->imm;
        }
    }
    if (x86->op_count && first->type == X86_OP_REG && !only_reads &&
        register_number(first->reg) >= 0)
        out->writes |= REGISTER_BIT(register_number(first->reg));
    if (ignores_its_operands(insn))
        out->reads = 0;
    if (insn->id == X86_INS_MOV && first->type == X86_OP_MEM && second->type == X86_OP_REG &&
        out->slot_size)
        out->saved_register = (int8_t)register_number(second->reg);
    out->adds_registers |= insn->id == X86_INS_ADD && second->type != X86_OP_IMM;
    out->is_trap = insn->id == X86_INS_UD2;
    if (insn->id == X86_INS_SYSCALL)
        out->writes = UINT64_MAX;
}

static bool is_simple(const cs_insn *insn)
{
    static const unsigned ids[] = {X86_INS_ENDBR64, X86_INS_NOP,   X86_INS_MOV,    X86_INS_MOVABS,
                                   X86_INS_MOVZX,   X86_INS_MOVSX, X86_INS_MOVSXD, X86_INS_CDQE,
                                   X86_INS_LEA,     X86_INS_TEST,  X86_INS_CMP,    X86_INS_ADD,
                                   X86_INS_SUB,     X86_INS_AND,   X86_INS_OR,     X86_INS_XOR,
                                   X86_INS_SHL,     X86_INS_SHR,   X86_INS_SAR,    X86_INS_IMUL};
    for (size_t i = 0; i < G_N_ELEMENTS(ids); i++) {
        if (insn->id == ids[i])
            return true;
    }
    return false;
}

static bool is_whole_register(const cs_x86_op *operand)
{
    return operand->type == X86_OP_REG && operand->size >= sizeof(uint32_t);
}

static bool is_conditional_move(const struct opcode *opcode)
{
    return opcode->map == 1 && !opcode->is_vex && (*opcode->code & 0xf0) == 0x40;
}

static void read_comparison(const cs_insn *insn, const struct opcode *opcode,
                            struct instruction *out)
{
    /*
     * The index is the low nibble of a conditional jump's opcode. A test of the sign flag is
     * treated as a comparison with 0.
     */
    static const uint8_t orders[16] = {[2] = ORDER_BELOW,
                                       [3] = ORDER_ABOVE | ORDER_EQUAL,
                                       [4] = ORDER_EQUAL,
                                       [5] = ORDER_LESS | ORDER_GREATER,
                                       [6] = ORDER_BELOW | ORDER_EQUAL,
                                       [7] = ORDER_ABOVE,
                                       [8] = ORDER_LESS,
                                       [9] = ORDER_GREATER | ORDER_EQUAL,
                                       [12] = ORDER_LESS,
                                       [13] = ORDER_GREATER | ORDER_EQUAL,
                                       [14] = ORDER_LESS | ORDER_EQUAL,
                                       [15] = ORDER_GREATER};
    const cs_x86_op *first = &insn->detail->x86.operands[0], *second = first + 1;
    bool has_register = insn->detail->x86.op_count == 2 && is_whole_register(first);
    bool has_two = has_register && is_whole_register(second);

    if ((out->flow == FLOW_BRANCH && out->is_emulated) || is_conditional_move(opcode))
        out->taken_if = orders[*opcode->code & 0xf];
    out->copies = insn->id == X86_INS_CDQE ||
                  (has_two && (insn->id == X86_INS_MOV || insn->id == X86_INS_MOVSXD));
    out->compares = insn->id == X86_INS_TEST
                        ? has_two && first->reg == second->reg
                        : insn->id == X86_INS_CMP && has_register && second->type == X86_OP_IMM;
    if (out->compares && insn->id == X86_INS_CMP)
        out->compared_with = (int32_t)second->imm;
}

static bool is_second_byte(const cs_x86_op *operand)
{
    return operand->type == X86_OP_REG &&
           (operand->reg == X86_REG_AH || operand->reg == X86_REG_BH ||
            operand->reg == X86_REG_CH || operand->reg == X86_REG_DH);
}

static bool is_register_or_slot(const cs_x86_op *operand, const struct instruction *decoded)
{
    return operand->type == X86_OP_REG ? register_number(operand->reg) >= 0
                                       : operand->type == X86_OP_MEM && decoded->slot_size;
}

static void read_copied_bytes(const cs_insn *insn, struct instruction *out)
{
    const cs_x86_op *first = &insn->detail->x86.operands[0], *second = first + 1;
    if (insn->detail->x86.op_count != 2 || !is_register_or_slot(first, out) ||
        is_second_byte(first))
        return;
    bool has_constant = first->type == X86_OP_REG && second->type == X86_OP_IMM;

    if ((insn->id == X86_INS_MOV || insn->id == X86_INS_MOVZX || insn->id == X86_INS_MOVSX ||
         insn->id == X86_INS_MOVSXD) &&
        is_register_or_slot(second, out)) {
        out->copied_bytes = MIN(first->size, second->size);
        out->first_copied = is_second_byte(second);
    } else if ((insn->id == X86_INS_SHR || insn->id == X86_INS_SAR) && has_constant &&
               second->imm % 8 == 0 && (uint64_t)second->imm / 8 < first->size) {
        out->first_copied = second->imm / 8;
        out->copied_bytes = first->size - out->first_copied;
    } else if (insn->id == X86_INS_AND && has_constant && ~second->imm) {
        out->copied_bytes = MIN(first->size, __builtin_ctzll(~second->imm) / 8);
    }
}

static void read_move(const cs_insn *insn, const struct opcode *opcode, struct instruction *out)
{
    const cs_x86_op *first = &insn->detail->x86.operands[0], *second = first + 1;
    bool has_two = insn->detail->x86.op_count == 2;
    bool is_move = insn->id == X86_INS_MOV || insn->id == X86_INS_MOVSXD;
    bool is_whole = has_two && first->size >= sizeof(uint32_t);

    out->keeps_flags = is_move || is_conditional_move(opcode) || out->copies ||
                       out->flow == FLOW_BRANCH || out->flow == FLOW_JUMP ||
                       insn->id == X86_INS_MOVZX || insn->id == X86_INS_LEA ||
                       insn->id == X86_INS_POP || insn->id == X86_INS_NOP;
    out->sets_constant =
        is_whole && ((is_move && second->type == X86_OP_IMM) ||
                     (insn->id == X86_INS_XOR && !out->reads && !out->uses_memory));
    out->only_moves = has_two &&
                      g_str_has_prefix(insn->mnemonic + (*insn->mnemonic == 'v'), "mov") &&
                      second->type != X86_OP_IMM && (out->slot_size || !out->uses_memory);
    out->loads_slot = is_move && is_whole && second->type == X86_OP_MEM && out->slot_size;
    out->selects = is_conditional_move(opcode) && is_whole;
    if (out->selects) {
        out->choices[0] =
            (int8_t)(second->type == X86_OP_REG ? register_number(second->reg) : CHOICE_OF_MEMORY);
        out->choices[1] = (int8_t)register_number(first->reg);
    }
}

/*
 * Uprobes also emulate a call, but many kernels omit its push to the shadow stack. So calls are
 * left out here.
 */
static bool is_emulated(const struct opcode *opcode)
{
    uint8_t code = *opcode->code;
    bool is_bare = opcode->code == opcode->bytes;
    bool has_only_rex = opcode->code == opcode->bytes + 1 && *opcode->bytes == 0x41;

    if (opcode->map)
        return opcode->map == 1 && *opcode->bytes == 0x0f && (code & 0xf0) == 0x80;
    if ((code & 0xf8) == 0x50) /* push */
        return is_bare || has_only_rex;
    return is_bare && ((code & 0xf0) == 0x70 || is_one_of(code, "\x90\xe9\xeb"));
}

bool x86_64_decode(const uint8_t *bytes, size_t size, uint64_t address, struct instruction *out)
{
    static struct disassembler disassembler = {
        .family = CS_ARCH_X86, .mode = CS_MODE_64, .register_number = register_number};
    struct opcode opcode;

    split_opcode(bytes, size, &opcode);
    const cs_insn *insn = disassemble(&disassembler, bytes, size, address, out);
    /* Capstone omits the operand of ud1, and misreads some EVEX forms. */
    if (!insn || opcode.is_evex || (opcode.map == 1 && *opcode.code == 0xb9))
        return decode_length_only(&opcode, size, out);
    out->flow = flow_of(insn);
    out->is_simple = is_simple(insn);
    out->may_not_write = !out->is_simple && insn->id != X86_INS_POP;
    out->is_emulated = is_emulated(&opcode);
    read_operands(insn, out);
    read_comparison(insn, &opcode, out);
    read_move(insn, &opcode, out);
    read_copied_bytes(insn, out);
    return true;
}

bool x86_64_may_jump_to_start(const uint8_t *bytes, size_t size)
{
    for (size_t end = 2; end <= size; end++) {
        int32_t far = 0;
        if (end >= 5 && bytes[end - 5] != 0xe8) /* a call */
            memcpy(&far, bytes + end - sizeof(far), sizeof(far));
        bool is_short_jump = (bytes[end - 2] & 0xf0) == 0x70 || bytes[end - 2] == 0xeb;
        if (far == -(int64_t)end || (is_short_jump && (int8_t)bytes[end - 1] == -(int64_t)end))
            return true;
    }
    return false;
}

void x86_64_each_possible_branch(struct bytes code, uint64_t address, branch_visitor *visit,
                                 void *data)
{
    for (size_t at = 0; at + 2 <= code.size; at++) {
        const uint8_t *bytes = code.data + at;
        bool is_far_branch = bytes[0] == 0x0f && (bytes[1] & 0xf0) == 0x80;
        size_t end = at + 1 + is_far_branch + sizeof(int32_t);
        int32_t distance;

        if ((bytes[0] & 0xf0) == 0x70 || bytes[0] == 0xeb) {
            visit(address + at, address + at + 2 + (int8_t)bytes[1], data);
        } else if ((is_far_branch || bytes[0] == 0xe8 || bytes[0] == 0xe9) && end <= code.size) {
            memcpy(&distance, code.data + end - sizeof(distance), sizeof(distance));
            visit(address + at, address + end + distance, data);
        }
    }
}

bool x86_64_is_long_nop(struct bytes code)
{
    enum { CALL_BYTES = 5 };
    struct opcode opcode;

    split_opcode(code.data, code.size, &opcode);
    return opcode.map == 1 && *opcode.code == 0x1f && !opcode.is_vex && !opcode.is_evex &&
           opcode.code + 1 + modrm_length(opcode.code + 1) == opcode.bytes + CALL_BYTES;
}

static const struct expr *equals(struct arena *trees, const struct expr *expr, uint64_t constant)
{
    return expr_binary(trees, EXPR_EQUAL, expr, expr_constant(trees, constant));
}

/* A stub is `jmp *SLOT(%rip)`. It may have a bnd prefix, and an endbr64 before it. */
const struct expr *x86_64_is_plt_stub(struct arena *trees, const struct expr *address)
{
    enum { JUMP = 0x25ff, BND_JUMP = 0x25fff2, ENDBR64_BITS = 32 };
    const uint32_t endbr64 = 0xfa1e0ff3;
    const struct expr *word = expr_load(trees, address, sizeof(uint64_t));
    const struct expr *code =
        expr_choose(trees, equals(trees, expr_bits(trees, word, 0, ENDBR64_BITS), endbr64),
                    expr_bits(trees, word, ENDBR64_BITS, 32), word);

    return expr_binary(trees, EXPR_EITHER, equals(trees, expr_bits(trees, code, 0, 16), JUMP),
                       equals(trees, expr_bits(trees, code, 0, 24), BND_JUMP));
}

/* If the call has a uprobe, a breakpoint has replaced its opcode. */
const struct expr *x86_64_direct_call_target(struct arena *trees, const struct expr *return_address)
{
    enum { CALL = 0xe8, BREAKPOINT = 0xcc, CALL_BYTES = 5, OPCODE_BITS = 8 };
    const struct expr *call =
        expr_load(trees, expr_offset(trees, return_address, -CALL_BYTES), CALL_BYTES);
    const struct expr *opcode = expr_bits(trees, call, 0, OPCODE_BITS);
    const struct expr *distance = expr_signed(trees, expr_bits(trees, call, OPCODE_BITS, 32), 32);

    return expr_choose(trees,
                       expr_binary(trees, EXPR_EITHER, equals(trees, opcode, CALL),
                                   equals(trees, opcode, BREAKPOINT)),
                       expr_binary(trees, EXPR_ADD, return_address, distance), expr_unknown(trees));
}
