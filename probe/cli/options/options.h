/* Command-line parsing. Each command's option tables drive both the parser and --help. */
#pragma once

#include "../output/output.h"
#include "record/recording.h"

/* An option's id is its letter, if it has one. */
enum {
    OPTION_WORD = 1,
    FIRST_LONG_OPTION = 256,
    OPTION_DEREF = 298,
    OPTION_INSIDE = 299,
    FIRST_RECORDING_OPTION = 300,
    FIRST_VIEW_OPTION = 350,
    FIRST_OWN_OPTION = 400
};

struct option_entry {
    const char *name;
    int id;
    const char *value; /* its name in the help, "[=NAME]" if it is optional; NULL for none */
    const char *help;
};

struct command {
    const char *name; /* NULL for perf probe's command line */
    const char *usage, *summary, *example;
    const struct option_entry *tables[12]; /* each ends with an empty entry */
    int (*run)(const struct command *command, int count, char **words);
};

extern const struct command probe_command, check_command, trace_command, span_command, slow_command,
    watch_command, follow_command, leaks_command, calls_command, graph_command, lines_command,
    why_command, stack_usage_command, report_command;
extern const struct option_entry target_options[], spec_options[], output_options[];

/* A spec, and the target that was named before it. */
struct request {
    struct target_request target;
    char *text;
    char *origin; /* "FILE:LINE: " or "" */
    struct spec *spec;
};

/* The values of the shared options. */
struct common_options {
    struct target_options targets;
    struct target_request target; /* the last one named */
    const char *inside_target; /* the name of the last target that preceded an --inside; or NULL */
    struct plan_options plan;
    GArray *requests; /* struct request */
    const char *output;
    bool json, is_quiet, is_verbose, wants_help;
    char **command; /* what follows "--", or NULL */
};

void common_options_clear(struct common_options *options);

/* It is called for each option after the shared handling, and for each bare word as OPTION_WORD. */
typedef bool option_handler(void *state, int id, const char *value, GError **error);

/*
 * Parses the command line, opens the output, and sets the verbosity. After printing --help, it
 * returns false with no error.
 */
bool options_parse(const struct command *command, int count, char **words,
                   struct common_options *common, option_handler *handler, void *state,
                   GError **error);
bool option_number(const char *option, const char *value, uint64_t least, uint64_t most,
                   uint64_t *number, GError **error);
/* Finds the index of the value among the choices, which end with NULL. */
bool option_choice(const char *option, const char *value, const char *const *choices, int *choice,
                   GError **error);
void print_help(const struct command *command, FILE *to);

void requests_add(struct common_options *options, const char *text);
bool requests_add_file(struct common_options *options, const char *path, GError **error);
/* Parses each request's spec. A target after the last spec applies to specs without a target. */
bool requests_parse(struct common_options *options, GError **error);
/* Returns an array that owns a struct event_set for each request. Prints the diagnostics. */
GPtrArray *requests_plan(const struct common_options *options, struct targets *targets,
                         struct engine *engine, GError **error);
/* Plans one request with the recording's engine, and prints the diagnostics. */
struct event_set *request_plan_recording(const struct request *request, struct plan_options options,
                                         struct recording *recording, GError **error);
/* Plans with the recording's engine, or with the other engine if that can do more. */
GPtrArray *requests_plan_recording(const struct common_options *options,
                                   struct recording *recording, GError **error);
