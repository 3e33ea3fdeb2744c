/* Statically defined tracing markers, read from .note.stapsdt. */
#pragma once

#include "binary/binary.h"
#include "value/expr.h"

struct sdt_marker {
    const char *provider, *name;
    uint64_t address;
    uint64_t semaphore; /* a link address, or 0 */
    const char *operands;
};

struct sdt_operand {
    const char *text;
    const struct expr *value; /* NULL if a probe cannot read it */
    unsigned size;
    bool is_signed, is_float;
};

/* One struct sdt_marker per site: a name can have many, with different operands. */
GArray *sdt_markers(struct binary *binary);
/* Parses a marker's list, such as "-4@%edi 8@-8(%rbp)", into struct sdt_operands. */
GArray *sdt_operands(struct binary *binary, struct arena *trees, const char *list);
