#include "entry_links.h"

#include "binary/code.h"
#include "dwarf/frames.h"
#include "resolve/counterparts.h"
#include "resolve/goroutines.h"
#include "resolve/refusals.h"

static bool shape_needs_entry(const struct shape *shape)
{
    for (unsigned i = 0; i < shape->part_count; i++) {
        if (shape_needs_entry(&shape->parts[i]))
            return true;
    }
    return shape->is_at_entry || expr_contains(shape->expr, EXPR_SAVED) ||
           expr_contains(shape->length, EXPR_SAVED) || expr_contains(shape->when, EXPR_SAVED);
}

bool capture_needs_entry(const struct capture *capture)
{
    return capture->is_from_entry || expr_contains(capture->expr, EXPR_SAVED) ||
           (capture->shape && shape_needs_entry(capture->shape));
}

static const struct expr *return_address_at_entry(struct image *image)
{
    const struct arch *arch = binary_arch(image->binary);
    if (arch->link_register >= 0)
        return expr_register(image->trees, arch->link_register);
    return expr_load(image->trees, expr_register(image->trees, arch->stack_pointer),
                     sizeof(uint64_t));
}

/* Returns the value that identifies a call. A call that was unwound leaves its saved values behind.
 * If the exits are shared with another function, a later call of that function could have the same
 * frame address, so the key then includes the return address. */
static const struct expr *key_of_frame(const struct site *site, const struct expr *frame,
                                       const struct expr *return_address)
{
    enum { PAST_FRAME_OFFSETS = 16 };
    struct arena *trees = site->target->image->trees;

    if (!site->link.tracks_calls)
        return steady_frame(site, frame);
    if (!frame || !return_address)
        return NULL;
    return expr_binary(trees, EXPR_XOR, steady_frame(site, frame),
                       expr_binary(trees, EXPR_SHIFT_LEFT, return_address,
                                   expr_constant(trees, PAST_FRAME_OFFSETS)));
}

static struct entry_link link_of_return(const struct site *site)
{
    struct image *image = site->target->image;
    const struct place *place = &site->place;
    /* At an exit, the stack is in the same state as at the entry. */
    const struct expr *at_entry =
        key_of_frame(site, frame_address_at_entry(image->info), return_address_at_entry(image));
    struct entry_link link = site->link;

    if (target_is_program(site->target) && !address_takes_probe(site->target, place->address))
        return (struct entry_link){0};
    link.address = place->address;
    link.frame_there = place->is_past_prologue
                           ? key_of_frame(site, frame_address_at(image->info, place->address),
                                          frame_return_address_at(image->info, place->address))
                           : at_entry;
    link.frame_here =
        site_has_return_probe(site)
            ? key_of_frame(site,
                           expr_register(image->trees, binary_arch(image->binary)->stack_pointer),
                           NULL)
            : at_entry;
    link.owner = capture_of_goroutine(site).expr;
    return link;
}

/* If a loop begins at the first instruction, each iteration would save the registers again. */
static struct entry_link link_of_line(const struct site *site)
{
    struct image *image = site->target->image;
    uint64_t entry = site->place.instance ? site->place.instance->function->entry : 0;

    if (!entry || !address_takes_probe(site->target, entry) ||
        code_loops_to_entry(image->binary, entry))
        return (struct entry_link){0};
    return (struct entry_link){.address = entry,
                               .frame_there = frame_address_at(image->info, entry),
                               .frame_here = frame_address_at(image->info, site->address)};
}

/*
 * A task is in one system call at a time, and keeps its address through an exec. The number is read
 * at run time if possible, so that all the calls of a glob share their code.
 */
static struct entry_link link_of_system_call(const struct site *site)
{
    struct arena *trees = site->target->image->trees;
    const struct expr *address = site->tracepoint->changes_number
                                     ? expr_constant(trees, site->address)
                                     : expr_offset(trees, expr_context(trees, CONTEXT_SYSTEM_CALL),
                                                   address_of_system_call(0));

    return (struct entry_link){.address = site->address,
                               .frame_there = address,
                               .frame_here = address,
                               .owner = expr_context(trees, CONTEXT_TASK),
                               .tracks_calls = site->tracepoint->changes_number,
                               .is_required = site->tracepoint->changes_number};
}

static struct entry_link link_of(const struct site *site)
{
    if (site->tracepoint)
        return site->is_return ? link_of_system_call(site) : (struct entry_link){0};
    struct entry_link link = site->is_return ? link_of_return(site) : link_of_line(site);
    return link.frame_there && link.frame_here
               ? link
               : (struct entry_link){.tracks_calls = site->link.tracks_calls};
}

bool capture_can_reach_entry(const struct site *site, const struct capture *capture, GError **error)
{
    if (!capture_needs_entry(capture) || link_of(site).address)
        return true;
    if (site->is_return)
        return FAIL(error, ERROR_UNAVAILABLE,
                    "cannot be joined to the return, as the function's entry takes no probe or has "
                    "no unwinding information");
    /* The other members of a struct are still worth showing. */
    return capture->shape || FAIL(error, ERROR_UNAVAILABLE,
                                  "is optimized out: it was known only at the function's entry");
}

void site_link_entry(struct site *site)
{
    bool is_needed = site->link.tracks_calls || expr_contains(site->test, EXPR_SAVED);
    FOR_EACH (struct capture, capture, site->captures)
        is_needed |= capture_needs_entry(capture);
    site->link = is_needed ? link_of(site) : (struct entry_link){0};
    site->link.counts_calls =
        site->is_return && site->link.address &&
        (site->tracepoint || !code_loops_to_entry(site->target->image->binary, site->link.address));
}

/* Looks for the suffixes of imported names. It ignores other symbols, because a static C
 * library would put these in every program. */
static bool has_unwind_handlers(const struct binary *binary)
{
    static const char *const endings[] = {"setjmp", "_Unwind_Resume", "_personality_v0"};
    const struct section *names = binary_section_named(binary, ".dynstr");

    for (size_t i = 0; names && names->bytes && i < G_N_ELEMENTS(endings); i++) {
        if (memmem(names->bytes, names->size, endings[i], strlen(endings[i]) + 1))
            return true;
    }
    return false;
}

/* A direct call of another function may have reached this one by an indirect tail call. Most such
 * calls are harmless chains of tail calls, so they count only in a file that handles unwinding. */
const struct expr *site_direct_call_test(const struct site *site)
{
    struct image *image = site->target->image;
    struct arena *trees = image->trees;
    const struct arch *arch = binary_arch(image->binary);
    const struct expr *target = arch->direct_call_target(
        trees, site->place.is_past_prologue
                   ? frame_return_address_at(image->info, site->place.address)
                   : return_address_at_entry(image));
    const struct expr *is_this_function =
        expr_binary(trees, EXPR_EQUAL, target, expr_address(trees, site->address));
    /* The last bytes of an indirect call can look like a direct call, but to an unmapped target. */
    const struct expr *is_mapped =
        expr_binary(trees, EXPR_OR, expr_load(trees, target, 1), expr_constant(trees, 1));

    return expr_binary(trees, EXPR_EITHER, is_this_function,
                       has_unwind_handlers(image->binary) ? arch->is_plt_stub(trees, target)
                                                          : is_mapped);
}

bool capture_follows_parameter(const struct capture *capture)
{
    return capture->is_behind_pointer && capture_is_read_at_entry(capture);
}
