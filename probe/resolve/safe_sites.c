#include "safe_sites.h"

#include "dwarf/arch.h"
#include "dwarf/code.h"
#include "dwarf/frames.h"
#include "dwarf/kernel_tables.h"
#include "dwarf/symbols.h"

enum { MOST_INSTRUCTIONS_MOVED = 8, LONGEST_DETOUR = 16 };

struct needs {
    uint64_t registers;
    bool memory;
};

const char *instruction_refusal(struct image *image, uint64_t address)
{
    const char *reservation =
        image_kind(image) == IMAGE_PROGRAM ? NULL : kernel_reservation_at(image, address);
    return reservation ?: image_arch(image)->refusal(image, address);
}

static struct needs needs_of(const struct site *site)
{
    struct needs needs = {0};
    FOR_EACH (struct field, field, site->fields) {
        needs.registers |= field->raw ? UINT64_MAX : expr_registers(field->expr);
        needs.memory |= field->raw || expr_contains(field->expr, EXPR_LOAD);
    }
    return needs;
}

static bool survives_calls(struct image *image, struct needs needs)
{
    return !needs.memory && !(needs.registers & ~image_arch(image)->preserved_registers);
}

static bool can_cross(struct image *image, const struct instruction *instruction,
                      struct needs needs)
{
    /* ftrace's call at the start of a function keeps every register. */
    if (instruction->flow == FLOW_CALL && image_kind(image) == IMAGE_KERNEL && instruction->target)
        return instruction->target == symbol_address(image, "__fentry__");
    /* What the kernel patches may be a jump or a call by the time that it runs. */
    return instruction->flow == FLOW_NEXT && !(instruction->writes & needs.registers) &&
           !(instruction->stores && needs.memory) &&
           (image_kind(image) == IMAGE_PROGRAM ||
            !instruction_refusal(image, instruction->address));
}

static bool is_joined_at(struct image *image, const struct code *code,
                         const struct instruction *instruction)
{
    return instruction->is_target || code->has_indirect_jump ||
           (image_kind(image) != IMAGE_PROGRAM && kernel_jumps_to(image, instruction->address));
}

static uint64_t equivalent_address(struct image *image, const struct site *site)
{
    const struct code *code = code_around(image, site->address, NULL);
    const struct instruction *start =
        code && code->is_complete ? code_at(code, site->address) : NULL;
    struct needs needs = needs_of(site);
    const struct instruction *at = start;

    for (int i = 0; at && i < MOST_INSTRUCTIONS_MOVED && !is_joined_at(image, code, at); i++) {
        at = code_before(code, at->address - 1);
        if (!at || !can_cross(image, at, needs))
            break;
        if (!instruction_refusal(image, at->address))
            return at->address;
    }
    at = start;
    /* A static call, such as might_sleep()'s, returns. */
    bool passes_call = at && at->flow == FLOW_CALL && image_kind(image) != IMAGE_PROGRAM &&
                       survives_calls(image, needs);
    for (int i = 0;
         at && i < MOST_INSTRUCTIONS_MOVED && ((!i && passes_call) || can_cross(image, at, needs));
         i++) {
        at = code_next(code, at);
        if (!at || is_joined_at(image, code, at))
            break;
        if (!instruction_refusal(image, at->address))
            return at->address;
    }
    return 0;
}

static unsigned ways_into(struct image *image, const struct code *code,
                          const struct instruction *instruction)
{
    const struct instruction *before = code_before(code, instruction->address - 1);
    unsigned ways = kernel_jumps_to(image, instruction->address);

    /* A jump label goes either way, whether the file holds it as a jump or not. */
    if (before && code_next(code, before))
        ways += before->flow < FLOW_JUMP || kernel_jump_label_target(image, before->address);
    FOR_EACH (struct instruction, jump, code->instructions)
        ways +=
            jump->target == instruction->address && !kernel_jump_label_target(image, jump->address);
    return ways;
}

/* Whether the code from `at` runs straight to `end`, alone, and leaves the site's values as they
 * are. */
static bool is_plain_detour(struct image *image, const struct code *code,
                            const struct instruction *at, const struct instruction *end,
                            struct needs needs)
{
    for (int i = 0; at && at != end && i < LONGEST_DETOUR; i++) {
        bool is_jump = at->flow == FLOW_JUMP && !instruction_refusal(image, at->address);
        if (ways_into(image, code, at) != 1 ||
            !(is_jump ||
              (at->flow == FLOW_CALL ? survives_calls(image, needs) : can_cross(image, at, needs))))
            return false;
        at = is_jump ? code_at(code, at->target) : code_next(code, at);
    }
    return at == end;
}

/* Each pass over a jump label takes one of two ways. Both get a probe, or the place where they
 * meet. */
static bool move_past_jump_label(struct image *image, struct site *site, uint64_t *twin)
{
    uint64_t target = kernel_jump_label_target(image, site->address);
    const struct code *code = target ? code_around(image, site->address, NULL) : NULL;
    const struct instruction *label =
        code && code->is_complete && !code->has_indirect_jump ? code_at(code, site->address) : NULL;
    const struct instruction *next = label ? code_next(code, label) : NULL;
    const struct instruction *away = next ? code_at(code, target) : NULL;
    if (!away || instruction_refusal(image, next->address))
        return false;

    unsigned ways = ways_into(image, code, next);
    if (ways == 1 && ways_into(image, code, away) == 1 && !instruction_refusal(image, target))
        *twin = target;
    else if (ways != 2 || !is_plain_detour(image, code, away, next, needs_of(site)))
        return false;
    site->address = next->address;
    return true;
}

const struct symbol *module_anchor(struct image *image, uint64_t address)
{
    const struct section *section = image_section_at(image, address);
    for (uint64_t at = address; at >= section->address && at <= address; at--) {
        const struct symbol *symbol = symbol_at(image, at);
        unsigned count = 0;
        if (!symbol)
            continue;
        symbol_named(image, symbol->name, &count);
        if (count == 1 && tracefs_can_name(symbol->name))
            return symbol;
        at = symbol->address;
    }
    return NULL;
}

static char *ban_on(const struct target *target, uint64_t address)
{
    struct image *image = target->image;
    const struct symbol *symbol = symbol_at(image, address);
    if (!symbol)
        return g_strdup_printf("%#" PRIx64 " is in code that the linker replaced, skip it.",
                               address);
    enum kernel_ban ban = kernel_ban_at(image, address);
    if (target->is_loaded && g_str_has_prefix(image_section_at(image, address)->name, ".init"))
        ban = BAN_INIT;

    switch (ban) {
    case BAN_INIT:
        return g_strdup_printf(
            "%s is out of .text, skip it. It is __init or __exit code, which is gone.",
            symbol->name);
    case BAN_BLACKLIST:
        return g_strdup_printf("%s is blacklisted function, skip it.", symbol->name);
    case BAN_NOTRACE:
        return g_strdup_printf("%s is a notrace function, skip it.", symbol->name);
    default:
        break;
    }
    if (target->module && !module_anchor(image, address))
        return g_strdup_printf("%s has no name of its own in the module, skip it.", symbol->name);
    return NULL;
}

char *site_make_safe(const struct target *target, struct site *site, bool may_move, uint64_t *twin)
{
    struct image *image = target->image;
    char *ban = target->probe_kind == PROBE_KERNEL ? ban_on(target, site->address) : NULL;
    const char *refusal = ban ? NULL : instruction_refusal(image, site->address);
    if (!refusal)
        return ban;
    uint64_t address = may_move ? equivalent_address(image, site) : 0;
    if (address) {
        site->address = address;
        return NULL;
    }
    if (may_move && move_past_jump_label(image, site, twin))
        return NULL;
    g_autofree char *label = site_label(image, site->address);
    return g_strdup_printf("%s is %s, which the kernel cannot probe, skip it.", label, refusal);
}

char *site_refusal(const struct target *target, struct site site)
{
    uint64_t twin = 0;
    return site_make_safe(target, &site, true, &twin);
}

bool address_takes_probe(const struct target *target, uint64_t address)
{
    g_autofree char *ban = target->probe_kind == PROBE_KERNEL ? ban_on(target, address) : NULL;
    return !ban && !instruction_refusal(target->image, address);
}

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
    const struct symbol *symbol = symbol_at(image, entry);
    bool is_program = image_kind(image) == IMAGE_PROGRAM;

    if ((symbol ? symbol->address != entry || strstr(symbol->name, ".cold")
                : !frame_is_entry(image, entry)) ||
        (is_program && (entry == image_entry_point(image) || strcmp(name, "_start") == 0 ||
                        frame_denies_call(image, entry))))
        return "is not entered by a call, so a return probe would overwrite the program's data";
    name += strspn(name, "_");
    name += g_str_has_prefix(name, "GI_") ? 2 + strspn(name + 2, "_") : 0;
    if (is_program && g_strv_contains(return_twice, name))
        return "returns twice or on another stack, which a return probe cannot survive";
    if (is_program && g_strv_contains(read_return_address, name))
        return "reads its own return address, which a return probe replaces";
    return NULL;
}
