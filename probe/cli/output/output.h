/*
 * Writes results to stdout or a file, and messages to stderr. Text from users, programs and the
 * kernel is escaped, so that it cannot control a terminal.
 */
#pragma once

#include "base/diagnostics.h"
#include "base/interrupts.h"
#include "base/json.h"

#include <stdio.h>

enum { EXIT_USAGE = 2 };
enum verbosity { QUIET, NORMAL, VERBOSE };
enum colour { COLOUR_NONE, COLOUR_DIM, COLOUR_NAME, COLOUR_NUMBER, COLOUR_GOOD, COLOUR_BAD };

void output_set_verbosity(enum verbosity verbosity);
bool output_is_verbose(void);
/* `path` NULL or "-" means stdout. */
bool output_open(const char *path, GError **error);
/* Empties the file. Printing does so too; until then, a failure leaves its old contents alone. */
void output_begin(void);
/* Removes the file if output_open() has created it. */
void output_remove_if_new(void);
/* Sends the results through a pager, if they go to a terminal. */
void output_page(void);
int output_descriptor(void);
bool output_is_terminal(void);
bool output_has_failed(void);
/* False once a write has failed. */
bool output_flush(void);
/* Finishes the results, and turns a failure to write them into the exit status. */
int output_close(int status);

/* Appends text, escaping control characters and invalid UTF-8. Tabs are kept. */
void append_safe(GString *line, const char *text);
/* The same in double quotes, for a string that was traced. */
void append_quoted(GString *line, const char *text, size_t length);
void append_coloured(GString *line, enum colour colour, const char *text);
/* Writes text that was built with the functions above, and empties it. */
void print_built(GString *text);
/* Prints one line of JSON, and frees the object. */
void print_json(json_object *object);
/* Prints one line of results. */
G_GNUC_PRINTF(1, 2) void print_line(const char *format, ...);

/* These print one line on stderr: unless -q was given, only with -v, and only on a terminal. */
G_GNUC_PRINTF(1, 2) void say(const char *format, ...);
G_GNUC_PRINTF(1, 2) void say_verbosely(const char *format, ...);
G_GNUC_PRINTF(1, 2) void hint(const char *format, ...);
/* Returns the first few of these strings, or with -v all of them, for the caller to free. */
char *list_of_names(const GPtrArray *names);
/* Prints the first few diagnostics, or all of them with -v, and empties the list. */
void say_diagnostics(struct diagnostics *diagnostics);
/* Prints the error, and returns the exit status for it. */
int report(const GError *error);
void show_download_progress(const char *what, long done, long total);
/* Shows progress on a terminal, once start-up has taken a second. */
void show_step(struct step step);
