/* Where the kernel takes no probe, whichever engine asks. */
#pragma once

#include "binary/symbols.h"
#include "resolve/target.h"

/* Why this one instruction can take none, or NULL. */
const char *instruction_refusal(struct image *image, uint64_t address);
/* False, with ERROR_REFUSED, if no address of the function around this one can. */
bool function_takes_probes(const struct target *target, uint64_t address, GError **error);
/* Both: whether a probe can sit at this very address. */
bool address_takes_probe(const struct target *target, uint64_t address);
/* The nearest symbol at or before the address, in its section, whose name is unique; or NULL. */
const struct symbol *module_anchor(struct image *image, uint64_t address);
