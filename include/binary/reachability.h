/*
 * Which of a function's bytes are instructions that can run. Assembly may keep data among them, and
 * a probe on a byte of that would change what the program reads.
 */
#pragma once

#include "binary/code.h"

/*
 * Returns a flag for each instruction, set if control may reach it from `start`. The caller frees
 * the array. Returns NULL if instructions cannot be distinguished from data.
 */
bool *code_reachable_from(struct binary *binary, const struct code *code, uint64_t start);
