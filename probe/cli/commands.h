/* The table of commands, such as `trace` and `report`. */
#pragma once

#include "options/options.h"

/* The list ends with NULL. */
extern const struct command *const named_commands[];

/* Returns a hint such as "Did you mean trace?" for the caller to free, or NULL. */
char *suggest_command(const char *word);
