/* What the recording commands share: their options, and how they begin and end. */
#pragma once

#include "../options/options.h"
#include "../options/stack_options.h"
#include "../views/overhead_view.h"

extern const struct option_entry recording_options[], engine_options[], task_options[];

enum {
    CALL_GRAPH = FIRST_RECORDING_OPTION,
    MAX_STACK,
    DURATION,
    COUNT,
    BUFFER_SIZE,
    MAX_OVERHEAD,
    ENGINE,
    RETURN_PROBES,
    COMM,
    CGROUP,
    CHILDREN
};

extern const struct option_entry stack_options[];

struct recording_command {
    /* The command sets these three. Both functions are given `state`. */
    option_handler *take_option;
    bool (*record)(void *state,
                   GError **error); /* it opens the recording, once the usage is right */
    void *state;

    struct common_options common;
    struct stack_request stack;
    GArray *pids;               /* int */
    uint64_t count;             /* 0 for no limit */
    enum remark_format remarks; /* the command sets it, unless --json says it all */
    struct recording recording;
};

/* Parses the command line, records, and returns the exit status. */
int recording_command_run(struct recording_command *run, const struct command *command, int count,
                          char **words);
/* As requests_plan(), with the names settled. */
GPtrArray *recording_command_plan(struct recording_command *run, GError **error);
/* Joins one more --where to those so far. */
bool where_add(GString *all, const char *more, GError **error);
