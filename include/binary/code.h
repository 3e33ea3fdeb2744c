/* A function's instructions, and how control moves among them. */
#pragma once

#include "binary/binary.h"
#include "value/expr.h"

enum flow { FLOW_NEXT, FLOW_CALL, FLOW_BRANCH, FLOW_JUMP, FLOW_RETURN, FLOW_STOP };

/* How the two sides of a comparison may stand, as bits. Those that differ do so both ways. */
enum { ORDER_EQUAL = 1, ORDER_LESS = 2, ORDER_GREATER = 4, ORDER_BELOW = 8, ORDER_ABOVE = 16 };

enum { CHOICE_OF_ZERO = -1, CHOICE_OF_MEMORY = -2 };

struct instruction {
    uint64_t address;
    uint64_t target;        /* of a call, branch or jump; 0 if it is indirect */
    uint64_t reference;     /* an address that it forms relative to itself, or 0 */
    uint64_t immediate;     /* a constant that it moves, or 0 */
    uint64_t table;         /* the absolute address of an array that it indexes, or 0 */
    uint64_t reads, writes; /* REGISTER_BITs */
    unsigned mnemonic;
    enum flow flow;
    uint8_t size;
    bool stores, loads_reference;
    bool is_trap;     /* the kernel goes on past one that is a warning, and a program past none */
    bool reads_table; /* it uses memory at a base plus an index */
    bool adds_registers;
    bool is_target;   /* control can arrive other than from the instruction before */
    bool is_emulated; /* under a uprobe, where any other is stepped, which takes a second trap */
    bool is_simple;   /* it cannot wait or fault, unless by the memory that it uses */
    bool uses_memory;
    /* What it does with whole registers, for following a value through the code. */
    bool may_not_write; /* as a conditional move */
    bool copies;        /* it moves one register's signed value to another */
    bool compares;      /* the one register that it reads, with `compared_with` */
    uint8_t taken_if;   /* the ORDERs on which a branch is taken; 0 if it goes by something else */
    int32_t compared_with;
    bool keeps_flags;
    bool only_moves; /* it moves data among registers and slots, and at most extends it */
    /* The low `copied_bytes` of what it writes are those of its source from `first_copied` on. Each
     * of the two is a general register or its slot. */
    uint8_t copied_bytes, first_copied;
    bool sets_constant; /* it puts `immediate` in a register, or in its slot */
    bool loads_slot;    /* all that it does is to put its slot in a register */
    bool selects;      /* it copies the first choice on the ORDERs in `taken_if`, else the second */
    int8_t choices[2]; /* each a register, or a CHOICE_OF_ constant */
    /* The memory at a register plus an offset that it uses or takes the address of; else size 0. */
    uint8_t slot_size;
    int8_t slot_base;
    int8_t saved_register; /* if all that it does is to store that register there; else -1 */
    int32_t slot_offset;
};

/* Whether the instruction that follows in memory may be the next to run in this frame. */
static inline bool instruction_may_go_on(const struct instruction *instruction)
{
    return instruction->flow == FLOW_NEXT || instruction->flow == FLOW_CALL ||
           instruction->flow == FLOW_BRANCH;
}

static inline bool instruction_ends_function(const struct instruction *instruction)
{
    return instruction->flow == FLOW_RETURN || instruction->flow == FLOW_STOP;
}

/* Whether it only forms the address of its slot. */
static inline bool instruction_takes_address(const struct instruction *instruction)
{
    return instruction->slot_size == 1 && !instruction->uses_memory && !instruction->only_moves &&
           !instruction->stores && instruction->writes;
}

/* One function's control flow. */
struct code {
    GArray *instructions; /* struct instruction, sorted */
    bool is_complete;     /* false if bytes that are no instruction cut it short */
    bool has_indirect_jump;
};

typedef const struct code Code;
void code_release(const struct code *code);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Code, code_release)

/*
 * The function that holds the address, its cold part included. Without debug information or a
 * symbol, as much around the address as the unwinding tables vouch for. The caller releases it.
 */
const struct code *code_around(struct binary *binary, uint64_t address, GError **error);
/* False if any code_around() so far has lacked the disassembler, which spoils what was built on it.
 */
bool code_was_readable(const struct binary *binary, GError **error);
/* The instruction that starts at the address, or NULL. */
const struct instruction *code_at(const struct code *code, uint64_t address);
/* The last instruction that starts at or before the address, or NULL. */
const struct instruction *code_before(const struct code *code, uint64_t address);
/* The place of one of the code's own instructions in its array. */
unsigned code_index_of(const struct code *code, const struct instruction *instruction);
/* The instruction that follows in memory, or NULL. */
const struct instruction *code_next(const struct code *code, const struct instruction *instruction);
/* The same, unless a basic block ends before it. A call does not end one. */
static inline const struct instruction *code_next_in_block(const struct code *code,
                                                           const struct instruction *instruction)
{
    bool goes_on = instruction->flow == FLOW_NEXT || instruction->flow == FLOW_CALL;
    const struct instruction *next =
        goes_on && !instruction->is_trap ? code_next(code, instruction) : NULL;
    return next && !next->is_target ? next : NULL;
}
/* One instruction, wherever it is. Needs an earlier code_around(). */
bool code_decode(struct binary *binary, uint64_t address, struct instruction *instruction);
/* Whether the out-of-line function that starts here jumps back to its first instruction. */
bool code_loops_to_entry(struct binary *binary, uint64_t entry);
