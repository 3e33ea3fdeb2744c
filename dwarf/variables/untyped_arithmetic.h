/*
 * Division and right shifts on DWARF's generic type. DWARF defines them on 64 bits, but gcc and
 * clang also emit them for narrower operations without extending the operands, and with either
 * signedness. So the result is known only if every plausible interpretation gives the same bits.
 */
#pragma once

#include "value/expr.h"

#include <elfutils/libdw.h>

struct untyped_operation {
    const Dwarf_Op *op;  /* DW_OP_div, DW_OP_mod, DW_OP_shr or DW_OP_shra */
    const Dwarf_Op *end; /* of the piece that contains it */
    const struct expr *a, *b;
    unsigned result_width;   /* of the piece's value, in bits */
    bool has_32_bit_operand; /* the operation is known to be no wider than that */
    bool is_from_gcc;
};

bool depends_on_width(uint8_t atom);
/* Returns a tree that has no value if the interpretations differ, or NULL if they always do. */
const struct expr *untyped_result(struct arena *trees, const struct untyped_operation *operation);
