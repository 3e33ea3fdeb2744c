/* Results on stdout or in a file, and messages on stderr. Text from outside never acts on a
 * terminal. */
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
/* Sends the results through a pager, if they go to a terminal. */
void output_page(void);
int output_descriptor(void);
bool output_is_terminal(void);
bool output_has_failed(void);
/* False once a write has failed. */
bool output_flush(void);
/* Finishes the results, and turns a failure to write them into the exit status. */
int output_close(int status);

/* Appends text with control characters and bad UTF-8 spelled out; tabs are kept. */
void append_safe(GString *line, const char *text);
/* The same in double quotes, for a string that was traced. */
void append_quoted(GString *line, const char *text, size_t length);
void append_coloured(GString *line, enum colour colour, const char *text);
/* Writes text that was put together with the three above, and empties it. */
void print_built(GString *text);
/* Prints one line of JSON, and frees the object. */
void print_json(json_object *object);
/* One line of results. */
G_GNUC_PRINTF(1, 2) void print_line(const char *format, ...);

/* One line on stderr: unless -q, only with -v, or only on a terminal. */
G_GNUC_PRINTF(1, 2) void say(const char *format, ...);
G_GNUC_PRINTF(1, 2) void say_verbosely(const char *format, ...);
G_GNUC_PRINTF(1, 2) void hint(const char *format, ...);
/* Returns the first few of these strings, or with -v all of them, for the caller to free. */
char *list_of_names(const GPtrArray *names);
/* Says the first few, or all with -v, and empties the list. */
void say_diagnostics(struct diagnostics *diagnostics);
/* Says the error, and returns the exit status for it. */
int report(const GError *error);
void show_download_progress(const char *what, long done, long total);
/* Only on a terminal, and only once the start has taken a second. */
void show_step(struct step step);
