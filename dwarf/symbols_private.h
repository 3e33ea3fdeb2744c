#pragma once

#include "dwarf/symbols.h"

/* Gives the image the symbols of a kallsyms-style list, and returns the span of their code. */
struct range symbols_load_list(struct image *image, const char *list);
