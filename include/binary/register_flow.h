/*
 * What a function's instructions do with the registers of a call. That is the only record of how an
 * optimizer has changed a signature, and of a calling convention that the debug information omits.
 * Every set here is of REGISTER_BITs.
 */
#pragma once

#include "binary/code.h"

/* How far a function is followed into others. */
enum reach { OWN_CODE, TAIL_CALLS, ALL_CALLS };

/* Returns the argument registers that the function is seen to read before it writes them. */
uint64_t registers_read_on_entry(struct binary *binary, uint64_t entry, enum reach reach);
/*
 * Returns the argument registers that the first basic block reads in plain moves and arithmetic.
 * Every call must supply those.
 */
uint64_t registers_read_in_first_block(struct binary *binary, uint64_t entry);
/* Whether the register's value at the entry is unused by the function and by all its callees. */
bool register_is_ignored(struct binary *binary, uint64_t entry, unsigned number);
/* Returns the registers that the function or its callees may write. */
uint64_t registers_written_by(struct binary *binary, uint64_t entry);

/* How a caller uses the result registers, from a call's return address to its own end. */
struct result_fate {
    uint64_t read;
    uint64_t returned; /* those that reach the caller's return unchanged, if the first one does */
};

struct result_fate result_fate_from(struct binary *binary, uint64_t return_address);

/* How a function sets the result registers. */
struct result_making {
    uint64_t prepared;     /* set on some path for no other use than to be returned */
    uint64_t touched;      /* written on any path that returns */
    unsigned loaded_bytes; /* the widest load that is the last write to the first register */
};

struct result_making result_making_of(struct binary *binary, uint64_t entry);

/* What a function does with an address that it receives in a register. */
struct address_use {
    bool is_written_to; /* by a store, or perhaps by a call that it is passed to */
    bool is_returned;
};

struct address_use address_use_of(struct binary *binary, uint64_t entry, unsigned number);
