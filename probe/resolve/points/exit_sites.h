/*
 * Returns with no return probe. That replaces the return address, which no program survives that
 * switches stacks, unwinds them or moves them. So a recording probes the function's exits instead.
 */
#pragma once

#include "base/diagnostics.h"
#include "resolve/site.h"

/* Turns the site of a return in a program into one that stands for all its exits. */
void site_use_exits(struct site *site);

struct exit_request {
    const struct site *model; /* such a site, whose captures are known */
    const struct capabilities *capabilities;
    /* This gains the function's name if some of its calls end in a jump that cannot be followed. */
    GPtrArray *unfollowed;
    bool reports_hazards; /* The run is to say if a return in shared code may be wrong or missed. */
};

/* A struct site for each exit, which the array owns. The error is ERROR_REFUSED. */
GArray *exit_sites_new(const struct exit_request *request, GError **error);
/* Says if the function has no such site, or if the sites will slow calls of other functions. */
void remark_on_exits(const struct site *model, const GArray *sites,
                     struct diagnostics *diagnostics);
/* Says what is unknown of the functions that have been gathered there. */
void warn_of_unfollowed_exits(const GPtrArray *unfollowed, const struct target *target,
                              struct diagnostics *diagnostics);
