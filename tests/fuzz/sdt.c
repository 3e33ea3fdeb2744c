/* SDT operands, for each architecture. */
#include "binary/sdt.h"
#include "../../binary/binary_private.h"
#include "binary/arch.h"
#include "fuzz.h"
#include "resolve/image.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = as_text(data, size);
    g_autoptr(Image) image =
        image_from_symbol_list("", "1000 D counter\n2000 T f\n", arch_of_host());
    static const unsigned machines[] = {EM_X86_64, EM_AARCH64};
    for (size_t i = 0; i < G_N_ELEMENTS(machines); i++) {
        image->binary->arch = arch_for_machine(machines[i]);
        g_array_unref(sdt_operands(image->binary, image->trees, text));
    }
    return 0;
}
