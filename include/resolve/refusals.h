/* Finds the places where the kernel refuses a probe, with either engine. */
#pragma once

#include "binary/symbols.h"
#include "resolve/target.h"

/* The warning and the hint for any return probe in a program. */
#define RETURN_PROBE_RISK                                                                          \
    "a return probe can crash a program that switches stacks, cancels a thread or throws through " \
    "it."
#define RETURN_PROBE_ALTERNATIVE                                                                   \
    "'cprobe trace' shows FUNC%return safely, unless it is given --return-probes."

/* Fails if the target is for another architecture, whose code this one's breakpoint would
 * corrupt. */
bool target_runs_here(const struct target *target, GError **error);
/* Returns why this instruction cannot be probed, or NULL if it can. */
const char *instruction_refusal(struct image *image, uint64_t address);
/* Fails with ERROR_REFUSED if no address in the enclosing function can be probed. */
bool function_takes_probes(const struct target *target, uint64_t address, GError **error);
/* Fails with ERROR_REFUSED unless an instruction of a program is known to start at the address. The
 * kernel makes this check itself for its own code. */
bool address_is_boundary(const struct target *target, uint64_t address, GError **error);
/* Returns whether this is a nop that the running kernel would turn into a call, whose return
 * address could overwrite live data in the red zone. */
bool nop_endangers_red_zone(struct image *image, uint64_t address);
/* Returns whether a probe can be placed at this exact address, by the four checks above. */
bool address_takes_probe(const struct target *target, uint64_t address);
/* Returns the nearest uniquely named symbol at or before the address in its section, or NULL. */
const struct symbol *module_anchor(struct image *image, uint64_t address);
