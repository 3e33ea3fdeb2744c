/*
 * Calling conventions: where a call puts its parameters and its result. Debug information does not
 * record this.
 */
#pragma once

#include "binary/arch.h"
#include "value/debug_source.h"

struct result_query {
    struct binary *binary;
    struct arena *trees;
    const struct instance *function;
    /* Returns where the entry probe finds the value that was passed in a register, or NULL. */
    const struct expr *(*passed_register)(const struct place *place, unsigned number);
    const struct place *place; /* where the entry probe is */
};

/*
 * Returns the function's result at the moment of its return. If a probe cannot read it there, the
 * location is missing and has a reason. A result on Go's stack is addressed as at the `ret`
 * instruction.
 */
struct value convention_result(const struct result_query *query);
/* Whether a C or C++ function receives a parameter of this type by address. */
bool convention_passes_address(const struct arch *arch, struct arena *trees,
                               const struct prototype *prototype, const struct type *type);
/* How C++ passes a type, given the classes that it holds. */
enum passing passing_of_type(const struct type *type);
bool is_empty_struct(const struct type *type);

/* Microsoft's callers leave these first bytes of the stack arguments empty. */
enum { MICROSOFT_EMPTY_BYTES = 32 };
enum { FLOAT_ARGUMENT_REGISTERS = 8, MOST_PLACEMENTS = 4, MOST_FIRST_CURSORS = 2 };
#define STACK_UNKNOWN UINT32_MAX

/* The registers and stack bytes that a call's earlier arguments occupy. */
struct argument_cursor {
    unsigned integers, floats;
    uint32_t stack; /* always STACK_UNKNOWN on arm64, whose stack arguments are not laid out */
};

/* One way to pass an argument. */
struct placement {
    struct location location; /* at the entry; it has no pieces if it is not known */
    bool has_slot;   /* in the caller's frame; Microsoft's register arguments have one too */
    bool is_address; /* the register or the slot holds the argument's address */
    uint32_t slot;
    struct argument_cursor next;
};

/*
 * Finds where the first parameter may start, since the address of the result may come before it.
 * Returns the number of possibilities.
 */
unsigned convention_first_cursors(const struct arch *arch, struct arena *trees,
                                  const struct prototype *prototype,
                                  struct argument_cursor cursors[MOST_FIRST_CURSORS]);
/* Returns the number of ways in which the next argument may be passed; 0 if its rule is unknown. */
unsigned convention_placements(const struct arch *arch, struct arena *trees,
                               enum convention convention, const struct type *type,
                               struct argument_cursor cursor,
                               struct placement placements[MOST_PLACEMENTS]);
/* The REGISTER_BITs of the first `count` integer arguments. */
uint64_t convention_registers(const struct arch *arch, enum convention convention, unsigned count);

/*
 * Locates a parameter at the entry of a C function with the usual convention. Returns false if the
 * parameter is on the stack, or if its location is not certain.
 */
bool convention_parameter(const struct arch *arch, struct arena *trees,
                          const struct prototype *prototype, unsigned index,
                          struct location *location);
/*
 * Whether parameters 0 to `index` each take one word, so that parameter `index` is in argument word
 * `index`.
 */
bool convention_is_word_for_word(const struct prototype *prototype, unsigned index);
/*
 * Finds the entry location of a stack parameter for which convention_is_word_for_word() holds.
 * Returns false for any other parameter.
 */
bool convention_stack_parameter(const struct arch *arch, struct arena *trees,
                                const struct prototype *prototype, unsigned index,
                                struct location *location);
