/* Moves uprobes to instructions that are cheap to probe. The kernel emulates a few instructions
 * under a uprobe and single-steps all others, at several times the cost. A recording therefore
 * moves a uprobe forward to an emulated instruction, if that is reached exactly as often, in the
 * same order among all probes, and with the same values. */
#pragma once

#include "resolve/site.h"

typedef struct cheap_addresses CheapAddresses;

struct cheap_addresses *cheap_addresses_new(void);
void cheap_addresses_free(struct cheap_addresses *addresses);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CheapAddresses, cheap_addresses_free)

enum stack_use { WITHOUT_STACK, WITH_STACK };

/* Every site of the recording must be added before any is moved. */
void cheap_addresses_add(struct cheap_addresses *addresses, const struct site *site,
                         enum stack_use stack);
/* Updates the site's address, and the address of the entry probe that it is linked to. */
void cheap_addresses_move(struct cheap_addresses *addresses, struct site *site);
