/* Recognizes launchers: commands such as `env` and `timeout`, which run another command. */
#pragma once

#include "base/base.h"

/*
 * Returns the argument vector of the command that a launcher will run, or NULL if `command` is not
 * a launcher. The caller frees it. Loader variables that the launcher sets, such as LD_PRELOAD, are
 * added to `environment`.
 */
char **launched_command(char *const *command, char ***environment);
