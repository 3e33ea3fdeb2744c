#include "return_safety.h"

#include "binary/go_code.h"
#include "binary/symbols.h"
#include "dwarf/frames.h"
#include "resolve/refusals.h"

/* Returns whether `name` is in the list, ignoring the prefixes of the C library's aliases. */
static bool is_one_of(const struct image *image, const char *name, const char *const *names)
{
    name += strspn(name, "_");
    name += g_str_has_prefix(name, "GI_") ? 2 + strspn(name + 2, "_") : 0;
    return binary_kind(image->binary) == BINARY_PROGRAM && g_strv_contains(names, name);
}

const char *why_no_return(struct image *image, uint64_t entry, const char *name)
{
    static const char *const switch_stacks[] = {"swapcontext", "setcontext", "start_context", NULL};
    const struct symbol *symbol = symbol_at(image->binary, entry);
    bool is_program = binary_kind(image->binary) == BINARY_PROGRAM;

    if ((symbol ? symbol->address != entry || strstr(symbol->name, ".cold")
                : !frame_is_entry(image->info, entry)) ||
        (is_program && (entry == binary_entry_point(image->binary) || strcmp(name, "_start") == 0 ||
                        frame_denies_call(image->info, entry))))
        return "is not entered by a call, so a return probe would overwrite the program's data";
    return is_one_of(image, name, switch_stacks)
               ? "returns on another stack, which a return probe cannot survive"
               : NULL;
}

const char *return_probe_danger(struct image *image, uint64_t entry, const char *name)
{
    static const char *const return_twice[] = {"setjmp",     "sigsetjmp",  "vfork",
                                               "libc_vfork", "getcontext", NULL};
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
    const char *obstacle = why_no_return(image, entry, name);

    if (obstacle)
        return obstacle;
    if (is_one_of(image, name, return_twice))
        return "returns twice, which a return probe cannot survive";
    return is_one_of(image, name, read_return_address)
               ? "reads its own return address, which a return probe replaces"
               : NULL;
}

static const char *risk_of_return_probe(const struct site *site)
{
    struct binary *binary = site->target->image->binary;
    enum language language = instance_language(site->place.instance);
    const struct symbol *symbol = symbol_at(binary, site->address);

    if (language != LANGUAGE_C && (language == LANGUAGE_GO || binary_has_go_code(binary)))
        return "this is Go code, and a return probe crashes the program when Go moves the stack.";
    if (language == LANGUAGE_CPP || language == LANGUAGE_RUST ||
        (symbol && g_str_has_prefix(symbol->name, "_Z")))
        return "a C++ exception or Rust panic that passes through a return probe aborts the "
               "program.";
    return RETURN_PROBE_RISK;
}

void warn_of_return_probe(const struct site *site, struct diagnostics *diagnostics)
{
    if (target_is_program(site->target))
        diagnostics_add_once(diagnostics, (struct diagnostic){.severity = SEVERITY_WARNING,
                                                              .code = WARNING_SIDE_EFFECT,
                                                              .message = risk_of_return_probe(site),
                                                              .hint = RETURN_PROBE_ALTERNATIVE});
}
