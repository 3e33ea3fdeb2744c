/* Name filters, and the field names in a --where filter. */
#include "resolve/filter.h"

#include "../../probe/record/where.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = as_text(data, size);
    g_autoptr(Filter) filter = filter_parse(text, NULL);
    if (filter)
        filter_matches_event(filter, "probe", "vfs_read");
    filter_plan_free(filter_plan_new(text));
    return 0;
}
