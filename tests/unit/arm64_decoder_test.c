/* The arm64 decoder, on encodings and mnemonics from GNU as and objdump. */
#include "binary/arch.h"
#include "binary/code.h"

#include <elf.h>

static void test_only_stores_write_memory(void)
{
    static const struct {
        uint32_t word;
        const char *mnemonic;
    } instructions[] = {
        {.word = 0xb9400420, .mnemonic = "ldr"},      {.word = 0xb9800420, .mnemonic = "ldrsw"},
        {.word = 0x39800020, .mnemonic = "ldrsb"},    {.word = 0x78a26820, .mnemonic = "ldrsh"},
        {.word = 0xb89fc020, .mnemonic = "ldursw"},   {.word = 0xb8804420, .mnemonic = "ldrsw"},
        {.word = 0x3dc007e0, .mnemonic = "ldr"},      {.word = 0x58000040, .mnemonic = "ldr"},
        {.word = 0x694007e0, .mnemonic = "ldpsw"},    {.word = 0xa8c17bfd, .mnemonic = "ldp"},
        {.word = 0x99800020, .mnemonic = "ldapursw"}, {.word = 0xf9800000, .mnemonic = "prfm"},
        {.word = 0xb9000420, .mnemonic = "str"},      {.word = 0x38226820, .mnemonic = "strb"},
        {.word = 0x3d8007e0, .mnemonic = "str"},      {.word = 0x3c9f03e0, .mnemonic = "stur"},
        {.word = 0xa9bf7bfd, .mnemonic = "stp"},      {.word = 0x4c007000, .mnemonic = "st1"},
        {.word = 0xd9000020, .mnemonic = "stlur"},    {.word = 0xf8200041, .mnemonic = "ldadd"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(instructions); i++) {
        const char *mnemonic = instructions[i].mnemonic;
        uint32_t word = GUINT32_TO_LE(instructions[i].word);
        struct instruction decoded = {0};

        g_assert_true(arch_for_machine(EM_AARCH64)
                          ->decode((const uint8_t *)&word, sizeof(word), 0, &decoded));
        if (decoded.stores != (g_str_has_prefix(mnemonic, "st") || g_str_equal(mnemonic, "ldadd")))
            g_test_fail_printf("%s is misread", mnemonic);
    }
}

static void test_a_system_call_writes_only_its_result(void)
{
    uint32_t word = GUINT32_TO_LE(0xd4000001);
    struct instruction decoded = {0};

    g_assert_true(
        arch_for_machine(EM_AARCH64)->decode((const uint8_t *)&word, sizeof(word), 0, &decoded));
    g_assert_cmphex(decoded.writes, ==, REGISTER_BIT(0));
}

int main(int count, char **words)
{
    g_test_init(&count, &words, NULL);
    g_test_add_func("/arm64_decoder/only_stores_write_memory", test_only_stores_write_memory);
    g_test_add_func("/arm64_decoder/a_system_call_writes_only_its_result",
                    test_a_system_call_writes_only_its_result);
    return g_test_run();
}
