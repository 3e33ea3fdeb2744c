#include "entry_links.h"

#include "binary/code.h"
#include "dwarf/frames.h"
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

static bool capture_needs_entry(const struct capture *capture)
{
    return capture->is_from_entry || expr_contains(capture->expr, EXPR_SAVED) ||
           (capture->shape && shape_needs_entry(capture->shape));
}

static struct entry_link link_of_return(const struct site *site)
{
    struct image *image = site->target->image;
    return (struct entry_link){
        .address = site->place.address,
        .frame_there = site->place.is_past_prologue
                           ? frame_address_at(image->info, site->place.address)
                           : frame_address_at_entry(image->info),
        .frame_here = expr_register(image->trees, binary_arch(image->binary)->stack_pointer)};
}

/* A loop that begins at the first instruction would save the registers again on each turn. */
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

static struct entry_link link_of(const struct site *site)
{
    struct entry_link link = site->is_return ? link_of_return(site) : link_of_line(site);
    return link.frame_there && link.frame_here ? link : (struct entry_link){0};
}

bool capture_can_reach_entry(const struct site *site, const struct capture *capture, GError **error)
{
    if (!capture_needs_entry(capture) || link_of(site).address)
        return true;
    if (site->is_return)
        return FAIL(error, ERROR_UNAVAILABLE,
                    "cannot be joined to the return, as the function has no unwinding information");
    /* The rest of a struct is worth having. */
    return capture->shape || FAIL(error, ERROR_UNAVAILABLE,
                                  "is optimized out: it was known only at the function's entry");
}

void site_link_entry(struct site *site)
{
    bool is_needed = expr_contains(site->test, EXPR_SAVED);
    FOR_EACH (struct capture, capture, site->captures)
        is_needed |= capture_needs_entry(capture);
    site->link = is_needed ? link_of(site) : (struct entry_link){0};
}

bool capture_follows_parameter(const struct capture *capture)
{
    return capture->is_behind_pointer &&
           (capture->is_from_entry || (capture->shape && capture->shape->is_at_entry));
}
