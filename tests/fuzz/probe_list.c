/* The kernel's lists of probes and of symbols. */
#include "binary/symbols.h"
#include "fuzz.h"
#include "resolve/image.h"
#include "tracefs/probes.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = as_text(data, size);
    g_autoptr(GPtrArray) sites = listed_probes_new();
    g_autoptr(Image) image = image_from_symbol_list("", text, arch_of_host());
    listed_probes_parse(PROBE_KERNEL, text, sites);
    listed_probes_parse(PROBE_USER, text, sites);
    symbol_at(image->binary, 0x10000);
    return 0;
}
