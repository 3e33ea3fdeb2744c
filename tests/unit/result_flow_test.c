/* Whether a caller passes an error on, where the name of each says what its source does. */
#include "binary/code.h"
#include "binary/result_flow.h"
#include "binary/symbols.h"
#include "resolve/image.h"

static size_t read_file(void *binary, uint64_t address, uint8_t *bytes, size_t size)
{
    size_t left;
    const uint8_t *start = binary_bytes(binary, address, &left);
    if (!start)
        return 0;
    memcpy(bytes, start, MIN(size, left));
    return MIN(size, left);
}

static bool passes_on(struct binary *binary, const char *caller)
{
    struct code_reader reader = {.arch = binary_arch(binary), .read = read_file, .state = binary};
    g_autoptr(Code) code = code_around(binary, symbol_address(binary, caller), NULL);

    FOR_EACH (struct instruction, at, code->instructions) {
        if (at->flow == FLOW_CALL && at->target == symbol_address(binary, "attempt"))
            return result_may_be_passed_on(&reader, at->address + at->size, -22);
    }
    g_assert_not_reached();
}

static void test_callers(const void *build)
{
    static const char *const passers[] = {"passes_at_once",     "passes_after_cleanup",
                                          "passes_widened",     "passes_through_memory",
                                          "passes_unless_busy", "passes_as_constant"};
    g_autofree char *path = g_build_filename("build/programs/cases/handlers", build, NULL);
    g_autoptr(Image) image = image_open(path, NULL, NULL);

    for (size_t i = 0; i < G_N_ELEMENTS(passers); i++)
        g_assert_true(passes_on(image->binary, passers[i]));
    g_assert_false(passes_on(image->binary, "drops_by_ignoring"));
    g_assert_false(passes_on(image->binary, "drops_for_fallback"));
    g_assert_false(passes_on(image->binary, "drops_unless_fatal"));
}

int main(int count, char **words)
{
    g_test_init(&count, &words, NULL);
    g_test_add_data_func("/result_flow/gcc", "gcc", test_callers);
    g_test_add_data_func("/result_flow/clang", "clang", test_callers);
    return g_test_run();
}
