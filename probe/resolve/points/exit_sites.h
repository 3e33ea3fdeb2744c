/* Probes a function's returns without a uretprobe. A uretprobe replaces the return address, which
 * crashes a program that switches, unwinds or moves its stacks. A recording therefore probes each
 * of the function's exit instructions instead. */
#pragma once

#include "base/diagnostics.h"
#include "resolve/site.h"

/* Turns a return site in a program into the model from which its exit sites are made. */
void site_use_exits(struct site *site);

struct exit_request {
    const struct site *model; /* from site_use_exits(), with its captures resolved */
    const struct capabilities *capabilities;
    /* The function's name is added here if some calls end in a jump that cannot be followed. */
    GPtrArray *unfollowed;
    /* The run should report if a return in shared code may be wrong or missed. */
    bool reports_hazards;
};

/* Returns an array that owns one struct site for each exit. Fails with ERROR_REFUSED. */
GArray *exit_sites_new(const struct exit_request *request, GError **error);
/* Warns if the function has no exit site. Adds a note if an exit is in a library, where its probe
 * also slows other callers. */
void remark_on_exits(const struct site *model, const GArray *sites,
                     struct diagnostics *diagnostics);
/* Warns that values are unknown at the returns of the functions in `unfollowed`. */
void warn_of_unfollowed_exits(const GPtrArray *unfollowed, const struct target *target,
                              struct diagnostics *diagnostics);
