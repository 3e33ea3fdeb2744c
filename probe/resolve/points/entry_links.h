/* Joining a site with the entry of its call, where some of its values are saved. */
#pragma once

#include "resolve/site.h"

bool capture_needs_entry(const struct capture *capture);
/* False, with ERROR_UNAVAILABLE, if the capture needs the entry and cannot have it. */
bool capture_can_reach_entry(const struct site *site, const struct capture *capture,
                             GError **error);
/* Sets the link of a site whose address is settled, if it needs one and can have one. */
void site_link_entry(struct site *site);
/* Builds the `is_direct_call` of a return's link, which must have an address. */
const struct expr *site_direct_call_test(const struct site *site);
/* Whether it reads memory through a parameter, as a return does at its entry. */
bool capture_follows_parameter(const struct capture *capture);
