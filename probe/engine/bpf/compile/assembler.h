/*
 * An assembler for BPF. Code refers to labels and maps by name, so pieces of it can be concatenated
 * and compared before any map exists.
 */
#pragma once

#include "base/units.h"
#include "kernel/bpf.h"

/* A helper takes its arguments in R1 to R5, clobbers them, and returns its result in R0. */
enum bpf_register { R0, R1, R2, R3, R4, R5, R6, R7, R8, R9, R_FRAME };

enum map_name {
    MAP_CONTROL,
    MAP_SCRATCH,
    MAP_RING,
    MAP_DISPATCH,
    MAP_SPANS,
    MAP_TASKS,
    MAP_TALLIES,
    MAP_COUNTERS,
    MAP_DOORBELL, /* a ring buffer that only wakes the thread that arms watchpoints */
    MAP_COUNT
};

/* The functions that can follow a program's main function. emit_paging.h says what they do. */
enum subprogram {
    SUBPROGRAM_READ_USER,
    SUBPROGRAM_PAGE_IN,
    SUBPROGRAM_CHECK_MAPPING,
    SUBPROGRAM_COUNT
};

struct label {
    unsigned number;
};

typedef struct assembly {
    GArray *lines;
    unsigned labels;
    /* The extra instructions that the verifier processes because of loops. */
    unsigned repeated;
    bool calls_subprograms;
} Assembly;

struct assembly *assembly_new(void);
void assembly_free(struct assembly *code);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Assembly, assembly_free)

void assembly_append(struct assembly *code, const struct assembly *more);
/* Returns bytes that are equal for equal code. They belong to the assembly. */
struct bytes assembly_bytes(const struct assembly *code);
/*
 * Returns the struct bpf_insns. Unreachable instructions are removed, because the verifier rejects
 * them.
 */
GArray *assembly_finish(const struct assembly *code, const int maps[static MAP_COUNT]);
/* Returns a struct bpf_function for each reachable subprogram and callback, in order. */
GArray *assembly_functions(const struct assembly *code);

struct label new_label(struct assembly *code);
void put_label(struct assembly *code, struct label label);

/* `op` is BPF_ADD or a similar operation, on 64 bits. */
void put_move(struct assembly *code, enum bpf_register to, enum bpf_register from);
void put_constant(struct assembly *code, enum bpf_register to, uint64_t value);
void put_operation(struct assembly *code, unsigned op, enum bpf_register to,
                   enum bpf_register with);
void put_operation_with(struct assembly *code, unsigned op, enum bpf_register to, int32_t constant);
void put_address(struct assembly *code, enum bpf_register to, enum bpf_register base,
                 int32_t offset);

/* A memory operand: a base register, an offset, and a size in bytes. */
struct cell {
    enum bpf_register base;
    int16_t offset;
    uint8_t size;
};

#define CELL(base_register, at, bytes)                                                             \
    ((struct cell){.base = (base_register), .offset = (int16_t)(at), .size = (bytes)})
#define MEMBER_CELL(base, type, member)                                                            \
    CELL(base, offsetof(type, member), sizeof(((type *)0)->member))

void put_load(struct assembly *code, enum bpf_register to, struct cell from);
void put_store(struct assembly *code, struct cell to, enum bpf_register from);
void put_store_constant(struct assembly *code, struct cell to, int32_t constant);
/* Clears whole words, from the start of the cell. */
void put_zeros(struct assembly *code, struct cell start, unsigned bytes);
/* `op` is BPF_ADD, BPF_XCHG or BPF_CMPXCHG. */
void put_atomic(struct assembly *code, unsigned op, struct cell to, enum bpf_register with);

/* `test` is BPF_JEQ or a similar comparison. */
void put_jump(struct assembly *code, struct label label);
void put_jump_if(struct assembly *code, enum bpf_register a, unsigned test, int32_t constant,
                 struct label label);
void put_jump_comparing(struct assembly *code, enum bpf_register a, unsigned test,
                        enum bpf_register b, struct label label);
void put_call(struct assembly *code, enum bpf_func_id helper);
/* Calls the kfunc that has this id in the kernel's BTF. */
void put_kfunc_call(struct assembly *code, uint32_t id);
/* Loads R0 with the word at `base` plus an offset, which a helper such as bpf_probe_read_kernel()
 * copies to `buffer`. */
void put_probe_read(struct assembly *code, enum bpf_func_id helper, enum bpf_register base,
                    int32_t offset, struct cell buffer, struct label fail);
/* Points R0 at the user registers that the kernel saved for the current task. */
void put_user_registers(struct assembly *code);
void put_exit(struct assembly *code, int32_t result);
/* Returns the value in R0. */
void put_return(struct assembly *code);

void put_subprogram_start(struct assembly *code, enum subprogram subprogram);
void put_subprogram_call(struct assembly *code, enum subprogram subprogram);
/* Loads a subprogram's address, for a helper that takes a callback. */
void put_subprogram_address(struct assembly *code, enum bpf_register to,
                            enum subprogram subprogram);

/* A callback is written where it is needed, and is moved to the end of the finished program. */
void put_callback_start(struct assembly *code, struct label label);
void put_callback_end(struct assembly *code);
void put_callback_address(struct assembly *code, enum bpf_register to, struct label label);

/* Loads the address of the kernel's variable that has this id in its BTF. */
void put_kernel_variable(struct assembly *code, enum bpf_register to, uint32_t id);

void put_map(struct assembly *code, enum bpf_register to, enum map_name map);
/* Calls a helper that takes a map and a key. The key starts at the cell. */
void put_map_call(struct assembly *code, enum bpf_func_id helper, enum map_name map,
                  struct cell key);
/* Points R0 at the key's value. */
void put_map_lookup(struct assembly *code, enum map_name map, struct cell key, struct label absent);
/* Falls through if the key is present already, or the map is full. */
void put_map_insert(struct assembly *code, enum map_name map, struct cell key, struct cell value,
                    struct label inserted);
/* Loads the address of the struct control. */
void put_control(struct assembly *code, enum bpf_register to);
