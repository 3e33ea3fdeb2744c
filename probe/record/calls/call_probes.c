#include "call_probes.h"

#include "dwarf/frames.h"
#include "resolve/goroutines.h"

static const struct expr *return_address_at(struct image *image, uint64_t address)
{
    const struct arch *arch = binary_arch(image->binary);
    const struct expr *described = frame_return_address_at(image->info, address);
    if (described)
        return described;
    if (arch->link_register >= 0)
        return expr_register(image->trees, arch->link_register);
    return expr_load(image->trees, expr_register(image->trees, arch->stack_pointer),
                     sizeof(uint64_t));
}

void append_caller_captures(GArray *captures, const struct site *entry)
{
    struct image *image = entry->target->image;
    const struct expr *return_address = return_address_at(image, entry->address);
    struct capture fields[CALLER_FIELDS] = {
        [CALLER_RETURN_ADDRESS] = capture_of_address("", return_address),
        [CALLER_CODE] =
            capture_of_address("", expr_load(image->trees, return_address, sizeof(uint64_t)))};

    fields[CALLER_CODE].reads_code = true;
    g_array_append_vals(captures, fields, CALLER_FIELDS);
}

void read_caller_fields(const struct datum *fields, const struct site *site,
                        struct call_entry *entry)
{
    const struct arch *arch = binary_arch(site->target->image->binary);

    entry->return_address = fields[CALLER_RETURN_ADDRESS].number;
    entry->is_handler = fields[CALLER_CODE].number == arch->signal_return_code;
}

static const struct expr *result_register(struct image *image)
{
    return expr_register(image->trees, binary_arch(image->binary)->return_value);
}

static const struct expr *frame_at_start(const struct site *start)
{
    struct debug_info *info = start->target->image->info;
    return frame_address_at(info, start->address) ?: frame_address_at_entry(info);
}

static struct capture whole_result(const struct call_probe *probe)
{
    bool returns = probe->exit && !probe->exit->is_tail_call;
    return returns && probe->function->result.shape ? probe->function->result
                                                    : capture_of_address("", NULL);
}

static void add_probe(struct recorder *recorder, struct call_probe probe, uint64_t address,
                      GArray *captures)
{
    const struct target *target = probe.function->start.target;
    const struct site *start = &probe.function->start;
    struct site site = {.target = target,
                        .address = address,
                        .place = start->place,
                        .function = probe.function->name,
                        .captures = captures};

    if (probe.exit && !probe.is_entry && probe.exit->followed_into)
        site.target = probe.exit->followed_into;
    /* The caller may have passed the result's address, which must be saved at the entry. */
    if (!probe.is_entry && probe.function->result.shape &&
        expr_contains(probe.function->result.shape->expr, EXPR_SAVED))
        site.link = (struct entry_link){.address = start->address,
                                        .frame_there = frame_at_start(start),
                                        .frame_here = frame_address_at_entry(target->image->info)};
    site.link.home = site.target != target ? target : NULL;
    recorder_add_one_of_many(
        recorder, &site,
        &(struct subscription){.tag = arena_copy(target->image->arena, &probe, sizeof(probe))});
}

static void add_exit(struct recorder *recorder, struct call_probe probe)
{
    struct image *image = probe.function->start.target->image;
    struct capture fields[EXIT_FIELDS] = {
        [CALL_FRAME] = capture_of_address(
            "", steady_frame(&probe.function->start, frame_address_at_entry(image->info))),
        [CALL_RESULT] = capture_of_address("", result_register(image)),
        [CALL_WHOLE_RESULT] = whole_result(&probe),
    };
    g_autoptr(GArray) captures = g_array_append_vals(ARRAY_OF(struct capture), fields, EXIT_FIELDS);
    add_probe(recorder, probe, probe.exit->address, captures);
}

static void add_entry(struct recorder *recorder, struct call_probe probe)
{
    const struct site *start = &probe.function->start;
    struct image *image = start->target->image;
    const struct expr *frame = steady_frame(start, frame_at_start(start));
    struct capture fields[EXIT_FIELDS] = {
        [CALL_FRAME] = capture_of_address("", frame),
        [CALL_RESULT] = capture_of_address("", probe.exit ? result_register(image) : NULL),
        [CALL_WHOLE_RESULT] = whole_result(&probe),
    };
    const GArray *parts = probe.function->condition_parts;
    g_autoptr(GArray) captures = g_array_copy(start->captures);

    /* A part's name is an expression, which the kernel would not accept as a field's name. */
    for (unsigned i = 0; parts && i < parts->len; i++) {
        struct capture part = g_array_index(parts, struct capture, i);
        part.name = "";
        g_array_append_val(captures, part);
    }
    g_array_append_vals(captures, fields, EXIT_FIELDS);
    append_caller_captures(captures, start);
    add_probe(recorder, probe, start->address, captures);
}

void call_probes_add(struct recorder *recorder, const struct traced_function *function)
{
    struct call_probe entry = {.function = function, .is_entry = true};

    FOR_EACH (struct function_exit, exit, function->exits) {
        /* Two probes at one address fire in no known order. */
        if (exit->address == function->start.address &&
            (exit->followed_into ?: function->start.target) == function->start.target)
            entry.exit = exit;
        else
            add_exit(recorder, (struct call_probe){.function = function, .exit = exit});
    }
    add_entry(recorder, entry);
    /* The end of a call that makes a tail call is seen only at its callee's exits. */
    FOR_EACH_POINTER (const struct traced_function, callee, function->tail_callees)
        recorder_note_need(recorder, function->name, callee->name);
}
