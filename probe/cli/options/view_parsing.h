/* Parses the view options. A saved recording stores them by name. */
#pragma once

#include "../views/view_options.h"
#include "options.h"

enum view_option {
    VIEW_FORMAT = FIRST_VIEW_OPTION,
    VIEW_SORT,
    VIEW_SUMMARY,
    VIEW_DEPTH,
    VIEW_MIN_TIME,
    VIEW_BY,
    VIEW_HIST,
    VIEW_TOP,
    VIEW_INTERVAL,
    VIEW_OLDER_THAN,
};

extern const struct option_entry table_options[], tree_options[], summary_options[], age_options[];

struct view_parser {
    struct view_options options;
    GPtrArray *words;    /* the name and the value of each option so far */
    struct arena *arena; /* It owns the members above. */
};

struct view_parser view_parser_new(struct arena *arena, enum command_kind command);
/* Ignores options that are not an enum view_option. */
bool view_parser_take(struct view_parser *parser, int id, const char *value, GError **error);
/* Returns the enum view_option of that name, or 0. */
int view_option_named(const char *name);
/* Fails if the options do not go together or with their command's events. */
bool view_options_check(const struct view_options *options, GError **error);
/* Adds one more --where to the condition so far. */
bool where_add(GString *all, const char *more, GError **error);
