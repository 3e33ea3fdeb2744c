/* All that depends on the architecture. Registers go by their DWARF numbers. */
#pragma once

#include "binary/binary.h"

struct instruction;

enum { MOST_REGISTERS = 33 };

typedef void branch_visitor(uint64_t address, uint64_t target, void *data);

struct arch {
    const char *name;
    unsigned machine, got_relocation, ifunc_relocation;
    unsigned distance_relocations[2]; /* that fill in a 32-bit distance from their own place */

    unsigned register_count;
    const char *const *register_names; /* as tracefs spells them */
    const uint8_t *sample_registers;   /* as perf events number them */
    unsigned stack_pointer, frame_pointer, program_counter, return_value, second_return_value;
    bool returns_result_address; /* of a result that is too large for registers */
    bool splits_structs; /* a small one is passed word by word, in either kind of register */
    uint64_t argument_registers; /* a bit for each that can carry one */
    uint8_t argument_order[8];   /* those that carry the first, the second, ... */
    unsigned argument_register_count;
    uint64_t preserved_registers; /* a bit for each that survives a call */
    /* The frame address less the stack pointer, at a function's first and last instruction. */
    unsigned entry_frame_offset;
    int link_register; /* has the return address at entry; -1 if the stack has it */
    unsigned
        hooked_frame; /* the register that tells a frame's depth to one of ftrace's return hooks */
    unsigned kprobe_skid; /* how far past its address a kprobe sees the program counter */
    unsigned ftrace_lead; /* how far before a function the kernel's table may put its ftrace site */
    const uint8_t *saved_registers; /* the words of the kernel's struct pt_regs that have them */
    struct {
        unsigned offset_relocation, module_relocation, descriptor_relocation;
        /* The code of the loader's function for a TLS descriptor whose argument is an offset. */
        uint64_t static_resolver, static_resolver_mask;
        unsigned
            gap_above; /* from the thread pointer to the main program's; 0 if that lies below */
        unsigned vector_at; /* from the thread pointer to glibc's pointer to its vector of them */
        const char *pointer_member; /* of the kernel's struct task_struct */
    } thread_storage;
    unsigned result_address_register; /* in which a caller says where a large result goes */
    struct {
        uint8_t registers[16]; /* that carry parameters and results, in order */
        unsigned register_count, float_register_count, goroutine_register;
    } go;
    uint64_t code_pointer_mask;
    /* The first 8 bytes of the code to which a signal handler returns. */
    uint64_t signal_return_code;

    /* False if the bytes are no instruction. Needs the disassembler to be loaded. */
    bool (*decode)(const uint8_t *bytes, size_t size, uint64_t address, struct instruction *out);
    /* A quick look at a function's bytes, without the disassembler: false only if it surely does
     * not. */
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
    /* Why the kernel cannot put a probe on the instruction, or NULL. */
    const char *(*refusal)(struct binary *binary, uint64_t address);
    /* The value of an assembler operand of `size` bytes in an SDT note, or NULL. */
    const struct expr *(*parse_operand)(struct binary *binary, struct arena *trees,
                                        const char *text, unsigned size);
    bool refuses_fixups; /* no kprobe on an instruction in the exception table */
};

const struct arch *arch_for_machine(unsigned machine);
const struct arch *arch_of_host(void);
/* -1 if there is no such register. */
int arch_register_named(const struct arch *arch, const char *name);
