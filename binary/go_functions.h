/* The table of functions that Go's runtime needs, and that stripping therefore leaves. */
#pragma once

#include "binary/symbols.h"

/* Empty unless the binary is from Go 1.18 or later. */
struct bytes go_function_table(struct binary *binary);
/* A struct symbol for each, in an array for the caller. */
GArray *go_function_symbols(struct binary *binary);
