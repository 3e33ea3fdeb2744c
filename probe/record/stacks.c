#include "stacks.h"

#include "binary/code.h"
#include "dwarf/frames.h"
#include "record/recorder.h"

#include <linux/perf_event.h>

enum { MOST_SIGNAL_FRAME_BYTES = 16384 };

struct walk {
    struct stack_reader *reader;
    const struct sample *sample;
    const struct binding *binding;
    struct task *task;
    const struct arch *arch;
    unsigned replaced; /* how many of the task's replaced return addresses are further out */
    struct unwind_step step;
    bool is_cut;         /* the next frame lies past the copy of the stack */
    bool has_left_stack; /* a signal's handler ran on a stack of its own */
    bool has_passed_exit;
};

uint64_t stack_sample_registers(void)
{
    const struct arch *arch = arch_of_host();
    uint64_t mask = 0;
    for (unsigned i = 0; i < arch->register_count; i++)
        mask |= REGISTER_BIT(arch->sample_registers[i]);
    return mask;
}

static bool is_full(const struct walk *walk)
{
    return walk->reader->frames->len >= walk->binding->subscription.stack_depth;
}

static bool has_any_prefix(const char *name, const char *const *prefixes)
{
    while (name && *prefixes && !g_str_has_prefix(name, *prefixes))
        prefixes++;
    return name && *prefixes;
}

static bool is_tracers_own(const struct walk *walk, const struct code_frame *frame)
{
    static const char *const on_top[] = {"perf_trace_",
                                         "do_perf_trace_",
                                         "perf_tp_event",
                                         "perf_fetch_caller_regs",
                                         "perf_arch_fetch_caller_regs",
                                         "perf_syscall_",
                                         "__traceiter_",
                                         "trace_",
                                         "__do_trace_",
                                         NULL};
    static const char *const anywhere[] = {"arch_rethook_trampoline", "__kretprobe_trampoline",
                                           "return_to_handler", NULL};
    return has_any_prefix(frame->function, anywhere) ||
           (!walk->binding->is_kprobe && !walk->reader->frames->len &&
            has_any_prefix(frame->function, on_top));
}

static void add_frame(struct walk *walk, const struct located_code *code,
                      const struct code_frame *level, uint64_t address)
{
    struct frame frame = {.code = level, .object = code->object, .address = address};
    if (!is_full(walk))
        g_array_append_val(walk->reader->frames, frame);
}

static void add_user_code(struct walk *walk, const struct located_code *code, uint64_t address)
{
    if (walk->binding->subscription.defers_names)
        return add_frame(walk, code, &code->unnamed, address);
    FOR_EACH (struct code_frame, level, located_code_levels(code))
        add_frame(walk, code, level, address);
}

static void add_kernel_code(struct walk *walk, const struct located_code *code, uint64_t address)
{
    const GArray *levels = located_code_levels(code);
    if (is_tracers_own(walk, &g_array_index(levels, struct code_frame, levels->len - 1)))
        return;
    FOR_EACH (struct code_frame, level, levels) {
        if (!is_tracers_own(walk, level))
            add_frame(walk, code, level, address);
    }
}

/* A return address is looked up one byte back, inside the call. */
static void add_kernel_frames(struct walk *walk, const uint64_t *chain, size_t length)
{
    bool starts_at_probe = walk->binding->is_kprobe && !walk->binding->is_return;
    for (size_t i = 0; i < length && !is_full(walk); i++) {
        bool is_probe = !i && starts_at_probe;
        /* Old kernels list a tracepoint's function twice. */
        if (i == 1 && chain[1] == chain[0] && !walk->binding->is_kprobe)
            continue;
        uint64_t address = is_probe ? chain[i] - walk->arch->kprobe_skid : chain[i];
        add_kernel_code(
            walk,
            symbolizer_kernel_code(walk->reader->symbolizer, is_probe ? address : address - 1),
            address);
    }
}

/* These three are false if the address is in no code, which ends the stack. */
static bool add_user_frame(struct walk *walk, uint64_t shown, uint64_t looked_up)
{
    const struct mapping *mapping = task_mapping_at(walk->task, looked_up);
    if (mapping)
        add_user_code(
            walk, symbolizer_user_code(walk->reader->symbolizer, walk->task, mapping, looked_up),
            shown);
    return mapping;
}

static bool add_caller_frame(struct walk *walk, uint64_t return_address)
{
    return add_user_frame(walk, return_address, return_address - 1);
}

static bool add_current_frame(struct walk *walk, uint64_t address)
{
    /* A return's stack starts in the caller. */
    if (walk->binding->is_exit && !walk->has_passed_exit)
        return walk->has_passed_exit = true;
    if (!walk->reader->frames->len && !walk->has_passed_exit)
        address -= walk->binding->moved_by;
    return walk->step.was_interrupted ? add_user_frame(walk, address, address)
                                      : add_caller_frame(walk, address);
}

static struct machine_state state_of(const struct walk *walk)
{
    const struct arch *arch = walk->arch;
    uint64_t below = REGISTER_BIT(arch->sample_registers[arch->stack_pointer]) - 1;
    return (struct machine_state){
        .registers = walk->step.registers,
        .known_registers = walk->step.known_registers,
        .memory = walk->sample->stack.data,
        .memory_address =
            walk->sample->registers[__builtin_popcountll(stack_sample_registers() & below)],
        .memory_size = walk->sample->stack.size,
    };
}

static void load_registers(struct walk *walk)
{
    uint64_t mask = stack_sample_registers();
    for (unsigned i = 0; i < walk->arch->register_count; i++)
        walk->step.registers[i] = walk->sample->registers[__builtin_popcountll(
            mask & (REGISTER_BIT(walk->arch->sample_registers[i]) - 1))];
    walk->step.known_registers = REGISTER_BIT(walk->arch->register_count) - 1;
    walk->step.was_interrupted = walk->binding->is_kprobe || !walk->binding->is_return;
}

/* A return probe leaves the address of a trampoline on the stack. `frame` 0 means the next one out.
 */
static uint64_t true_return_address(struct walk *walk, uint64_t address, uint64_t frame)
{
    if (task_mapping_at(walk->task, address))
        return address;
    while (walk->replaced) {
        const struct open_call *call = &g_array_index(walk->task->return_addresses->calls,
                                                      struct open_call, walk->replaced - 1);
        if (frame && call->frame > frame)
            break;
        walk->replaced--;
        if (frame ? call->frame == frame : address % 4096 == 0)
            return call->return_address;
    }
    return address;
}

static bool step_out(struct walk *walk, const struct machine_state *sampled)
{
    const struct arch *arch = walk->arch;
    uint64_t address = walk->step.registers[arch->program_counter] - !walk->step.was_interrupted,
             link_address;
    const struct mapping *mapping = task_mapping_at(walk->task, address);
    struct image *image = mapping ? symbolizer_user_image(walk->reader->symbolizer, walk->task,
                                                          mapping, address, &link_address)
                                  : NULL;
    struct machine_state state = *sampled;
    struct unwind_step caller;

    state.known_registers = walk->step.known_registers;
    if (!image || !frame_unwind(image->info, link_address, &state, &caller)) {
        uint64_t frame;
        walk->is_cut = image && frame_return_address_at(image->info, link_address) &&
                       expr_evaluate(frame_address_at(image->info, link_address), &state, &frame) &&
                       frame > state.memory_address + state.memory_size && state.memory_size;
        return false;
    }
    uint64_t frame = caller.registers[arch->stack_pointer],
             inner_frame = walk->step.registers[arch->stack_pointer];
    caller.registers[arch->program_counter] =
        true_return_address(walk, caller.registers[arch->program_counter], frame);
    walk->step = caller;
    walk->has_left_stack |=
        caller.was_interrupted &&
        (frame < state.memory_address || frame - inner_frame > MOST_SIGNAL_FRAME_BYTES);
    return frame >= inner_frame || caller.was_interrupted;
}

static bool follows_call(struct walk *walk, uint64_t return_address)
{
    const struct mapping *mapping = task_mapping_at(walk->task, return_address - 1);
    uint64_t link_address;
    struct image *image = mapping
                              ? symbolizer_user_image(walk->reader->symbolizer, walk->task, mapping,
                                                      return_address - 1, &link_address)
                              : NULL;
    g_autoptr(Code) code = image ? code_around(image->binary, link_address, NULL) : NULL;
    const struct instruction *last = code ? code_before(code, link_address) : NULL;
    return last && last->flow == FLOW_CALL && last->address + last->size == link_address + 1;
}

/* A call through a bad pointer faults before the callee has touched the stack. */
static bool step_out_of_bad_call(struct walk *walk, const struct machine_state *sampled)
{
    const struct arch *arch = walk->arch;
    uint64_t *registers = walk->step.registers;
    uint64_t offset = registers[arch->stack_pointer] - sampled->memory_address;

    if (!walk->step.was_interrupted || !walk->reader->frames->len)
        return false;
    add_user_code(walk, symbolizer_no_code(walk->reader->symbolizer),
                  registers[arch->program_counter]);
    walk->is_cut = offset >= sampled->memory_size;
    uint64_t return_address = arch->link_register >= 0 ? registers[arch->link_register]
                              : walk->is_cut
                                  ? 0
                                  : bytes_number(walk->sample->stack, offset, sizeof(uint64_t));
    registers[arch->program_counter] = return_address;
    registers[arch->stack_pointer] += arch->entry_frame_offset;
    walk->step.was_interrupted = false;
    return follows_call(walk, return_address);
}

static void count_cut_stack(const struct walk *walk)
{
    struct stack_flaws *flaws = &walk->reader->flaws;
    if (walk->has_left_stack)
        stack_flaws_count(flaws, FLAW_SIGNAL_STACK, NULL);
    else if (walk->is_cut && walk->binding->subscription.stack_bytes >= MOST_STACK_BYTES)
        stack_flaws_count(flaws, FLAW_LARGEST_COPY, NULL);
    else if (walk->is_cut)
        stack_flaws_count(flaws, FLAW_SMALL_COPY, NULL);
}

static void unwind(struct walk *walk)
{
    struct machine_state sampled = state_of(walk);
    bool goes_on = true;

    while (goes_on && !is_full(walk)) {
        bool is_in_code =
            add_current_frame(walk, walk->step.registers[walk->arch->program_counter]);
        goes_on = is_in_code ? step_out(walk, &sampled) : step_out_of_bad_call(walk, &sampled);
    }
    if (!is_full(walk))
        count_cut_stack(walk);
}

/* The chain has the caller: either the kernel has added it, or the call is recursive. */
static bool is_caller_still_missing(struct walk *walk, const struct machine_state *sampled,
                                    uint64_t frame_pointer)
{
    const struct arch *arch = walk->arch;
    uint64_t frame = walk->step.registers[arch->stack_pointer],
             caller = walk->step.registers[arch->program_counter];
    uint64_t offset = frame_pointer + sizeof(uint64_t) - sampled->memory_address;
    bool is_at_entry = frame - sampled->memory_address == arch->entry_frame_offset;

    if (offset >= sampled->memory_size)
        return false;
    bool is_recursive = bytes_number(walk->sample->stack, offset, sizeof(uint64_t)) == caller;
    /* Some kernels add it at a function's first instruction, which shows in such a call. */
    walk->reader->kernel_adds_caller |= is_at_entry && !is_recursive;
    return is_recursive && !(is_at_entry && walk->reader->kernel_adds_caller);
}

/*
 * Until a function has set its frame pointer, the chain skips its caller. This steps the walk out
 * to that caller, and returns its address if the chain lacks it; or else 0.
 */
static uint64_t step_out_to_skipped_caller(struct walk *walk, const uint64_t *chain, size_t length)
{
    const struct arch *arch = walk->arch;
    struct machine_state sampled = state_of(walk);
    uint64_t frame_pointer = walk->step.registers[arch->frame_pointer];
    unsigned replaced = walk->replaced;
    bool is_known = step_out(walk, &sampled);
    uint64_t frame = walk->step.registers[arch->stack_pointer],
             caller = walk->step.registers[arch->program_counter];
    bool has_own_frame_pointer = frame_pointer >= sampled.memory_address && frame_pointer < frame;

    if (!is_known || has_own_frame_pointer) {
        walk->replaced = replaced;
        return 0;
    }
    bool is_in_chain = length > 1 && chain[1] == caller;
    return !is_in_chain || is_caller_still_missing(walk, &sampled, frame_pointer) ? caller : 0;
}

static void follow_frame_pointers(struct walk *walk, const uint64_t *chain, size_t length)
{
    if (!length || !add_current_frame(walk, chain[0]))
        return;
    uint64_t caller = step_out_to_skipped_caller(walk, chain, length);
    if (caller && !add_caller_frame(walk, caller))
        return;
    for (size_t i = 1; i < length && !is_full(walk); i++) {
        if (!add_caller_frame(walk, true_return_address(walk, chain[i], 0)))
            return;
    }
}

/* The part of the chain after one of perf's marks. */
static const uint64_t *chain_part(const struct sample *sample, uint64_t mark, size_t *length)
{
    const uint64_t *start = sample->chain, *end = sample->chain + sample->chain_length;
    while (start < end && *start != mark)
        start++;
    if (start < end)
        start++;
    *length = 0;
    while (start + *length < end && start[*length] < PERF_CONTEXT_MAX)
        ++*length;
    return start;
}

const GArray *stack_read(struct stack_reader *reader, const struct sample *sample,
                         const struct binding *binding, struct task *task)
{
    struct walk walk = {.reader = reader,
                        .sample = sample,
                        .binding = binding,
                        .task = task,
                        .arch = arch_of_host()};
    size_t length;
    const uint64_t *chain = chain_part(sample, PERF_CONTEXT_KERNEL, &length);

    g_array_set_size(reader->frames, 0);
    add_kernel_frames(&walk, chain, length);
    if (!sample->registers)
        return reader->frames;
    load_registers(&walk);
    uint64_t stack_pointer = walk.step.registers[walk.arch->stack_pointer];
    /* Where a call pushes nothing, a function that has just been entered has its frame right there.
     */
    bool has_left_this_frame = walk.arch->entry_frame_offset || binding->is_return;
    pairing_unwind(task->return_addresses, has_left_this_frame ? stack_pointer + 1 : stack_pointer,
                   NULL);
    walk.replaced = task->return_addresses->calls->len;
    chain = chain_part(sample, PERF_CONTEXT_USER, &length);
    if (binding->subscription.stack_mode == STACK_DWARF)
        unwind(&walk);
    else
        follow_frame_pointers(&walk, chain, length);
    return reader->frames;
}

void stack_reader_report(const struct stack_reader *reader, struct diagnostics *diagnostics)
{
    stack_flaws_report(&reader->flaws, diagnostics);
}

GArray *stack_with_names(const GArray *stack, unsigned depth)
{
    GArray *named = ARRAY_OF(struct frame);
    FOR_EACH (struct frame, frame, stack) {
        FOR_EACH (struct code_frame, level, located_code_levels((const void *)frame->code)) {
            struct frame own = {.code = level, .object = frame->object, .address = frame->address};
            g_array_append_val(named, own);
        }
    }
    return g_array_set_size(named, MIN(named->len, depth));
}
