#include "moves.h"

#include "binary/arch.h"
#include "binary/code.h"
#include "binary/kernel_tables.h"
#include "resolve/code_frames.h"
#include "resolve/refusals.h"

enum { MOST_INSTRUCTIONS_MOVED = 8, LONGEST_DETOUR = 16 };

static void add_needs(const struct expr *expr, void *data)
{
    struct needs *needs = data;
    needs->registers |= expr_registers(expr);
    needs->memory |= expr_contains(expr, EXPR_LOAD) || expr_contains(expr, EXPR_MATCH);
}

struct needs site_needs(const struct site *site)
{
    struct needs needs = {0};
    site_each_expr(site, add_needs, &needs);
    FOR_EACH (struct capture, capture, site->captures) {
        needs.registers |= capture->verbatim ? UINT64_MAX : 0;
        needs.memory |= capture->verbatim || capture->shape;
    }
    return needs;
}

bool instruction_keeps(const struct instruction *instruction, struct needs needs)
{
    bool has_vectors = needs.registers != UINT64_MAX && needs.registers & VECTOR_REGISTERS_BIT;

    return instruction->flow == FLOW_NEXT && !(instruction->writes & needs.registers) &&
           (!has_vectors || instruction->is_simple) && !(instruction->stores && needs.memory);
}

static bool survives_calls(struct image *image, struct needs needs)
{
    return !needs.memory && !(needs.registers & ~binary_arch(image->binary)->preserved_registers);
}

static bool can_cross(struct image *image, const struct instruction *instruction,
                      struct needs needs)
{
    /* ftrace's call at the start of a function preserves every register. */
    if (instruction->flow == FLOW_CALL && binary_kind(image->binary) == BINARY_KERNEL &&
        instruction->target)
        return instruction->target == symbol_address(image->binary, "__fentry__");
    /* An instruction that the kernel patches may be a jump or a call by the time that it runs. */
    return instruction_keeps(instruction, needs) &&
           (binary_kind(image->binary) == BINARY_PROGRAM ||
            !instruction_refusal(image, instruction->address));
}

static bool is_join_point(struct image *image, const struct code *code,
                          const struct instruction *instruction)
{
    return instruction->is_target || code->has_indirect_jump ||
           (binary_kind(image->binary) != BINARY_PROGRAM &&
            kernel_jumps_to(image->binary, instruction->address));
}

/* The next two functions return an address that is reached exactly when `start` is, or 0. */
static uint64_t earlier_address(struct image *image, const struct code *code,
                                const struct instruction *start, struct needs needs)
{
    const struct instruction *at = start;
    for (int i = 0; i < MOST_INSTRUCTIONS_MOVED && !is_join_point(image, code, at); i++) {
        at = code_before(code, at->address - 1);
        if (!at || !can_cross(image, at, needs))
            break;
        if (!instruction_refusal(image, at->address))
            return at->address;
    }
    return 0;
}

static uint64_t later_address(struct image *image, const struct code *code,
                              const struct instruction *start, struct needs needs)
{
    /* A static call, such as might_sleep()'s, returns, so the probe can move past it. */
    bool passes_call = start->flow == FLOW_CALL && binary_kind(image->binary) != BINARY_PROGRAM &&
                       survives_calls(image, needs);
    const struct instruction *at = start;

    for (int i = 0; i < MOST_INSTRUCTIONS_MOVED; i++) {
        if (!(at == start && passes_call) && !can_cross(image, at, needs))
            break;
        at = code_next(code, at);
        if (!at || is_join_point(image, code, at))
            break;
        if (!instruction_refusal(image, at->address))
            return at->address;
    }
    return 0;
}

static bool move_nearby(struct image *image, const struct site *site, struct probe_addresses *found)
{
    g_autoptr(Code) code = code_around(image->binary, site->address, NULL);
    const struct instruction *start =
        code && code->is_complete ? code_at(code, site->address) : NULL;
    if (!start)
        return false;
    struct needs needs = site_needs(site);
    uint64_t address =
        earlier_address(image, code, start, needs) ?: later_address(image, code, start, needs);
    *found = (struct probe_addresses){.each = {address}, .count = 1};
    return address;
}

static unsigned count_predecessors(struct image *image, const struct code *code,
                                   const struct instruction *instruction)
{
    const struct instruction *before = code_before(code, instruction->address - 1);
    unsigned predecessors = kernel_jumps_to(image->binary, instruction->address);

    /* A jump label can take either branch, whether the file holds it as a jump or as a nop. */
    if (before && code_next(code, before))
        predecessors += instruction_may_go_on(before) ||
                        kernel_jump_label_target(image->binary, before->address);
    FOR_EACH (struct instruction, jump, code->instructions)
        predecessors += jump->target == instruction->address &&
                        !kernel_jump_label_target(image->binary, jump->address);
    return predecessors;
}

/* Returns whether the code from `at` runs straight to `end`, is entered from nowhere else, and
 * leaves the site's values unchanged. */
static bool is_plain_detour(struct image *image, const struct code *code,
                            const struct instruction *at, const struct instruction *end,
                            struct needs needs)
{
    for (int i = 0; at && at != end && i < LONGEST_DETOUR; i++) {
        bool is_jump = at->flow == FLOW_JUMP && !instruction_refusal(image, at->address);
        if (count_predecessors(image, code, at) != 1 ||
            !(is_jump ||
              (at->flow == FLOW_CALL ? survives_calls(image, needs) : can_cross(image, at, needs))))
            return false;
        at = is_jump ? code_at(code, at->target) : code_next(code, at);
    }
    return at == end;
}

/* A probe on a jump label moves to both of its branches, or to the instruction where they
 * rejoin. */
static bool move_past_jump_label(struct image *image, const struct site *site,
                                 struct probe_addresses *found)
{
    uint64_t target = kernel_jump_label_target(image->binary, site->address);
    g_autoptr(Code) code = target ? code_around(image->binary, site->address, NULL) : NULL;
    const struct instruction *label =
        code && code->is_complete && !code->has_indirect_jump ? code_at(code, site->address) : NULL;
    const struct instruction *next = label ? code_next(code, label) : NULL;
    const struct instruction *away = next ? code_at(code, target) : NULL;
    if (!away || instruction_refusal(image, next->address))
        return false;

    unsigned predecessors = count_predecessors(image, code, next);
    bool stay_apart = predecessors == 1 && count_predecessors(image, code, away) == 1 &&
                      !instruction_refusal(image, target);
    *found = (struct probe_addresses){.each = {next->address, target}, .count = stay_apart ? 2 : 1};
    return stay_apart ||
           (predecessors == 2 && is_plain_detour(image, code, away, next, site_needs(site)));
}

bool site_find_addresses(const struct site *site, struct probe_addresses *found, GError **error)
{
    struct image *image = site->target->image;
    if (!function_takes_probes(site->target, site->address, error) ||
        !address_is_boundary(site->target, site->address, error))
        return false;
    const char *refusal = instruction_refusal(image, site->address);
    if (!refusal) {
        *found = (struct probe_addresses){.each = {site->address}, .count = 1};
        return true;
    }
    /* Other kernels accept a probe on such a nop, so even a probe on an exact address may move. */
    bool may_move = !site->is_pinned || (!site->is_return && !site->marker.name &&
                                         nop_endangers_red_zone(image, site->address));
    if (may_move && (move_nearby(image, site, found) || move_past_jump_label(image, site, found)))
        return true;
    g_autofree char *label = address_label(image, site->address);
    return FAIL(error, ERROR_REFUSED, "%s is %s, which the kernel cannot probe, skip it.", label,
                refusal);
}

bool site_takes_probe(const struct site *site, GError **error)
{
    struct probe_addresses unused;
    return site_find_addresses(site, &unused, error);
}
