/* Code that is read from memory and not from a file, such as the running kernel's. */
#pragma once

#include "binary/arch.h"
#include "binary/code.h"

/* What a call or a jump finds at its target. */
enum code_role {
    CODE_INSIDE,           /* no function starts there */
    CODE_FUNCTION,         /* a function whose results are not known */
    CODE_WATCHED_FUNCTION, /* a function whose errors the user of this module observes */
    CODE_NORETURN,
    CODE_RETURN_THUNK,     /* it stands for a return instruction */
    CODE_INDIRECT_THUNK,   /* it goes on to the address in a register */
    CODE_PRESERVING_THUNK, /* it returns with every register as it was */
};

struct code_reader {
    const struct arch *arch;
    /* Returns how many bytes it has read. */
    size_t (*read)(void *state, uint64_t address, uint8_t *bytes, size_t size);
    enum code_role (*role_at)(void *state, uint64_t address);
    void *state;
};

typedef struct running_code RunningCode;

/* The object decodes each instruction once, and caches it. */
struct running_code *running_code_new(struct code_reader reader);
void running_code_free(struct running_code *code);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RunningCode, running_code_free)

/* Stops all further reads. Call this before probes are written into the code. */
void running_code_freeze(struct running_code *code);
const struct arch *running_code_arch(const struct running_code *code);
/* Returns NULL if the instruction cannot be read. */
const struct instruction *running_code_at(struct running_code *code, uint64_t address);
/* The target of an indirect call or jump is 0, which counts as CODE_INDIRECT_THUNK. */
enum code_role running_code_role(const struct running_code *code, uint64_t target);
/*
 * Returns the fall-through address of the instruction, or 0 if its function does not continue
 * there.
 */
uint64_t running_code_next(const struct running_code *code, const struct instruction *instruction);

/* A direct call of another function, or a jump to one. */
struct transfer {
    uint64_t callee;
    uint64_t return_address; /* 0 for a jump */
};

/*
 * Returns the function's calls and tail calls (struct transfer). The array lives as long as `code`.
 */
const GArray *running_code_transfers(struct running_code *code, uint64_t function);
/* These two take the start addresses of functions. They return true if the code cannot be read. */
bool running_code_may_tail_call(struct running_code *code, uint64_t function, uint64_t callee);
bool running_code_calls_through_pointer(struct running_code *code, uint64_t function);
