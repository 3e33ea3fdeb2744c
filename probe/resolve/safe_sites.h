/* Keeping probes off what the kernel would refuse, and what they would harm. */
#pragma once

#include "resolve/plan.h"

/* Why this one instruction can take no probe, or NULL. */
const char *instruction_refusal(struct image *image, uint64_t address);
/*
 * Leaves the site alone, or moves it to an address that is reached exactly when its own is and
 * where its fields read the same. If that takes two addresses, `twin` gets the second. Failing all
 * that, returns a sentence on why it must be skipped.
 */
char *site_make_safe(const struct target *target, struct site *site, bool may_move, uint64_t *twin);
/* Why a site must be skipped even if it may move, or NULL. */
char *site_refusal(const struct target *target, struct site site);
/* Whether a probe can sit at this very address. */
bool address_takes_probe(const struct target *target, uint64_t address);
/* The nearest symbol at or before the address, in its section, whose name is unique; or NULL. */
const struct symbol *module_anchor(struct image *image, uint64_t address);
/* Why a return probe on the function that starts here would harm the target, or NULL. */
const char *return_probe_danger(struct image *image, uint64_t entry, const char *name);
