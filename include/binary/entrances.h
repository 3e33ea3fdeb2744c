/*
 * An entrance is an address at which control can arrive other than from the instruction before it,
 * from a call that returns, or by a direct jump within its function. The set may have too many
 * addresses, but never too few.
 */
#pragma once

#include "binary/code.h"

typedef struct entrances Entrances;

/* The set starts with the file's symbols, and the targets of its long branches. */
struct entrances *entrances_new(struct binary *binary);
void entrances_free(struct entrances *entrances);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Entrances, entrances_free)

/*
 * Adds a function's labels, landing pads and the targets of its jump tables. Returns false if
 * the function may have further entrances.
 */
bool entrances_add_function(struct entrances *entrances, const struct code *code);
bool entrances_are_in(const struct entrances *entrances, struct range range);
