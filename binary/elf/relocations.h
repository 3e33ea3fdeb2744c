/* Relocation of kernel modules. */
#pragma once

#include "../binary_private.h"

/*
 * Applies the PC-relative relocations of a module's jumps and tables. Its layout applies only the
 * absolute ones.
 */
void module_relocate(struct binary *binary);
