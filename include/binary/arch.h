/* Everything that depends on the architecture. Registers are identified by their DWARF numbers. */
#pragma once

#include "binary/binary.h"

struct instruction;

enum { MOST_REGISTERS = 33 };

typedef void branch_visitor(uint64_t address, uint64_t target, void *data);

struct arch {
    const char *name;
    unsigned machine, got_relocation, ifunc_relocation;
    unsigned distance_relocations[2]; /* the types of 32-bit PC-relative relocations */

    unsigned register_count;
    unsigned first_vector, vector_count; /* the vector registers that a stub can read */
    const char *const *register_names;   /* as tracefs spells them */
    const uint8_t *sample_registers;     /* as perf events number them */
    unsigned stack_pointer, frame_pointer, program_counter, return_value, second_return_value;
    /* A function that returns its result in memory also returns that memory's address. */
    bool returns_result_address;
    bool splits_structs; /* a small struct is passed word by word, in integer or float registers */
    uint64_t argument_registers; /* a bit for each register that can carry an argument */
    uint8_t argument_order[8];   /* the registers of the first argument, the second, ... */
    unsigned argument_register_count;
    uint64_t preserved_registers; /* a bit for each callee-saved register */
    /* The frame address minus the stack pointer, at a function's first and last instructions. */
    unsigned entry_frame_offset;
    int link_register;        /* has the return address at entry; -1 if the stack has it */
    unsigned hooked_frame;    /* the register that identifies a frame in an ftrace return hook */
    bool traps_before_access; /* A watchpoint fires before its instruction, and not after it. */
    unsigned kprobe_skid;     /* how far past its address a kprobe sees the program counter */
    unsigned ftrace_lead; /* how far before a function the kernel's table may put its ftrace site */
    const uint8_t *saved_registers; /* each register's word index in the kernel's struct pt_regs */
    struct {
        unsigned offset_relocation, module_relocation, descriptor_relocation;
        /* The code of the loader's function for a TLS descriptor whose argument is an offset. */
        uint64_t static_resolver, static_resolver_mask;
        /*
         * The distance from the thread pointer up to the main program's TLS block. It is 0 if
         * the block lies below the thread pointer.
         */
        unsigned gap_above;
        /* The offset from the thread pointer of glibc's dynamic thread vector (DTV) pointer. */
        unsigned vector_at;
        const char *pointer_member; /* the member of struct task_struct with the thread pointer */
    } thread_storage;
    unsigned result_address_register; /* in which a caller says where a large result goes */
    struct {
        uint8_t registers[16]; /* that carry parameters and results, in order */
        unsigned register_count, float_register_count, goroutine_register;
    } go;
    uint64_t code_pointer_mask;
    /* The first 8 bytes of the signal return trampoline. */
    uint64_t signal_return_code;

    /* Returns false if the bytes are not an instruction. The disassembler must be loaded. */
    bool (*decode)(const uint8_t *bytes, size_t size, uint64_t address, struct instruction *out);
    /*
     * Scans a function's bytes without the disassembler. Returns false only if the function
     * certainly has no jump to its own start.
     */
    bool (*may_jump_to_start)(const uint8_t *bytes, size_t size);
    /* Visits whatever looks like a direct call or jump, even inside another instruction. */
    void (*each_possible_branch)(struct bytes code, uint64_t address, branch_visitor *visit,
                                 void *data);
    /*
     * These two build trees that read the running program's code. The first gives the target of the
     * call that precedes a return address, and has no value unless that is a direct call.
     */
    const struct expr *(*direct_call_target)(struct arena *trees,
                                             const struct expr *return_address);
    const struct expr *(*is_plt_stub)(struct arena *trees, const struct expr *address);
    /* Whether the code begins with a nop as long as a call. NULL if no kernel makes use of that. */
    bool (*is_long_nop)(struct bytes code);
    /* Returns why the kernel cannot probe the instruction, or NULL if it can. */
    const char *(*refusal)(struct binary *binary, uint64_t address);
    /* The value of an assembler operand of `size` bytes in an SDT note, or NULL. */
    const struct expr *(*parse_operand)(struct binary *binary, struct arena *trees,
                                        const char *text, unsigned size);
    bool refuses_fixups; /* no kprobe on an instruction in the exception table */
};

/* Returns, for each register, its index in a perf sample that has all of the host's registers. */
const uint8_t *host_sample_indexes(void);

const struct arch *arch_for_machine(unsigned machine);
const struct arch *arch_of_host(void);
/* Returns the register's number, or -1 if there is no such register. */
int arch_register_named(const struct arch *arch, const char *name);
