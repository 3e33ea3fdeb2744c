#include "stacks.h"

#include "record/recorder.h"

#include <linux/perf_event.h>

struct walk {
    struct stack_reader *reader;
    const struct sample *sample;
    const struct binding *binding;
    struct task *task;
    const struct arch *arch;
    const struct replaced_address *replaced; /* the next one further out; or NULL */
    struct unwinder unwinder;
    bool has_passed_exit;
    unsigned flaws; /* a bit for each flaw that has been counted for this stack */
};

/*
 * A waker may be any task, so its stack is shown as far as it can be had. The clock and the
 * scheduler stop a task at any instruction, even in an exec or between two of Go's stacks.
 */
static bool is_expected(const struct walk *walk, enum stack_flaw flaw)
{
    const struct wait_probe *wait = walk->binding->subscription.wait;

    return wait && (wait->step == WAIT_WOKEN || flaw == FLAW_MISSING_PAGE ||
                    flaw == FLAW_GO_STACK || flaw == FLAW_BAD_RETURN || flaw == FLAW_RETURN_PROBE ||
                    (flaw == FLAW_SIGNAL_STACK && walk->unwinder.has_go_stack));
}

static void note_flaw(struct walk *walk, enum stack_flaw flaw, const char *object)
{
    if (is_expected(walk, flaw))
        return;
    if (walk->sample->lacks_other_registers &&
        (flaw == FLAW_MISSING_PAGE || flaw == FLAW_SMALL_COPY))
        flaw = FLAW_NO_REGISTERS;
    if (!(walk->flaws & 1U << flaw))
        stack_flaws_count(&walk->reader->flaws, flaw, object);
    walk->flaws |= 1U << flaw;
}

static bool is_full(const struct walk *walk)
{
    return walk->reader->frames->len >= walk->binding->subscription.stack_depth;
}

/* This runs on every kernel frame, and the first letter rules out most prefixes. */
static bool has_any_prefix(const char *name, const char *const *prefixes)
{
    while (name && *prefixes && !(*name == **prefixes && g_str_has_prefix(name, *prefixes)))
        prefixes++;
    return name && *prefixes;
}

static bool is_tracers_own(const struct walk *walk, const struct code_frame *frame)
{
    static const char *const on_top[] = {"__bpf_trace_",
                                         "perf_trace_",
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
    if (code->is_generated && !code->unnamed.function)
        note_flaw(walk, FLAW_UNNAMED_CODE, NULL);
    else if (!code->is_generated && !code->image && code->object)
        note_flaw(walk, FLAW_UNREADABLE, code->object);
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

/*
 * A raw tracepoint's chain starts in the BPF program, which may have no name. Returns the index of
 * the first frame after the function that ran the program, or 0 for any other chain.
 */
static size_t skip_bpf_program(const struct walk *walk, const uint64_t *chain, size_t length)
{
    enum { MOST_BPF_FRAMES = 5 };
    for (size_t i = 0; !walk->binding->is_kprobe && i < MIN(length, MOST_BPF_FRAMES); i++) {
        const GArray *levels =
            located_code_levels(symbolizer_kernel_code(walk->reader->symbolizer, chain[i] - 1));
        const char *function = g_array_index(levels, struct code_frame, levels->len - 1).function;
        if (function && g_str_has_prefix(function, "bpf_trace_run"))
            return i + 1;
    }
    return 0;
}

/*
 * An old kernel's unwinder stops at the start of its return trampoline. One byte back from there is
 * an unrelated function.
 */
static bool is_old_trampoline(const struct walk *walk, uint64_t address)
{
    const GArray *levels =
        located_code_levels(symbolizer_kernel_code(walk->reader->symbolizer, address));
    return g_strcmp0(g_array_index(levels, struct code_frame, levels->len - 1).function,
                     "kretprobe_trampoline") == 0;
}

/* No call is in the padding before a function, so such an address is where an interrupt came. */
static bool follows_padding(const struct walk *walk, uint64_t address)
{
    const GArray *levels =
        located_code_levels(symbolizer_kernel_code(walk->reader->symbolizer, address - 1));
    return has_any_prefix(g_array_index(levels, struct code_frame, levels->len - 1).function,
                          (const char *[]){"__pfx_", NULL});
}

/* A return address is looked up one byte back, inside the call. */
static void add_kernel_frames(struct walk *walk, const uint64_t *chain, size_t length)
{
    bool starts_at_probe = walk->binding->is_kprobe && !walk->binding->is_return;

    if (length && is_old_trampoline(walk, chain[length - 1])) {
        note_flaw(walk, FLAW_KERNEL_RETURN, NULL);
        length--;
    }
    for (size_t i = skip_bpf_program(walk, chain, length); i < length && !is_full(walk); i++) {
        bool is_probe = !i && starts_at_probe;
        /* Old kernels list a tracepoint's function twice. */
        if (i == 1 && chain[1] == chain[0] && !walk->binding->is_kprobe)
            continue;
        uint64_t address = is_probe ? chain[i] - walk->arch->kprobe_skid : chain[i];
        bool is_exact =
            is_probe || (!i && walk->binding->is_sample) || follows_padding(walk, address);
        add_kernel_code(
            walk,
            symbolizer_kernel_code(walk->reader->symbolizer, is_exact ? address : address - 1),
            address);
    }
}

/* Returns NULL if the address is not in any code. */
static const struct located_code *user_code_at(const struct walk *walk, uint64_t address)
{
    const struct mapping *mapping = task_mapping_at(walk->task, address);
    return mapping ? symbolizer_user_code(walk->reader->symbolizer, walk->task, mapping, address,
                                          walk->sample->time)
                   : NULL;
}

static uint64_t *register_of(struct walk *walk, unsigned number)
{
    return &walk->unwinder.step.registers[number];
}

/* A return address is looked up one byte back, inside the call. */
static const struct located_code *current_code(struct walk *walk)
{
    return user_code_at(walk, *register_of(walk, walk->arch->program_counter) -
                                  !walk->unwinder.step.was_interrupted);
}

/* Returns false if the address is not in any code, which ends the stack. */
static bool add_caller_frame(struct walk *walk, uint64_t return_address)
{
    const struct located_code *code = user_code_at(walk, return_address - 1);
    if (code)
        add_user_code(walk, code, return_address);
    return code;
}

static void add_current_frame(struct walk *walk, const struct located_code *code)
{
    uint64_t address = *register_of(walk, walk->arch->program_counter);
    bool is_at_probe = !walk->reader->frames->len && !walk->has_passed_exit;

    /* A return's stack starts in the caller. */
    if (walk->binding->is_exit && !walk->has_passed_exit) {
        walk->has_passed_exit = true;
        return;
    }
    if (is_at_probe && walk->binding->moved_by) {
        address -= walk->binding->moved_by;
        code = user_code_at(walk, address) ?: code;
    }
    if (is_at_probe && walk->binding->follows_access)
        code = user_code_at(walk, address - 1) ?: code;
    add_user_code(walk, code, address);
}

/*
 * A return probe puts a trampoline's address on the stack, and this returns the original. If
 * `frame` is 0, the next saved address further out is used.
 */
static uint64_t true_return_address(struct walk *walk, uint64_t address, uint64_t frame)
{
    if (task_mapping_at(walk->task, address))
        return address;
    while (walk->replaced) {
        const struct replaced_address *call = walk->replaced;
        if (frame && call->span.key > frame)
            break;
        walk->replaced = (const struct replaced_address *)call->span.outer;
        if (frame ? call->span.key == frame : address % 4096 == 0)
            return call->return_address;
    }
    return address;
}

/* At a return or a tail call the frame is gone, so no tables are needed. */
static bool is_at_exit(const struct walk *walk)
{
    return walk->binding->is_exit && !walk->binding->moved_by && !walk->reader->frames->len &&
           walk->unwinder.step.was_interrupted;
}

static bool step_out(struct walk *walk, const struct located_code *code)
{
    struct unwinder *unwinder = &walk->unwinder;
    uint64_t *return_address = register_of(walk, walk->arch->program_counter);
    bool has_stepped =
        is_at_exit(walk) ? unwinder_step_from_entry(unwinder) : unwinder_step(unwinder, code);

    if (has_stepped)
        *return_address = true_return_address(walk, *return_address,
                                              *register_of(walk, walk->arch->stack_pointer));
    return has_stepped;
}

/* The kernel maps a special page for the trampoline of return probes. */
static bool is_trampoline(const struct task *task, uint64_t address)
{
    FOR_EACH (struct mapping, mapping, task->mappings) {
        if (address == mapping->start && strcmp(mapping->path, "[uprobes]") == 0)
            return true;
    }
    return false;
}

static bool follows_call(struct walk *walk)
{
    const struct located_code *code = current_code(walk);
    return code && located_code_traits(code).may_end_call;
}

/* A call through a bad pointer faults before the callee has touched the stack. */
static bool step_out_of_no_code(struct walk *walk)
{
    uint64_t address = *register_of(walk, walk->arch->program_counter);

    walk->unwinder.flaw = is_trampoline(walk->task, address) ? FLAW_RETURN_PROBE : FLAW_BAD_RETURN;
    if (!walk->unwinder.step.was_interrupted || !walk->reader->frames->len)
        return false;
    add_user_code(walk, symbolizer_no_code(walk->reader->symbolizer), address);
    return unwinder_step_from_entry(&walk->unwinder) && follows_call(walk);
}

static const char *file_of(const struct located_code *code)
{
    return code->is_generated ? NULL : code->object;
}

/* Code that has no tables may use the frame pointer for something else, so the result is checked.
 */
static bool step_out_of_code(struct walk *walk, const struct located_code *code)
{
    struct unwinder *unwinder = &walk->unwinder;

    if (!step_out(walk, code))
        return false;
    if (!unwinder->has_guessed ||
        is_trampoline(walk->task, *register_of(walk, walk->arch->program_counter)))
        return true;
    if (!follows_call(walk)) {
        unwinder->flaw = FLAW_NO_TABLES;
        return false;
    }
    if (!is_full(walk))
        note_flaw(walk, FLAW_FRAME_POINTERS, file_of(code));
    return true;
}

static void note_depth(struct walk *walk)
{
    if (walk->binding->subscription.stack_depth == DEFAULT_STACK_DEPTH)
        note_flaw(walk, FLAW_DEFAULT_DEPTH, NULL);
}

static void unwind(struct walk *walk)
{
    while (!is_full(walk)) {
        const struct located_code *code = current_code(walk);
        if (code)
            add_current_frame(walk, code);
        if (code ? step_out_of_code(walk, code) : step_out_of_no_code(walk))
            continue;
        enum stack_flaw flaw = walk->unwinder.flaw;
        bool is_explained = flaw == FLAW_NO_TABLES && !code->image && !code->is_generated;
        if (!is_full(walk) && !is_explained)
            note_flaw(walk, flaw, flaw == FLAW_NO_TABLES ? file_of(code) : NULL);
        return;
    }
    note_depth(walk);
}

/* The chain contains the caller's address, because the kernel added it or the call is recursive. */
static bool is_caller_still_missing(struct walk *walk, uint64_t frame_pointer)
{
    const struct arch *arch = walk->arch;
    const struct stack_copy *copy = &walk->unwinder.copy;
    uint64_t caller = *register_of(walk, arch->program_counter);
    uint64_t offset = frame_pointer + sizeof(uint64_t) - copy->address;
    bool is_at_entry =
        *register_of(walk, arch->stack_pointer) - copy->address == arch->entry_frame_offset;

    if (offset >= copy->bytes.size)
        return false;
    bool is_recursive = bytes_number(copy->bytes, offset, sizeof(uint64_t)) == caller;
    /* Some kernels add the caller at a function's entry. A non-recursive call reveals that. */
    walk->reader->kernel_adds_caller |= is_at_entry && !is_recursive;
    return is_recursive && !(is_at_entry && walk->reader->kernel_adds_caller);
}

/*
 * Until a function has set its frame pointer, the chain skips its caller. This unwinds to that
 * caller, and returns its address if the chain lacks it. Otherwise it returns 0.
 */
static uint64_t step_out_to_skipped_caller(struct walk *walk, const struct located_code *code,
                                           const uint64_t *chain, size_t length)
{
    const struct arch *arch = walk->arch;
    uint64_t frame_pointer = *register_of(walk, arch->frame_pointer);
    const struct replaced_address *replaced = walk->replaced;
    bool is_known = step_out(walk, code);
    uint64_t frame = *register_of(walk, arch->stack_pointer),
             caller = *register_of(walk, arch->program_counter);
    bool has_own_frame_pointer =
        frame_pointer >= walk->unwinder.copy.address && frame_pointer < frame;

    if (!is_known || has_own_frame_pointer) {
        walk->replaced = replaced;
        return 0;
    }
    bool is_in_chain = length > 1 && chain[1] == caller;
    return !is_in_chain || is_caller_still_missing(walk, frame_pointer) ? caller : 0;
}

/* Returns whether every address up to the end of the chain was in code. */
static bool follow_frame_pointers(struct walk *walk, const uint64_t *chain, size_t length)
{
    const struct located_code *code = length ? current_code(walk) : NULL;
    if (!code)
        return false;
    add_current_frame(walk, code);
    uint64_t caller = step_out_to_skipped_caller(walk, code, chain, length);
    bool is_in_code = !caller || add_caller_frame(walk, caller);

    for (size_t i = 1; is_in_code && i < length; i++) {
        if (is_full(walk)) {
            note_depth(walk);
            return false;
        }
        caller = true_return_address(walk, chain[i], 0);
        is_in_code = add_caller_frame(walk, caller);
    }
    if (!is_in_code && is_trampoline(walk->task, caller))
        note_flaw(walk, FLAW_RETURN_PROBE, NULL);
    return is_in_code;
}

static unsigned most_chain_of_kernel(struct stack_reader *reader)
{
    g_autofree char *text = NULL;
    if (!reader->most_chain &&
        g_file_get_contents("/proc/sys/kernel/perf_event_max_stack", &text, NULL, NULL))
        reader->most_chain = g_ascii_strtoull(text, NULL, 10);
    return reader->most_chain = reader->most_chain ?: PERF_MAX_STACK_DEPTH;
}

/* perf has one limit for the kernel and user parts together. BPF limits each part separately. */
static bool is_chain_full(const struct walk *walk, size_t kernel_length, size_t user_length)
{
    unsigned most = most_chain_of_kernel(walk->reader);
    if (walk->sample->event)
        return kernel_length + user_length >= most;
    return kernel_length >= MIN(most, PERF_MAX_STACK_DEPTH) || user_length >= PERF_MAX_STACK_DEPTH;
}

static void note_full_chain(struct walk *walk)
{
    if (is_full(walk))
        note_depth(walk);
    else
        note_flaw(walk, FLAW_FULL_CHAIN, NULL);
}

/* Returns the part of the chain that follows a PERF_CONTEXT_* marker. */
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

static void add_user_frames(struct walk *walk, size_t kernel_length)
{
    const struct binding *binding = walk->binding;
    struct origin thread = {.tid = walk->sample->tid, .cpu = walk->sample->cpu};
    size_t length;
    const uint64_t *chain = chain_part(walk->sample, PERF_CONTEXT_USER, &length);

    walk->unwinder = unwinder_of(walk->sample, binding->subscription.stack_bytes);
    walk->unwinder.step.was_interrupted = binding->is_kprobe || !binding->is_return;
    /* If calls push nothing, as on arm64, a new function's frame is at the stack pointer. */
    bool has_left_this_frame = walk->arch->entry_frame_offset || binding->is_return;
    uint64_t frame = *register_of(walk, walk->arch->stack_pointer) + has_left_this_frame;
    walk->replaced = return_addresses_unwind(walk->reader->return_addresses, &thread, frame);
    if (binding->subscription.stack_mode == STACK_DWARF)
        unwind(walk);
    else if (follow_frame_pointers(walk, chain, length) &&
             is_chain_full(walk, kernel_length, length))
        note_full_chain(walk);
}

/* While x86 handles a uprobe, the program's registers point past the instruction, or at a copy of
 * it. */
static bool is_in_uprobe_trap(const struct walk *walk)
{
    const GArray *frames = walk->reader->frames;
    return walk->binding->subscription.wait && frames->len &&
           frame_is_uprobe_trap(&g_array_index(frames, struct frame, frames->len - 1));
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
    if (length && is_chain_full(&walk, length, 0))
        note_full_chain(&walk);
    if (is_in_uprobe_trap(&walk))
        return reader->frames;
    if (sample->registers)
        add_user_frames(&walk, length);
    else if (sample->stack.size)
        note_flaw(&walk, FLAW_NOT_64_BIT, NULL);
    return reader->frames;
}

void stack_reader_report(const struct stack_reader *reader, struct diagnostics *diagnostics)
{
    const char *rewritten = symbolizer_rewritten_file(reader->symbolizer);

    stack_flaws_report(&reader->flaws, diagnostics);
    /* Deferred lookups also fail for a rewritten file, though no stack was counted for it. */
    if (rewritten && !reader->flaws.counts[FLAW_UNREADABLE])
        diagnostics_warn(diagnostics, WARNING_OMITTED_VALUE, NULL,
                         "%s was rewritten during the run, so its frames may have no names.",
                         rewritten);
}

GArray *frames_with_names(const GArray *frames, unsigned depth)
{
    GArray *named = ARRAY_OF(struct frame);
    FOR_EACH (struct frame, frame, frames) {
        FOR_EACH (struct code_frame, level, located_code_levels(located_code_of(frame->code))) {
            struct frame own = {.code = level, .object = frame->object, .address = frame->address};
            g_array_append_val(named, own);
        }
    }
    return g_array_set_size(named, MIN(named->len, depth));
}
