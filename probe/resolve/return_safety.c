#include "return_safety.h"

#include "binary/go_code.h"
#include "binary/symbols.h"
#include "dwarf/frames.h"

const char *return_probe_danger(struct image *image, uint64_t entry, const char *name)
{
    static const char *const return_twice[] = {"setjmp",     "sigsetjmp",     "vfork",
                                               "libc_vfork", "getcontext",    "swapcontext",
                                               "setcontext", "start_context", NULL};
    static const char *const read_return_address[] = {"dlopen",
                                                      "dlmopen",
                                                      "dlsym",
                                                      "dlvsym",
                                                      "mcount",
                                                      "fentry__",
                                                      "Unwind_RaiseException",
                                                      "Unwind_Resume",
                                                      "Unwind_ForcedUnwind",
                                                      "Unwind_Backtrace",
                                                      "Unwind_Resume_or_Rethrow",
                                                      "cxa_throw",
                                                      "cxa_rethrow",
                                                      "uw_init_context_1",
                                                      NULL};
    const struct symbol *symbol = symbol_at(image->binary, entry);
    bool is_program = binary_kind(image->binary) == BINARY_PROGRAM;

    if ((symbol ? symbol->address != entry || strstr(symbol->name, ".cold")
                : !frame_is_entry(image->info, entry)) ||
        (is_program && (entry == binary_entry_point(image->binary) || strcmp(name, "_start") == 0 ||
                        frame_denies_call(image->info, entry))))
        return "is not entered by a call, so a return probe would overwrite the program's data";
    name += strspn(name, "_");
    name += g_str_has_prefix(name, "GI_") ? 2 + strspn(name + 2, "_") : 0;
    if (is_program && g_strv_contains(return_twice, name))
        return "returns twice or on another stack, which a return probe cannot survive";
    if (is_program && g_strv_contains(read_return_address, name))
        return "reads its own return address, which a return probe replaces";
    return NULL;
}

const char *unwinding_danger(const struct site *site)
{
    struct binary *binary = site->target->image->binary;
    enum language language = instance_language(site->place.instance);
    const struct symbol *symbol = symbol_at(binary, site->address);

    if (language == LANGUAGE_C || !target_is_program(site->target))
        return NULL;
    if (language == LANGUAGE_GO || binary_has_go_code(binary))
        return "this is Go code, and a return probe crashes the program when Go moves the stack.";
    if (language == LANGUAGE_CPP || language == LANGUAGE_RUST ||
        binary_section_named(binary, ".gcc_except_table") ||
        (symbol && g_str_has_prefix(symbol->name, "_Z")))
        return "a C++ exception or Rust panic that passes through a return probe aborts the "
               "program.";
    return NULL;
}

void warn_of_unwinding(const struct site *site, struct diagnostics *diagnostics)
{
    const char *danger = unwinding_danger(site);
    if (danger)
        diagnostics_add_once(
            diagnostics,
            (struct diagnostic){.severity = SEVERITY_WARNING,
                                .code = WARNING_SIDE_EFFECT,
                                .message = danger,
                                .hint = "'cprobe trace' and 'cprobe calls' show returns safely."});
}
