/* Loads symbols from a kallsyms-style list, for a kernel that has no ELF file. */
#pragma once

#include "binary/symbols.h"

/* Gives the binary the symbols of a kallsyms-style list, and returns the span of their code. */
struct range symbols_load_list(struct binary *binary, const char *list);
