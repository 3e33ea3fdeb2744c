/*
 * Which of a function's bytes are instructions that can run. Assembly may keep data among them, and
 * a probe on a byte of that would change what the program reads.
 */
#pragma once

#include "binary/code.h"

/*
 * A flag for each of the code's instructions, set if control may get there from `start`. The caller
 * frees them. NULL if the instructions cannot be told from the data.
 */
bool *code_reachable_from(struct binary *binary, const struct code *code, uint64_t start);
