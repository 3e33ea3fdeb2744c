/* The interface to capstone that the architectures share. */
#pragma once

#include "base/lazy.h"
#include "binary/arch.h"
#include "binary/code.h"
#include "value/expr.h"

/* With this, capstone 6 keeps the names that earlier ones have for arm64. */
#define CAPSTONE_AARCH64_COMPAT_HEADER
#include <capstone/capstone.h>
#include <elf.h>

#define CAPSTONE_SONAME "libcapstone.so." G_STRINGIFY(CS_API_MAJOR)
#define CAPSTONE(function) LAZY(CAPSTONE_SONAME, function)

extern const struct arch arch_x86_64, arch_arm64;

struct disassembler {
    cs_arch family;
    cs_mode mode;
    int (*register_number)(unsigned capstone_register); /* -1 for any but a general register */
    csh handle;
    cs_insn *scratch;
};

/*
 * Fills in the address, size and registers of `out`. The result is valid until the next call, and
 * is NULL for an invalid instruction.
 */
const cs_insn *disassemble(struct disassembler *disassembler, const uint8_t *bytes, size_t size,
                           uint64_t address, struct instruction *out);
