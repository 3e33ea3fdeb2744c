/* What `watch` and `follow` have in common: their options, and the requests that they make. */
#pragma once

#include "hit_requests.h"
#include "record/objects.h"
#include "resolve/object_probes.h"

enum { OBJECT_WHERE = FIRST_OWN_OPTION, OBJECT_UNTIL, OBJECT_SHOW, FIRST_OPTION_OF_OBJECT_COMMAND };

struct object_command {
    struct recording_command run;
    const char *subject; /* the command's one word */
    const char *until;
    GString *where;
    GPtrArray *shown; /* struct argument, which it owns */
};

/* Ignores the options that it does not know. */
bool object_command_take_option(struct object_command *command, int id, const char *value,
                                GError **error);
/* Takes an option that may be given once. */
bool option_once(const char *option, const char *value, const char **place, GError **error);
/* The result is NULL if the text is empty. The stream owns it. */
bool object_command_parse_condition(const struct object_command *command, const GString *text,
                                    struct condition **condition, GError **error);
/* Opens the recording, and fills in the request. */
bool object_command_open(struct object_command *command, struct object_request *request,
                         GError **error);
struct object_recording object_command_recording(struct object_command *command,
                                                 const GArray *probes);
/* Runs the command with its `run`, and returns the exit status. */
int object_command_run(struct object_command *own, const struct command *command, int count,
                       char **words);
