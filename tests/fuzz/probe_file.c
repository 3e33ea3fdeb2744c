#include "fuzz.h"
#include "spec/spec.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GArray) lines = probe_file_parse((const char *)data, size, NULL);
    for (unsigned i = 0; lines && i < lines->len; i++)
        g_assert_null(strpbrk(g_array_index(lines, struct probe_line, i).text, "\r\n"));
    return 0;
}
