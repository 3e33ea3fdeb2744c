/* Specs and line ranges. */
#include "../spec_properties.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = as_text(data, size);
    unsigned first, last;
    check_spec_properties(text);
    spec_free(line_range_parse(text, &first, &last, NULL));
    return 0;
}
