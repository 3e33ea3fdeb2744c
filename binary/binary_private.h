/* The contents of struct binary, for the files of this layer. */
#pragma once

#include "base/bytes.h"
#include "binary/binary.h"

struct binary {
    struct elf_file file;
    enum binary_kind kind;
    const struct arch *arch;
    bool hides_addresses, allows_vectors;
    GElf_Ehdr header;
    GArray *sections; /* struct section, the allocated ones */
    struct binary_guide guide;
    struct arena *arena;

    /* Built on first use, each by the file that declares its type. */
    struct symbol_table *symbols;
    struct kernel_tables *kernel_tables;
    struct code_cache *code;
    GArray *relocations;
    GArray *exports;
    GArray *branches;
    struct bytes *go_function_table;
};
