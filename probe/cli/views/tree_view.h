/* How `calls` and `graph` show a tree. */
#pragma once

#include "../commands/recording_command.h"
#include "analyze/call_tree.h"

enum { FIRST_TREE_OPTION = FIRST_OWN_OPTION + 50 };
extern const struct option_entry tree_view_options[];

struct tree_view {
    struct recording_command *run;
    struct tree_options options;
    int format;
    bool is_summary, has_begun;
    struct origin latest;
    GString *line;
    GHashTable *named_threads; /* those whose names have been printed */
};

bool tree_view_take_option(struct tree_view *view, int id, const char *value, GError **error);

/* Records calls into the sink. The recording is open. */
typedef bool call_recorder(void *state, const struct call_sink *sink, GError **error);
/* Prints the calls as they come, and then what comes at the end. */
bool tree_view_show(struct tree_view *view, call_recorder *record, void *state, GError **error);
