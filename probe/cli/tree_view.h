/* How `calls` and `graph` show a tree. */
#pragma once

#include "record/tree.h"
#include "recording.h"

enum { FIRST_TREE_OPTION = FIRST_OWN_OPTION + 50 };
extern const struct option_entry tree_view_options[];

struct tree_view {
    struct recording *recording;
    struct tree_options options;
    int format;
    bool is_summary, has_begun;
    struct origin latest;
    GString *line;
    GHashTable *named_threads;
};

bool tree_view_take_option(struct tree_view *view, int id, const char *value, GError **error);
/* Makes a tree that prints as it grows, has `grow` fill it, and prints what comes at the end. */
bool tree_view_show(struct tree_view *view,
                    bool (*grow)(void *state, struct tree *tree, GError **error), void *state,
                    GError **error);
