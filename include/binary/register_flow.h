/*
 * What a function's instructions do with the registers of a call. That is the only record of how an
 * optimizer has changed a signature, and of a calling convention that the debug information omits.
 * Every set here is of REGISTER_BITs.
 */
#pragma once

#include "binary/code.h"

/* How far a function is followed into others. */
enum reach { OWN_CODE, TAIL_CALLS, ALL_CALLS };

/* Those that a function is seen to read before it writes them. */
uint64_t registers_read_on_entry(struct binary *binary, uint64_t entry, enum reach reach);
/* Those that its first basic block reads by plain moves and arithmetic, so that every call must
 * supply them. */
uint64_t registers_read_in_first_block(struct binary *binary, uint64_t entry);
/* Whether neither a function nor any that it calls uses what this register holds at its entry. */
bool register_is_ignored(struct binary *binary, uint64_t entry, unsigned number);
/* Those that a function, or one that it calls, may write. */
uint64_t registers_written_by(struct binary *binary, uint64_t entry);

/* What becomes of the result registers, from a call's return address to the end of the caller. */
struct result_fate {
    uint64_t read;
    uint64_t returned; /* they reach the caller's own return unchanged, together with the first */
};

struct result_fate result_fate_from(struct binary *binary, uint64_t return_address);

/* How a function leaves the result registers. */
struct result_making {
    uint64_t prepared;     /* set on some path for no other use than to be returned */
    uint64_t touched;      /* written on any path that returns */
    unsigned loaded_bytes; /* the widest load that is the last write to the first register */
};

struct result_making result_making_of(struct binary *binary, uint64_t entry);

/* What a function does with the address that it gets in a register. */
struct address_use {
    bool is_written_to; /* by a store, or perhaps by a call that it is passed to */
    bool is_returned;
};

struct address_use address_use_of(struct binary *binary, uint64_t entry, unsigned number);
