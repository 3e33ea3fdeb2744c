/* Name filters, and --where conditions. */
#include "spec/filter.h"

#include "../spec_properties.h"
#include "fuzz.h"
#include "spec/condition.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = as_text(data, size);
    g_autoptr(Filter) filter = filter_parse(text, NULL);
    if (filter)
        filter_matches_event(filter, "probe", "vfs_read");
    condition_free(condition_parse(text));
    check_syntax_properties(text);
    return 0;
}
