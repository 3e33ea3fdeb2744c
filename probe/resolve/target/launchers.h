/* Commands such as `env` and `timeout`, whose job is to run another that their arguments name. */
#pragma once

#include "base/base.h"

/*
 * The words of the command that this one is going to run, for the caller to free; NULL if it is no
 * launcher. What it sets for the loader, such as LD_PRELOAD, goes into the environment.
 */
char **launched_command(char *const *command, char ***environment);
