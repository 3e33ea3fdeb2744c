/* The kernel's lists of probes and of symbols. */
#include "dwarf/symbols.h"
#include "fuzz.h"
#include "tracefs/probes.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = as_text(data, size);
    g_autoptr(GPtrArray) sites = probe_sites_new();
    g_autoptr(Image) image = image_from_symbol_list("", text, "");
    probe_sites_parse(PROBE_KERNEL, text, sites);
    probe_sites_parse(PROBE_USER, text, sites);
    symbol_at(image, 0x10000);
    return 0;
}
