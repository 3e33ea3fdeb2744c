/* What a kernel's or module's own tables say about where a kprobe may go. */
#pragma once

#include "binary/binary.h"

enum kernel_ban { BAN_NONE, BAN_INIT, BAN_BLACKLIST, BAN_NOTRACE };

/* Why no address of the function that holds this one can be probed. */
enum kernel_ban kernel_ban_at(struct binary *binary, uint64_t address);
/* What the kernel patches or fixes up at this instruction, so that it allows no probe; or NULL. */
const char *kernel_reservation_at(struct binary *binary, uint64_t address);
/* How many jump labels and faults can send control here, which no instruction shows. */
unsigned kernel_jumps_to(struct binary *binary, uint64_t address);
/* Where the jump label at the address leads when it jumps; 0 if there is none. */
uint64_t kernel_jump_label_target(struct binary *binary, uint64_t address);
/* The symbol that every kernel lists, once, to count addresses from; NULL in a module. */
const struct symbol *kernel_text_symbol(struct binary *binary);
/* A vmlinux's text of /proc/version, or NULL. */
const char *kernel_banner(struct binary *binary);
/* Its "uname -r", and a module's name, for the caller to free; NULL if the file does not say. */
char *kernel_release(struct binary *binary);
char *kernel_module_name(struct binary *binary);
