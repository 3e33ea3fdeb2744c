/* Name filters: globs joined by ! & | and parentheses. */
#pragma once

#include "base/base.h"

enum { MOST_FILTER_DEPTH = 64 };

typedef struct filter Filter;

struct filter *filter_parse(const char *text, GError **error);
void filter_free(struct filter *filter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Filter, filter_free)

bool filter_matches(const struct filter *filter, const char *name);
/* A glob that has a colon is matched against "GROUP:NAME", and any other against NAME. */
bool filter_matches_event(const struct filter *filter, const char *group, const char *name);
bool glob_matches(const char *glob, const char *name);
