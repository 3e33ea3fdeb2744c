/* The commands that a first word can name. */
#pragma once

#include "options/options.h"

/* The list ends with NULL. */
extern const struct command *const named_commands[];

/* "Did you mean trace?" if the word is close to a command's, for the caller to free; or NULL. */
char *suggest_command(const char *word);
