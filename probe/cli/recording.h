/* What the recording commands share: their options, and how they begin and end. */
#pragma once

#include "options.h"
#include "stack_options.h"

extern const struct option_entry recording_options[];

enum { CALL_GRAPH = FIRST_RECORDING_OPTION, MAX_STACK, DURATION, COUNT, BUFFER_SIZE };
#define STACK_OPTIONS                                                                              \
    {"stacks", 'g', NULL, "show call stacks"},                                                     \
        {"call-graph", CALL_GRAPH, "fp|dwarf[,BYTES]",                                             \
         "how to unwind user stacks (default: dwarf)"},                                            \
    {                                                                                              \
        "max-stack", MAX_STACK, "N", "show at most N frames"                                       \
    }

struct recording {
    struct common_options common;
    struct workload_options workload;
    struct stack_request stack;
    uint64_t count; /* 0 for no limit */
    struct tracefs *tracefs;
    struct targets *targets;
    GPtrArray *warnings;
    struct recording_result result;
    option_handler *own_handler;
    void *own_state;
};

/*
 * Parses the command line, calls `record`, and returns the exit status. `state` is for the two
 * callbacks.
 */
int recording_run(const struct command *command, int count, char **words,
                  struct recording *recording, option_handler *handler,
                  bool (*record)(void *state, GError **error), void *state);
/* Opens tracefs, once the usage is known to be right. */
bool recording_open(struct recording *recording, GError **error);
/* Says what is to be said once events are flowing. */
void recording_announce(const struct recording *recording);
/* Flushes the output, and says any new warnings. False if the output has failed. */
bool recording_pause(const struct recording *recording);

/* The existing events that match; none is an error that suggests some. */
GPtrArray *existing_events(const struct tracefs *tracefs, const char *glob, GError **error);
/* A plan for each request, with names settled. */
GPtrArray *recording_plans(struct recording *recording, GError **error);
