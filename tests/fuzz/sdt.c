/* SDT operands, for each architecture. */
#include "dwarf/sdt.h"
#include "../../dwarf/image_private.h"
#include "dwarf/arch.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = as_text(data, size);
    g_autoptr(Image) image = image_from_symbol_list("", "1000 D counter\n2000 T f\n", "");
    static const unsigned machines[] = {EM_X86_64, EM_AARCH64};
    for (size_t i = 0; i < G_N_ELEMENTS(machines); i++) {
        image->arch = arch_for_machine(machines[i]);
        g_array_unref(sdt_operands(image, text));
    }
    return 0;
}
