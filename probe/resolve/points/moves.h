/* Moves a site off an instruction that the kernel cannot probe. */
#pragma once

#include "binary/code.h"
#include "resolve/site.h"

/* The state that a site reads, which the instructions that it moves past must not change. */
struct needs {
    uint64_t registers; /* REGISTER_BITs */
    bool memory;
};

struct needs site_needs(const struct site *site);
/* Returns whether the instruction falls through to the next one and leaves `needs` unchanged. */
bool instruction_keeps(const struct instruction *instruction, struct needs needs);

/* Addresses that replace a site's own. Taken together they are reached exactly when the site is,
 * and its captures have the same values at each. */
struct probe_addresses {
    uint64_t each[2];
    unsigned count; /* 2 for the two branches of a jump label */
};

/* Finds where to probe, which is the site's own address if possible. Fails with ERROR_REFUSED. */
bool site_find_addresses(const struct site *site, struct probe_addresses *found, GError **error);
/* Does the same check, and discards the addresses. */
bool site_takes_probe(const struct site *site, GError **error);
