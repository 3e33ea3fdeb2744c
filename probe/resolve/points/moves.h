/* Moving a site off an instruction that takes no probe. */
#pragma once

#include "binary/code.h"
#include "resolve/site.h"

/* What must not change on the way. */
struct needs {
    uint64_t registers; /* REGISTER_BITs */
    bool memory;
};

struct needs site_needs(const struct site *site);
/* Whether it goes on to the next instruction, and leaves all that as it is. */
bool instruction_keeps(const struct instruction *instruction, struct needs needs);

/* Together they are reached exactly when the site is, and its captures read the same at each. */
struct probe_addresses {
    uint64_t each[2];
    unsigned count; /* 2 for the two ways out of a jump label */
};

/* The site's own address if it will do. ERROR_REFUSED says why the site must be skipped. */
bool site_find_addresses(const struct site *site, struct probe_addresses *found, GError **error);
/* The same, for one who asks only whether. */
bool site_takes_probe(const struct site *site, GError **error);
