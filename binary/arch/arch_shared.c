/* What the architectures' own files have in common. */
#include "arch_private.h"

int arch_register_named(const struct arch *arch, const char *name)
{
    for (unsigned i = 0; i < arch->register_count; i++) {
        if (strcmp(arch->register_names[i], name) == 0)
            return (int)i;
    }
    return -1;
}

static uint64_t register_mask(const struct disassembler *disassembler, const uint16_t *registers,
                              unsigned count)
{
    uint64_t mask = 0;
    for (unsigned i = 0; i < count; i++) {
        int number = disassembler->register_number(registers[i]);
        mask |= number < 0 ? 0 : REGISTER_BIT(number);
    }
    return mask;
}

const cs_insn *disassemble(struct disassembler *disassembler, const uint8_t *bytes, size_t size,
                           uint64_t address, struct instruction *out)
{
    if (!disassembler->scratch) {
        if (CAPSTONE(cs_open)(disassembler->family, disassembler->mode, &disassembler->handle))
            return NULL;
        CAPSTONE(cs_option)(disassembler->handle, CS_OPT_DETAIL, CS_OPT_ON);
        disassembler->scratch = CAPSTONE(cs_malloc)(disassembler->handle);
    }
    cs_insn *insn = disassembler->scratch;
    cs_regs reads, writes;
    uint8_t read_count = 0, write_count = 0;

    *out = (struct instruction){.address = address, .saved_register = -1};
    if (!CAPSTONE(cs_disasm_iter)(disassembler->handle, &bytes, &size, &address, insn))
        return NULL;
    CAPSTONE(cs_regs_access)(disassembler->handle, insn, reads, &read_count, writes, &write_count);
    out->size = insn->size;
    out->mnemonic = insn->id;
    out->reads = register_mask(disassembler, reads, read_count);
    out->writes = register_mask(disassembler, writes, write_count);
    return insn;
}
