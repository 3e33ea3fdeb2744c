/* A function's instructions, and how control moves among them. */
#pragma once

#include "binary/binary.h"
#include "value/expr.h"

enum flow { FLOW_NEXT, FLOW_CALL, FLOW_BRANCH, FLOW_JUMP, FLOW_RETURN, FLOW_STOP };

/*
 * The outcomes of a comparison, as bits. Unequal operands have both a signed order (LESS or
 * GREATER) and an unsigned one (BELOW or ABOVE).
 */
enum { ORDER_EQUAL = 1, ORDER_LESS = 2, ORDER_GREATER = 4, ORDER_BELOW = 8, ORDER_ABOVE = 16 };

enum { CHOICE_OF_ZERO = -1, CHOICE_OF_MEMORY = -2 };

struct instruction {
    uint64_t address;
    uint64_t target;        /* of a call, branch or jump; 0 if it is indirect */
    uint64_t reference;     /* a PC-relative address that it computes, or 0 */
    uint64_t immediate;     /* a constant that it moves, or 0 */
    uint64_t table;         /* the absolute address of an array that it indexes, or 0 */
    uint64_t reads, writes; /* REGISTER_BITs */
    unsigned mnemonic;
    enum flow flow;
    uint8_t size;
    bool stores, loads_reference;
    /*
     * A trap such as ud2. The kernel continues after one that is a WARN(), but a program never
     * does.
     */
    bool is_trap;
    bool reads_table; /* it uses memory at a base plus an index */
    bool adds_registers;
    bool is_target;   /* control can arrive other than from the instruction before */
    bool is_emulated; /* a uprobe emulates it; single-stepping would cost a second trap */
    bool is_simple;   /* it cannot block or fault, except through its memory operand */
    bool uses_memory;
    bool moves_vector; /* it loads or stores 16 bytes or more of a vector register */
    /* These fields describe its effect on whole registers, for data flow analysis. */
    bool may_not_write; /* it may leave its destination unchanged, as a conditional move does */
    bool copies;        /* it moves one register's signed value to another */
    bool compares;      /* it compares the one register that it reads with `compared_with` */
    uint8_t taken_if;   /* the ORDER bits on which a branch is taken; 0 for other conditions */
    int32_t compared_with;
    bool keeps_flags;
    bool only_moves; /* it moves data among registers and slots, and at most extends it */
    /*
     * The low `copied_bytes` bytes of the destination are copied from the source, starting at its
     * byte `first_copied`. Source and destination are each a general register or the slot.
     */
    uint8_t copied_bytes, first_copied;
    bool sets_constant; /* it puts `immediate` in a register, or in its slot */
    bool loads_slot;    /* it only loads its slot into a register */
    bool selects;      /* it copies the first choice on the ORDERs in `taken_if`, else the second */
    int8_t choices[2]; /* each a register, or a CHOICE_OF_ constant */
    /*
     * The slot is the memory at a register plus an offset that the instruction accesses or takes
     * the address of. `slot_size` is 0 if there is none.
     */
    uint8_t slot_size;
    int8_t slot_base;
    int8_t saved_register; /* the register that it only stores in its slot; else -1 */
    int32_t slot_offset;
};

/* Whether execution may fall through to the instruction that follows in memory. */
static inline bool instruction_may_go_on(const struct instruction *instruction)
{
    return instruction->flow == FLOW_NEXT || instruction->flow == FLOW_CALL ||
           instruction->flow == FLOW_BRANCH;
}

static inline bool instruction_ends_function(const struct instruction *instruction)
{
    return instruction->flow == FLOW_RETURN || instruction->flow == FLOW_STOP;
}

/* Whether the instruction only computes the address of its slot. */
static inline bool instruction_takes_address(const struct instruction *instruction)
{
    return instruction->slot_size == 1 && !instruction->uses_memory && !instruction->only_moves &&
           !instruction->stores && instruction->writes;
}

/* One function's control flow. */
struct code {
    GArray *instructions; /* struct instruction, sorted */
    bool is_complete;     /* false if decoding stopped early, at invalid bytes */
    bool has_indirect_jump;
};

typedef const struct code Code;
void code_release(const struct code *code);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Code, code_release)

/*
 * Decodes the function that contains the address, including its cold part. Without debug
 * information or a symbol, it decodes the range that the unwind tables give. The caller releases
 * the result.
 */
const struct code *code_around(struct binary *binary, uint64_t address, GError **error);
/*
 * Returns false if an earlier code_around() could not load the disassembler. Any conclusion drawn
 * from that call is then invalid.
 */
bool code_was_readable(const struct binary *binary, GError **error);
/* The instruction that starts at the address, or NULL. */
const struct instruction *code_at(const struct code *code, uint64_t address);
/* The last instruction that starts at or before the address, or NULL. */
const struct instruction *code_before(const struct code *code, uint64_t address);
/* Returns the index in `code->instructions` of one of its elements. */
unsigned code_index_of(const struct code *code, const struct instruction *instruction);
/* The instruction that follows in memory, or NULL. */
const struct instruction *code_next(const struct code *code, const struct instruction *instruction);
/* Like code_next(), but returns NULL at the end of a basic block. A call does not end a block. */
static inline const struct instruction *code_next_in_block(const struct code *code,
                                                           const struct instruction *instruction)
{
    bool goes_on = instruction->flow == FLOW_NEXT || instruction->flow == FLOW_CALL;
    const struct instruction *next =
        goes_on && !instruction->is_trap ? code_next(code, instruction) : NULL;
    return next && !next->is_target ? next : NULL;
}
/*
 * Decodes one instruction at any address. An earlier code_around() must have loaded the
 * disassembler.
 */
bool code_decode(struct binary *binary, uint64_t address, struct instruction *instruction);
/* Whether the out-of-line function that starts here jumps back to its first instruction. */
bool code_loops_to_entry(struct binary *binary, uint64_t entry);
