/* The rules of each language and convention, which convention.c chooses among. */
#pragma once

#include "binary/convention.h"

#define IN_FLOAT_REGISTER "is in a floating-point or vector register, which probes cannot read"
#define RETURNED_IN_FLOAT_REGISTER "is in a floating-point register, which probes cannot read"
#define RETURNED_IN_UNKNOWN_WAY "is returned in a way that the debug information does not tell"
#define RESULT_MAY_BE_DROPPED "may be optimized out, as no caller is seen to use all of it"

enum { MICROSOFT_FIRST_REGISTER = 2 };

/* Whether the address of the result is passed as the first argument. */
enum hidden_address { HIDDEN_ADDRESS_NONE, HIDDEN_ADDRESS_PASSED, HIDDEN_ADDRESS_UNKNOWN };

struct value go_results(const struct result_query *query);
/* Locates a result of any type except a scalar of one word. */
struct location rust_result(const struct result_query *query, const struct type *type);
struct location microsoft_result(const struct result_query *query, const struct type *type);
enum hidden_address microsoft_hidden_address(const struct type *result);
unsigned microsoft_placements(const struct arch *arch, struct arena *trees, const struct type *type,
                              struct argument_cursor cursor,
                              struct placement placements[MOST_PLACEMENTS]);
uint64_t microsoft_registers(unsigned count);
/* Whether Microsoft's convention passes or returns a value of this type by its address. */
bool microsoft_takes_address(const struct type *type);

/* convention_types.c */

/* The location of the stack argument that the placement's `slot` and `is_address` describe. */
struct location location_of_slot(const struct arch *arch, struct arena *trees,
                                 const struct placement *placement);
/* An integer or an address of one word, which every convention returns in the first register. */
bool convention_result_is_word(const struct type *type);

/* result_evidence.c: evidence from the machine code. Sets of registers are REGISTER_BITs. */

/* Whether the compiled function is certain to return the whole result that the source declares. */
bool result_is_intact(const struct result_query *query);
/* The result registers that some caller uses. */
uint64_t result_registers_seen(const struct result_query *query);
/*
 * Whether the optimizer may have removed all or part of a result that belongs in these registers.
 */
bool result_may_be_dropped(const struct result_query *query, uint64_t registers);
/* Whether the function fills and returns memory whose address came in this register. */
bool result_address_is_returned(const struct result_query *query, unsigned number);
/* Whether the function uses this register, and no parameter is known to be in it. */
bool result_address_may_come_in(const struct result_query *query, unsigned number);
struct location result_behind_returned_address(const struct result_query *query);
/* These locate a result that the convention returns in memory. */
struct location result_in_memory(const struct result_query *query);
struct location result_in_microsofts_memory(const struct result_query *query);

/* What the debug information says about the integer parameters at a function's entry. */
struct parameter_registers {
    uint64_t described;
    unsigned undescribed_words; /* how many more registers the parameters may occupy */
};

struct parameter_registers parameter_registers_of(const struct instance *function);

/* pieces.c: builds a location piece by piece, in the order of its bits. */
struct assembled_location {
    GArray *pieces; /* struct piece */
    uint64_t bits;
};

/*
 * Appends a scalar, after any padding. `number` is its register, or -1 for a floating-point
 * register.
 */
void assemble_scalar(struct assembled_location *whole, struct arena *trees, struct value scalar,
                     int number);
void assemble_piece(struct assembled_location *whole, uint64_t first_bit, struct piece piece);
/* Returns the finished location, and frees the array of pieces. */
struct location assembled_finish(struct assembled_location *whole, struct arena *trees);
/* Returns the location of a value of one or two words in consecutive result registers. */
struct location result_in_words(const struct result_query *query, uint64_t size);
