/* Links a site to the entry of its call, where a second probe saves some of its values. */
#pragma once

#include "resolve/site.h"

bool capture_needs_entry(const struct capture *capture);
/* Fails with ERROR_UNAVAILABLE if the capture needs an entry probe that cannot be placed. */
bool capture_can_reach_entry(const struct site *site, const struct capture *capture,
                             GError **error);
/* Sets the site's link, if it needs one and can have one. The site's address must be final. */
void site_link_entry(struct site *site);
/* Builds the `is_direct_call` of a return's link, which must have an address. */
const struct expr *site_direct_call_test(const struct site *site);
/* Returns whether the capture reads memory through a parameter, at the function's entry. */
bool capture_follows_parameter(const struct capture *capture);
