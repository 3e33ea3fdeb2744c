#pragma once

#include "../binary_private.h"

/* A module's layout fills in its pointers, but not the distances in its jumps and tables. */
void module_relocate(struct binary *binary);
