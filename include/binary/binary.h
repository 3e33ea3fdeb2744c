/*
 * A program, library, kernel or module as machine code. Addresses in this layer are link addresses.
 * Whatever a binary hands out lives as long as the binary, and belongs to one thread.
 */
#pragma once

#include "base/arena.h"
#include "base/ranges.h"
#include "binary/elf_file.h"

struct arch;

enum binary_kind { BINARY_PROGRAM, BINARY_KERNEL, BINARY_MODULE };

/* Callbacks for the facts about a binary that only debug and unwind information have. */
struct binary_guide {
    /* The separate file that has its symbols, or NULL. */
    const struct elf_file *(*debug_file)(void *state);
    /*
     * Returns the ranges (struct range) of the function that contains an address, or NULL. The
     * caller frees the array.
     */
    GArray *(*function_ranges)(void *state, uint64_t address);
    /* Finds a range around the address that is known to begin with an instruction. */
    bool (*unwound_range)(void *state, uint64_t address, struct range *range);
    /* Whether the stack at the address is in the state that it has just after a call. */
    bool (*is_entry)(void *state, uint64_t address);
    void *state;
};

struct binary *binary_open(const char *path, const struct module_layout *layout, GError **error);
/* Creates a kernel that is known only from a symbol list in the format of /proc/kallsyms. */
struct binary *binary_from_symbol_list(const char *name, const char *list, const struct arch *arch);
/* Call this before asking for the binary's symbols or code. */
void binary_set_guide(struct binary *binary, struct binary_guide guide);
/* From here on, locations may be in vector registers, which only some probes can read. */
void binary_allow_vectors(struct binary *binary);
bool binary_allows_vectors(const struct binary *binary);
void binary_free(struct binary *binary);
typedef struct binary Binary;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Binary, binary_free)

struct elf_file *binary_file(struct binary *binary);
const char *binary_path(const struct binary *binary);
enum binary_kind binary_kind(const struct binary *binary);
const struct arch *binary_arch(const struct binary *binary);
/* Returns the build id in hex, or NULL if the file has none. */
const char *binary_build_id(const struct binary *binary);
uint64_t binary_entry_point(const struct binary *binary);
bool binary_is_position_independent(const struct binary *binary);
/* Whether it is certain to be a program, which cannot be loaded as a library. */
bool binary_is_executable(const struct binary *binary);
/*
 * True for a symbol list whose addresses were all 0. Its symbols then have placeholder addresses,
 * which only keep them distinct.
 */
bool binary_hides_addresses(const struct binary *binary);
/* False for a debug file or a symbol list, which describe code that they do not hold. */
bool binary_has_code(const struct binary *binary);

struct section {
    const char *name;
    uint64_t address, size, file_offset;
    const uint8_t *bytes; /* NULL if the file does not hold them */
    bool executable;
};

const struct section *binary_section_at(const struct binary *binary, uint64_t address);
const struct section *binary_section_named(const struct binary *binary, const char *name);
bool binary_is_code(const struct binary *binary, uint64_t address);
/* Returns the bytes from `address` to the end of their section, or NULL. */
const uint8_t *binary_bytes(const struct binary *binary, uint64_t address, size_t *available);
bool binary_file_offset(const struct binary *binary, uint64_t address, uint64_t *file_offset);
bool binary_address_of_offset(const struct binary *binary, uint64_t file_offset, uint64_t *address);

/* Returns the link address that the pointer at `slot` holds after relocation, or 0. */
uint64_t binary_pointer_at(struct binary *binary, uint64_t slot);
/* Returns the GOT slot through which a library reaches its own data at `address`, or 0. */
uint64_t binary_got_slot_for(struct binary *binary, uint64_t address);
/*
 * Returns the GOT slot that the loader fills at load time with the address of an imported symbol,
 * or 0.
 */
uint64_t binary_import_slot(struct binary *binary, const char *name);

/* What the loader puts into a GOT slot: a symbol that it looks up, or else an address of this file.
 */
struct got_entry {
    const char *name;
    uint64_t address;
    bool is_ifunc; /* the address is that of a resolver, and the slot gets its result */
};

struct got_entry binary_got_entry(struct binary *binary, uint64_t slot);
