/* Deciding which events a --where filter is for: those that have every field that it names. */
#pragma once

#include "common/base.h"

struct filter_plan;

struct filter_plan *filter_plan_new(const char *text);
void filter_plan_free(struct filter_plan *plan);
const char *filter_plan_text(const struct filter_plan *plan);
/* The same for a site with these struct fields, with numbers in place of their enumerators. */
char *filter_plan_text_for(const struct filter_plan *plan, const GArray *fields);
bool filter_plan_names(const struct filter_plan *plan, const char *field);
/* Whether the filter can go on an event with these fields. */
bool filter_plan_fits(struct filter_plan *plan, const GPtrArray *fields);
/* An error if it fitted no event. */
bool filter_plan_check(const struct filter_plan *plan, GError **error);
