/* The --where of `calls`, `graph` and `slow`. */
#pragma once

#include "recording_command.h"

enum { CALL_WHERE = FIRST_OWN_OPTION, FIRST_OPTION_AFTER_WHERE };

extern const struct option_entry call_where_options[];

/* It starts as zero. */
typedef struct call_choice {
    GString *text;
    struct condition *condition; /* NULL without --where */
    struct call_chooser *chooser;
} CallChoice;

/* Ignores any other option. */
bool call_choice_take_option(struct call_choice *choice, int id, const char *value, GError **error);
/* Parses the condition, and puts it between the recording and its consumers. */
bool call_choice_begin(struct call_choice *choice, struct recording_command *run, GError **error);
/* Passes on the calls that were held back when the recording ended. */
void call_choice_finish(const struct call_choice *choice, struct recording_command *run);
void call_choice_clear(struct call_choice *choice);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CallChoice, call_choice_clear)
