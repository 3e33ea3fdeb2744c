/* The arm64 architecture: its registers, its relocations and its calling convention. */
#include "arm64.h"

static const char *const register_names[] = {
    "x0",  "x1",  "x2",  "x3",  "x4",  "x5",  "x6",  "x7",  "x8",  "x9",  "x10",
    "x11", "x12", "x13", "x14", "x15", "x16", "x17", "x18", "x19", "x20", "x21",
    "x22", "x23", "x24", "x25", "x26", "x27", "x28", "x29", "x30", "sp",  "pc"};
static const uint8_t sample_registers[] = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10,
                                           11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
                                           22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32};

const struct arch arch_arm64 = {
    .name = "arm64",
    .machine = EM_AARCH64,
    .got_relocation = R_AARCH64_GLOB_DAT,
    .ifunc_relocation = R_AARCH64_IRELATIVE,
    .distance_relocations = {R_AARCH64_PREL32, R_AARCH64_PREL32},
    .register_count = G_N_ELEMENTS(register_names),
    .first_vector = 64,
    .vector_count = 16,
    .register_names = register_names,
    .sample_registers = sample_registers,
    .stack_pointer = SP,
    .frame_pointer = FP,
    .hooked_frame = FP,
    .program_counter = PC,
    .return_value = 0,
    .second_return_value = 1,
    .result_address_register = 8,
    .go = {.registers = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15},
           .register_count = 16,
           .float_register_count = 16,
           .goroutine_register = 28},
    .argument_registers = 0x1ff,
    .argument_order = {0, 1, 2, 3, 4, 5, 6, 7},
    .argument_register_count = 8,
    .preserved_registers = UINT64_C(0xfff) << 19,
    .link_register = LR,
    .traps_before_access = true,
    .saved_registers = sample_registers,
    .thread_storage = {.offset_relocation = R_AARCH64_TLS_TPREL,
                       .module_relocation = R_AARCH64_TLS_DTPMOD,
                       .descriptor_relocation = R_AARCH64_TLSDESC,
                       .static_resolver = 0xd65f03c0f9400400, /* ldr x0,[x0,#8]; ret */
                       .static_resolver_mask = UINT64_MAX,
                       .gap_above = 16,
                       .pointer_member = "thread.uw.tp_value"},
    /* The upper bits may hold a pointer authentication code. */
    .code_pointer_mask = (UINT64_C(1) << 48) - 1,
    .signal_return_code = 0xd4000001d2801168, /* mov x8,#139; svc 0 */
    .decode = arm64_decode,
    .may_jump_to_start = arm64_may_jump_to_start,
    .each_possible_branch = arm64_each_possible_branch,
    .direct_call_target = arm64_direct_call_target,
    .is_plt_stub = arm64_is_plt_stub,
    .refusal = arm64_refusal,
    .parse_operand = arm64_parse_operand,
    .ftrace_lead = 8,
    .refuses_fixups = true,
};
