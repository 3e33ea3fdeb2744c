/* DWARF expressions, against what C computes. */
#include "../../dwarf/index/word_search.h"
#include "../../dwarf/variables/translate.h"
#include "binary/sdt.h"
#include "resolve/image.h"

#include <dwarf.h>

enum { RDI = 5, MEMORY_AT = 0x1000 };

static struct image *image;
static const uint8_t memory[16] = {0x81, 0x82, 0x83, 0x84, 0x85, 0x86,
                                   0x87, 0x88, 0x89, 0x8a, 0x8b, 0x8c};

static uint64_t evaluate(const struct expr *expr, uint64_t rdi)
{
    uint64_t registers[RDI + 1] = {[RDI] = rdi}, result;
    g_assert_true(expr_evaluate(expr,
                                &(struct machine_state){.registers = registers,
                                                        .known_registers = 1 << RDI,
                                                        .memory = memory,
                                                        .memory_address = MEMORY_AT,
                                                        .memory_size = sizeof(memory)},
                                &result));
    return result;
}

#define LOCATION(...)                                                                              \
    translate(&(struct translation){.info = image->info}, (Dwarf_Op[]){__VA_ARGS__},               \
              sizeof((Dwarf_Op[]){__VA_ARGS__}) / sizeof(Dwarf_Op))

static uint64_t read_bits(struct location location, int64_t from, unsigned width, uint64_t rdi)
{
    const char *why;
    return evaluate(location_read(image->trees, location, from, width, &why), rdi);
}

static void test_arithmetic(void)
{
    struct location triple =
        LOCATION({.atom = DW_OP_breg5}, {.atom = DW_OP_lit3}, {.atom = DW_OP_mul},
                 {.atom = DW_OP_plus_uconst, .number = 2}, {.atom = DW_OP_stack_value});
    struct location quotient =
        LOCATION({.atom = DW_OP_consts, .number = -20}, {.atom = DW_OP_breg5}, {.atom = DW_OP_div},
                 {.atom = DW_OP_abs}, {.atom = DW_OP_stack_value});
    struct location rotated = LOCATION(
        {.atom = DW_OP_lit1}, {.atom = DW_OP_lit2}, {.atom = DW_OP_breg5}, {.atom = DW_OP_rot},
        {.atom = DW_OP_minus}, {.atom = DW_OP_minus}, {.atom = DW_OP_stack_value});
    g_assert_cmpuint(read_bits(triple, 0, 64, 14), ==, 44);
    g_assert_cmpuint(read_bits(quotient, 0, 64, 3), ==, 6);
    g_assert_cmpuint(read_bits(rotated, 0, 64, 10), ==, 10 - (1 - 2));
}

static void test_branches(void)
{
    /* MIN(rdi, 5), as gcc writes it */
    struct location least = LOCATION(
        {.atom = DW_OP_breg5}, {.atom = DW_OP_lit5, .offset = 2}, {.atom = DW_OP_over, .offset = 3},
        {.atom = DW_OP_over, .offset = 4}, {.atom = DW_OP_lt, .offset = 5},
        {.atom = DW_OP_bra, .number = 1, .offset = 6}, {.atom = DW_OP_swap, .offset = 9},
        {.atom = DW_OP_drop, .offset = 10}, {.atom = DW_OP_stack_value, .offset = 11});
    g_assert_cmpint(read_bits(least, 0, 64, -3), ==, -3);
    g_assert_cmpint(read_bits(least, 0, 64, 9), ==, 5);
}

static void test_pieces(void)
{
    struct location split =
        LOCATION({.atom = DW_OP_reg5}, {.atom = DW_OP_piece, .number = 2},
                 {.atom = DW_OP_constu, .number = MEMORY_AT}, {.atom = DW_OP_piece, .number = 2},
                 {.atom = DW_OP_piece, .number = 4});
    struct location packed = LOCATION({.atom = DW_OP_constu, .number = MEMORY_AT});
    unsigned __int128 wide = 0;
    const char *why;

    memcpy(&wide, memory, sizeof(memory));
    g_assert_cmphex(read_bits(split, 0, 32, 0xaabbccdd), ==, 0x8281ccdd);
    g_assert_null(location_read(image->trees, split, 16, 32, &why));
    for (unsigned from = 0; from < 16; from++)
        g_assert_cmphex(read_bits(packed, from, 61, 0), ==,
                        (uint64_t)(wide >> from) & (UINT64_MAX >> 3));
}

static void test_nothing_is_guessed(void)
{
    g_assert_cmpint(LOCATION({.atom = DW_OP_breg5}, {.atom = DW_OP_call2}).pieces->kind, ==,
                    PIECE_MISSING);
    g_assert_cmpint(LOCATION({.atom = DW_OP_reg17}).pieces->kind, ==, PIECE_MISSING);
    g_assert_cmpint(
        LOCATION({.atom = DW_OP_lit1}, {.atom = DW_OP_plus}, {.atom = DW_OP_stack_value})
            .pieces->kind,
        ==, PIECE_MISSING);
    g_assert_cmpint(LOCATION({.atom = DW_OP_lit1}, {.atom = DW_OP_skip, .number = -4}).pieces->kind,
                    ==, PIECE_MISSING);
}

static void test_marker_operands(void)
{
    g_autoptr(GArray) operands = sdt_operands(
        image->binary, image->trees, "-4@%edi 1@%dil -2@$-7 2@2(%rdi) 8@(%rsi,%rdx,4) 8f@%xmm0");
    const struct sdt_operand *all = (const void *)operands->data;
    g_assert_cmpint(evaluate(all[0].value, 0x1fffffffe), ==, -2);
    g_assert_cmpint(evaluate(all[1].value, 0x1234), ==, 0x34);
    g_assert_cmpint(evaluate(all[2].value, 0), ==, -7);
    g_assert_cmphex(evaluate(all[3].value, MEMORY_AT), ==, 0x8483);
    g_assert_true(!all[4].value && !all[5].value);
}

static void test_word_search_at_every_offset(void)
{
    struct word_set set = {.words = {0x11223344, 0xa1b2c3d4}, .count = 2, .size = 4};
    for (size_t at = 0; at + 4 <= 700; at++) {
        g_autofree uint8_t *bytes = g_malloc0(700);
        memcpy(bytes + at, &set.words[1], 3);
        g_assert_false(word_set_occurs_in(&set, bytes_at(bytes, 700)));
        memcpy(bytes + at, &set.words[1], 4);
        g_assert_true(word_set_occurs_in(&set, bytes_at(bytes, 700)));
    }
}

int main(int count, char **words)
{
    image = image_open("build/programs/fib", NULL, NULL);
    g_test_init(&count, &words, NULL);
    g_test_add_func("/expr/arithmetic", test_arithmetic);
    g_test_add_func("/expr/branches", test_branches);
    g_test_add_func("/expr/pieces", test_pieces);
    g_test_add_func("/expr/nothing_is_guessed", test_nothing_is_guessed);
    g_test_add_func("/expr/marker_operands", test_marker_operands);
    g_test_add_func("/expr/word_search", test_word_search_at_every_offset);
    int status = g_test_run();
    image_free(image);
    return status;
}
