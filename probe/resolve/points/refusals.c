#include "resolve/refusals.h"

#include "binary/arch.h"
#include "binary/boundaries.h"
#include "binary/code.h"
#include "binary/kernel_tables.h"
#include "kernel/uprobe_trials.h"
#include "resolve/code_frames.h"

/* Only a leaf function keeps data below its stack pointer, and it has none there yet at its
 * entry. */
static bool may_use_red_zone(struct binary *binary, uint64_t address)
{
    g_autoptr(Code) code = code_around(binary, address, NULL);
    const struct symbol *symbol = symbol_at(binary, address);

    for (unsigned i = 0; code && i < code->instructions->len; i++) {
        if (g_array_index(code->instructions, struct instruction, i).flow == FLOW_CALL)
            return false;
    }
    return !symbol || symbol->address != address || symbol_is_fragment(symbol) ||
           code_loops_to_entry(binary, address);
}

bool nop_endangers_red_zone(struct image *image, uint64_t address)
{
    struct binary *binary = image->binary;
    const struct arch *arch = binary_arch(binary);
    struct bytes code = {0};

    if (binary_kind(binary) != BINARY_PROGRAM || !arch->is_long_nop)
        return false;
    code.data = binary_bytes(binary, address, &code.size);
    return code.data && arch->is_long_nop(code) && may_use_red_zone(binary, address) &&
           kernel_turns_nops_into_calls();
}

bool target_runs_here(const struct target *target, GError **error)
{
    const struct binary *binary = target->image->binary;
    if (binary_arch(binary) == arch_of_host())
        return true;
    return FAIL(
        error, ERROR_FAILED,
        "%s is for %s, so it cannot be probed on this %s machine. -D, -L and -V can read it.",
        binary_path(binary), binary_arch(binary)->name, arch_of_host()->name);
}

bool address_is_boundary(const struct target *target, uint64_t address, GError **error)
{
    struct binary *binary = target->image->binary;
    struct range around;
    enum boundary boundary = target_is_program(target) && binary_has_code(binary)
                                 ? boundary_at(binary, address, &around)
                                 : BOUNDARY_START;
    if (boundary == BOUNDARY_START)
        return true;

    g_autofree char *label = address_label(target->image, address);
    return FAIL(error, ERROR_REFUSED, "%s %s, where a probe %s corrupt the program, skip it.",
                label,
                boundary == BOUNDARY_INSIDE ? "is in the middle of an instruction"
                                            : "is in code that cannot be decoded",
                boundary == BOUNDARY_INSIDE ? "would" : "could");
}

const char *instruction_refusal(struct image *image, uint64_t address)
{
    if (nop_endangers_red_zone(image, address))
        return "a five-byte nop in a function that may keep data below its stack pointer";
    const char *reservation = binary_kind(image->binary) == BINARY_PROGRAM
                                  ? NULL
                                  : kernel_reservation_at(image->binary, address);
    return reservation ?: binary_arch(image->binary)->refusal(image->binary, address);
}

static bool has_own_name(struct binary *binary, const struct symbol *symbol)
{
    unsigned count = 0;
    symbol_named(binary, symbol->name, &count);
    return count == 1 && symbol_name_is_plain(symbol->name);
}

const struct symbol *module_anchor(struct image *image, uint64_t address)
{
    const struct section *section = binary_section_at(image->binary, address);
    for (uint64_t at = address; at >= section->address && at <= address; at--) {
        const struct symbol *symbol = symbol_at(image->binary, at);
        if (!symbol)
            continue;
        if (has_own_name(image->binary, symbol))
            return symbol;
        at = symbol->address;
    }
    return NULL;
}

bool function_takes_probes(const struct target *target, uint64_t address, GError **error)
{
    static const char *const reasons[] = {
        [BAN_INIT] = "is out of .text, skip it. It is __init or __exit code, which is gone.",
        [BAN_BLACKLIST] = "is blacklisted function, skip it.",
        [BAN_NOTRACE] = "is a notrace function, skip it.",
    };
    struct binary *binary = target->image->binary;
    if (target_is_program(target))
        return true;
    const struct symbol *symbol = symbol_at(binary, address);
    if (!symbol)
        return FAIL(error, ERROR_REFUSED,
                    "%#" PRIx64 " is in code that the linker replaced, skip it.", address);

    if (binary_hides_addresses(binary) && !has_own_name(binary, symbol))
        return FAIL(
            error, ERROR_REFUSED,
            "%s is not the only function of its name, and the addresses are hidden, skip it.",
            symbol->name);
    enum kernel_ban ban = kernel_ban_at(binary, address);
    if (target->is_loaded && g_str_has_prefix(binary_section_at(binary, address)->name, ".init"))
        ban = BAN_INIT;
    if (ban != BAN_NONE)
        return FAIL(error, ERROR_REFUSED, "%s %s", symbol->name, reasons[ban]);
    if (target->module && !module_anchor(target->image, address))
        return FAIL(error, ERROR_REFUSED, "%s has no name of its own in the module, skip it.",
                    symbol->name);
    return true;
}

bool address_takes_probe(const struct target *target, uint64_t address)
{
    return function_takes_probes(target, address, NULL) &&
           address_is_boundary(target, address, NULL) &&
           !instruction_refusal(target->image, address);
}
