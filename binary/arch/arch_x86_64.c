/* The x86-64 architecture: its registers, its relocations and its calling convention. */
#include "x86_64.h"

static const char *const register_names[] = {"ax",  "dx",  "cx",  "bx",  "si",  "di",
                                             "bp",  "sp",  "r8",  "r9",  "r10", "r11",
                                             "r12", "r13", "r14", "r15", "ip"};
static const uint8_t saved_registers[] = {10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16};
static const uint8_t sample_registers[] = {0,  3,  2,  1,  4,  5,  6,  7, 16,
                                           17, 18, 19, 20, 21, 22, 23, 8};

const struct arch arch_x86_64 = {
    .name = "x86-64",
    .machine = EM_X86_64,
    .got_relocation = R_X86_64_GLOB_DAT,
    .ifunc_relocation = R_X86_64_IRELATIVE,
    .distance_relocations = {R_X86_64_PC32, R_X86_64_PLT32},
    .register_count = G_N_ELEMENTS(register_names),
    .first_vector = 17,
    .vector_count = 16,
    .register_names = register_names,
    .sample_registers = sample_registers,
    .stack_pointer = RSP,
    .frame_pointer = RBP,
    .program_counter = RIP,
    .return_value = RAX,
    .second_return_value = RDX,
    .result_address_register = 5,
    .go = {.registers = {0, 3, 2, 5, 4, 8, 9, 10, 11},
           .register_count = 9,
           .float_register_count = 15,
           .goroutine_register = 14},
    .returns_result_address = true,
    .splits_structs = true,
    .argument_registers = 0x336, /* dx, cx, si, di, r8, r9 */
    .argument_order = {5, 4, 1, 2, 8, 9},
    .argument_register_count = 6,
    .preserved_registers = REGISTER_BIT(RBX) | REGISTER_BIT(RBP) | UINT64_C(0xf) << R12,
    .entry_frame_offset = 8,
    .link_register = -1,
    .hooked_frame = RSP,
    .kprobe_skid = 1,
    .saved_registers = saved_registers,
    .thread_storage = {.offset_relocation = R_X86_64_TPOFF64,
                       .module_relocation = R_X86_64_DTPMOD64,
                       .descriptor_relocation = R_X86_64_TLSDESC,
                       .static_resolver = 0xc308408b48, /* mov 8(%rax),%rax; ret */
                       .static_resolver_mask = 0xffffffffff,
                       .vector_at = 8,
                       .pointer_member = "thread.fsbase"},
    .code_pointer_mask = UINT64_MAX,
    .signal_return_code = 0x0f0000000fc0c748, /* mov $15,%rax; syscall */
    .decode = x86_64_decode,
    .may_jump_to_start = x86_64_may_jump_to_start,
    .each_possible_branch = x86_64_each_possible_branch,
    .direct_call_target = x86_64_direct_call_target,
    .is_plt_stub = x86_64_is_plt_stub,
    .is_long_nop = x86_64_is_long_nop,
    .refusal = x86_64_refusal,
    .parse_operand = x86_64_parse_operand,
};
