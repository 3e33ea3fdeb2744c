/* Where the kernel takes no probe, whichever engine asks. */
#pragma once

#include "binary/symbols.h"
#include "resolve/target.h"

/* The warning and the hint for any return probe in a program. */
#define RETURN_PROBE_RISK                                                                          \
    "a return probe can crash a program that switches stacks, cancels a thread or throws through " \
    "it."
#define RETURN_PROBE_ALTERNATIVE                                                                   \
    "'cprobe trace' shows FUNC%return safely, unless it is given --return-probes."

/* False if it is for another architecture, whose code a breakpoint of this one would corrupt. */
bool target_runs_here(const struct target *target, GError **error);
/* Why this one instruction can take none, or NULL. */
const char *instruction_refusal(struct image *image, uint64_t address);
/* False, with ERROR_REFUSED, if no address of the function around this one can. */
bool function_takes_probes(const struct target *target, uint64_t address, GError **error);
/* False, with ERROR_REFUSED, unless an instruction of a program is known to start at the address.
 * The kernel checks that itself for its own code. */
bool address_is_boundary(const struct target *target, uint64_t address, GError **error);
/* Whether it is a nop that the running kernel would turn into a call, over live data. */
bool nop_endangers_red_zone(struct image *image, uint64_t address);
/* All of those: whether a probe can sit at this very address. */
bool address_takes_probe(const struct target *target, uint64_t address);
/* The nearest symbol at or before the address, in its section, whose name is unique; or NULL. */
const struct symbol *module_anchor(struct image *image, uint64_t address);
