/* What the recording commands share: how they begin, where their events go, and how they end. */
#pragma once

#include "../options/recording_options.h"

struct recording_command {
    /* The command sets these four. Both functions are given `state`. */
    enum command_kind kind;
    option_handler *take_option;
    bool (*record)(void *state, GError **error); /* It checks the usage, and opens the recording. */
    void *state;

    struct common_options common;
    struct run_settings settings;
    struct view_parser view;
    struct recording recording;

    struct event_sink *consumers;    /* the view and the saved file, behind --last */
    struct recording_writer *writer; /* NULL without --save */
    bool has_events;
};

/* Parses the command line, records, and returns the exit status. */
int recording_command_run(struct recording_command *run, const struct command *command, int count,
                          char **words);
/* Adds a function as --inside does. Its target is the last one that has been named. */
void recording_command_add_inside(struct recording_command *run, const char *text);
/* Plans the requests and gives their events final names. The stream owns the array. */
GPtrArray *recording_command_plan(struct recording_command *run, GError **error);
/* Returns a sink for the recording that ends after `count` events, or with 0 has no limit. */
struct event_sink *recording_command_sink(struct recording_command *run, uint64_t count);
/* Fails if a binary format would go to a terminal. */
bool check_output_format(enum format format, GError **error);
/* Fails if writing the results would overwrite the saved recording or its journal. */
bool check_output_is_apart(const char *recording, GError **error);
