/* What a kernel's or module's own tables say about where a kprobe may go. */
#pragma once

#include "binary/binary.h"

enum kernel_ban { BAN_NONE, BAN_INIT, BAN_BLACKLIST, BAN_NOTRACE };

/* Returns why the kernel forbids probes in the whole function that contains the address. */
enum kernel_ban kernel_ban_at(struct binary *binary, uint64_t address);
/*
 * Describes what the kernel patches or fixes up at this instruction, which forbids a probe there.
 * Returns NULL if there is nothing.
 */
const char *kernel_reservation_at(struct binary *binary, uint64_t address);
/*
 * Counts the jump labels and fault fixups that lead to the address. The instructions do not show
 * these jumps.
 */
unsigned kernel_jumps_to(struct binary *binary, uint64_t address);
/* Returns the target of the jump label at the address, or 0 if there is none. */
uint64_t kernel_jump_label_target(struct binary *binary, uint64_t address);
/*
 * Returns a unique symbol that every kernel lists, to serve as a base for addresses. A module has
 * none.
 */
const struct symbol *kernel_text_symbol(struct binary *binary);
/* Returns the /proc/version text of a vmlinux, or NULL. */
const char *kernel_banner(struct binary *binary);
/*
 * These return the kernel's `uname -r` and a module's name, or NULL if the file lacks it. The
 * caller frees the string.
 */
char *kernel_release(struct binary *binary);
char *kernel_module_name(struct binary *binary);
