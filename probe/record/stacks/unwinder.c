#include "unwinder.h"

#include "record/subscription.h"

enum { MOST_SIGNAL_FRAME_BYTES = 16384, MOST_FRAME_BYTES = 8 << 20, SMALLEST_PAGE_BYTES = 4096 };

uint64_t stack_sample_registers(void)
{
    const struct arch *arch = arch_of_host();
    uint64_t mask = 0;
    for (unsigned i = 0; i < arch->register_count; i++)
        mask |= REGISTER_BIT(arch->sample_registers[i]);
    return mask;
}

struct unwinder unwinder_of(const struct sample *sample, unsigned asked_bytes)
{
    const struct arch *arch = arch_of_host();
    const uint8_t *indexes = host_sample_indexes();
    struct unwinder unwinder = {.arch = arch,
                                .step.known_registers = REGISTER_BIT(arch->register_count) - 1,
                                .asked_bytes = asked_bytes,
                                .has_go_stack = sample->go_stack.size >= sizeof(unwinder.go)};

    for (unsigned i = 0; i < arch->register_count; i++)
        unwinder.step.registers[i] = sample->registers[indexes[i]];
    if (sample->lacks_other_registers)
        unwinder.step.known_registers =
            REGISTER_BIT(arch->program_counter) | REGISTER_BIT(arch->stack_pointer);
    unwinder.copy = (struct stack_copy){.address = unwinder.step.registers[arch->stack_pointer],
                                        .bytes = sample->stack};
    if (unwinder.has_go_stack) {
        memcpy(&unwinder.go, sample->go_stack.data, sizeof(unwinder.go));
        unwinder.other_copy =
            (struct stack_copy){.address = unwinder.go.address,
                                .bytes = bytes_at(sample->go_stack.data + sizeof(unwinder.go),
                                                  sample->go_stack.size - sizeof(unwinder.go))};
    }
    return unwinder;
}

static bool fail(struct unwinder *unwinder, enum stack_flaw flaw)
{
    unwinder->flaw = flaw;
    return false;
}

/* perf shortens the largest copy by the size of the rest of the record. */
static bool is_copy_full(const struct unwinder *unwinder)
{
    return unwinder->copy.bytes.size + unwinder->other_copy.bytes.size >=
           MIN(unwinder->asked_bytes, MOST_STACK_BYTES - SMALLEST_PAGE_BYTES);
}

static bool fail_past_copy(struct unwinder *unwinder)
{
    if (unwinder->has_left_stack)
        return fail(unwinder, FLAW_SIGNAL_STACK);
    if (!is_copy_full(unwinder))
        return fail(unwinder, FLAW_MISSING_PAGE);
    return fail(unwinder,
                unwinder->asked_bytes >= MOST_STACK_BYTES ? FLAW_LARGEST_COPY : FLAW_SMALL_COPY);
}

static bool read_word(const struct unwinder *unwinder, uint64_t address, uint64_t *word)
{
    uint64_t offset = address - unwinder->copy.address, size = unwinder->copy.bytes.size;
    if (offset >= size || size - offset < sizeof(*word))
        return false;
    *word = bytes_number(unwinder->copy.bytes, offset, sizeof(*word));
    return true;
}

/* BPF stores zeros for a page that it cannot fault in. */
static bool is_on_blank_page(const struct unwinder *unwinder, uint64_t address)
{
    uint64_t start = address - address % SMALLEST_PAGE_BYTES, word;
    for (uint64_t at = start; at < start + SMALLEST_PAGE_BYTES; at += sizeof(word)) {
        if (read_word(unwinder, at, &word) && word)
            return false;
    }
    return true;
}

static bool has_register(const struct unwind_step *step, unsigned number)
{
    return step->known_registers & REGISTER_BIT(number);
}

static void set_register(struct unwind_step *step, unsigned number, uint64_t value)
{
    step->registers[number] = value;
    step->known_registers |= REGISTER_BIT(number);
}

/* A return address of 0 is one way to mark the outermost frame. */
static bool enter_caller(struct unwinder *unwinder, const struct unwind_step *caller)
{
    const struct arch *arch = unwinder->arch;
    uint64_t frame = caller->registers[arch->stack_pointer];

    if (!caller->was_interrupted && !caller->registers[arch->program_counter])
        return fail(unwinder, is_on_blank_page(unwinder, frame - sizeof(frame)) ? FLAW_MISSING_PAGE
                                                                                : FLAW_NONE);
    unwinder->has_guessed = false;
    unwinder->step = *caller;
    unwinder->step.registers[arch->program_counter] &= arch->code_pointer_mask;
    return true;
}

bool unwinder_step_from_entry(struct unwinder *unwinder)
{
    const struct arch *arch = unwinder->arch;
    struct unwind_step caller = unwinder->step;
    uint64_t *return_address = &caller.registers[arch->program_counter];

    if (arch->link_register >= 0 && !has_register(&caller, arch->link_register))
        return fail_past_copy(unwinder);
    if (arch->link_register >= 0)
        *return_address = caller.registers[arch->link_register];
    else if (!read_word(unwinder, caller.registers[arch->stack_pointer], return_address))
        return fail_past_copy(unwinder);
    caller.registers[arch->stack_pointer] += arch->entry_frame_offset;
    caller.was_interrupted = false;
    return enter_caller(unwinder, &caller);
}

/* The frame pointer points to the caller's frame pointer, which the return address follows. */
static bool step_by_frame_pointer(struct unwinder *unwinder, const struct located_code *code)
{
    const struct arch *arch = unwinder->arch;
    uint64_t record = unwinder->step.registers[arch->frame_pointer], frame_pointer, return_address;
    uint64_t above = record - unwinder->step.registers[arch->stack_pointer];
    struct unwind_step caller = {0};

    if (!has_register(&unwinder->step, arch->frame_pointer) || above > MOST_FRAME_BYTES ||
        record % sizeof(record) || !located_code_traits(code).keeps_frame_pointer)
        return fail(unwinder, FLAW_NO_TABLES);
    if (!read_word(unwinder, record, &frame_pointer) ||
        !read_word(unwinder, record + sizeof(record), &return_address))
        return is_copy_full(unwinder) ? fail_past_copy(unwinder) : fail(unwinder, FLAW_NO_TABLES);
    if (!return_address)
        return fail(unwinder, FLAW_NO_TABLES);
    set_register(&caller, arch->frame_pointer, frame_pointer);
    set_register(&caller, arch->program_counter, return_address);
    set_register(&caller, arch->stack_pointer, record + 2 * sizeof(record));
    /* On arm64 this pair may be anywhere in the frame, so the stack pointer stays unknown. */
    if (arch->link_register >= 0)
        caller.known_registers &= ~REGISTER_BIT(arch->stack_pointer);
    enter_caller(unwinder, &caller);
    unwinder->has_guessed = true;
    return true;
}

/* `address` is the code's own, or another that has the same frame. */
static bool step_by_tables(struct unwinder *unwinder, const struct located_code *code,
                           uint64_t address)
{
    const struct arch *arch = unwinder->arch;
    struct debug_info *info = code->image->info;
    struct machine_state state = {.registers = unwinder->step.registers,
                                  .known_registers = unwinder->step.known_registers,
                                  .memory = unwinder->copy.bytes.data,
                                  .memory_address = unwinder->copy.address,
                                  .memory_size = unwinder->copy.bytes.size};
    struct unwind_step caller;
    uint64_t frame, inner_frame = unwinder->step.registers[arch->stack_pointer];

    if (!frame_unwind(info, address, &state, &caller)) {
        if (!frame_return_address_at(info, address))
            return fail(unwinder, FLAW_NONE);
        bool has_frame = expr_evaluate(frame_address_at(info, address), &state, &frame);
        /* After a step by the frame pointer, the registers that the tables need may be unknown. */
        return !has_frame && unwinder->has_guessed ? step_by_frame_pointer(unwinder, code)
                                                   : fail_past_copy(unwinder);
    }
    frame = caller.registers[arch->stack_pointer];
    if (frame < inner_frame && !caller.was_interrupted)
        return fail(unwinder, FLAW_BAD_RETURN);
    unwinder->has_left_stack |=
        caller.was_interrupted &&
        (frame < state.memory_address || frame - inner_frame > MOST_SIGNAL_FRAME_BYTES);
    return enter_caller(unwinder, &caller);
}

/* The only callee-saved register in Go is the frame pointer, which a function saves first. */
static bool step_by_size(struct unwinder *unwinder, uint64_t stack_pointer, unsigned size)
{
    const struct arch *arch = unwinder->arch;
    bool pushes = arch->link_register < 0;
    uint64_t frame = stack_pointer + size + arch->entry_frame_offset;
    uint64_t return_address = pushes ? 0 : unwinder->step.registers[arch->link_register];
    uint64_t frame_pointer = unwinder->step.registers[arch->frame_pointer];
    struct unwind_step caller = {0};

    if ((pushes || size) &&
        !read_word(unwinder, pushes ? stack_pointer + size : stack_pointer, &return_address))
        return fail_past_copy(unwinder);
    if (!pushes && !size && !has_register(&unwinder->step, arch->link_register))
        return fail(unwinder, FLAW_BAD_RETURN);
    if (size ? read_word(unwinder, (pushes ? stack_pointer + size : stack_pointer) - sizeof(frame),
                         &frame_pointer)
             : has_register(&unwinder->step, arch->frame_pointer))
        set_register(&caller, arch->frame_pointer, frame_pointer);
    set_register(&caller, arch->stack_pointer, frame);
    set_register(&caller, arch->program_counter, return_address);
    return enter_caller(unwinder, &caller);
}

static void change_stacks(struct unwinder *unwinder)
{
    struct stack_copy left = unwinder->copy;
    unwinder->copy = unwinder->other_copy;
    unwinder->other_copy = left;
    unwinder->go.is_on_goroutine = !unwinder->go.is_on_goroutine;
}

/* The frame began on the goroutine's stack, and has its return address there. */
static bool step_to_goroutine(struct unwinder *unwinder, const struct go_frame *frame)
{
    if (!unwinder->has_go_stack || unwinder->go.is_on_goroutine ||
        !unwinder->go.goroutine_stack_pointer)
        return fail(unwinder, FLAW_GO_STACK);
    change_stacks(unwinder);
    return step_by_size(unwinder, unwinder->go.goroutine_stack_pointer, frame->size);
}

static bool step_out_of_call_of_c(struct unwinder *unwinder, const struct go_frame *frame,
                                  uint64_t stack_pointer)
{
    uint64_t saved = stack_pointer + frame->saved_stack_offset, before, goroutine;
    if (!read_word(unwinder, saved, &before) ||
        !read_word(unwinder, saved + sizeof(before), &goroutine))
        return fail_past_copy(unwinder);
    if (goroutine)
        return step_to_goroutine(unwinder, frame);
    return before > stack_pointer ? step_by_size(unwinder, before, frame->size)
                                  : fail(unwinder, FLAW_BAD_RETURN);
}

/*
 * A callback's frame on the goroutine's stack is directly below the goroutine's call of C. Its
 * frame on the system stack begins with the stack pointer of the previous callback.
 */
static bool step_out_of_callback(struct unwinder *unwinder, const struct go_frame *frame,
                                 uint64_t stack_pointer)
{
    struct go_stack_header *go = &unwinder->go;
    uint64_t on_system_stack = go->system_stack_pointer;

    if (!unwinder->has_go_stack)
        return fail(unwinder, FLAW_GO_STACK);
    if (!go->is_on_goroutine)
        return step_by_size(unwinder, stack_pointer, frame->size);
    go->goroutine_stack_pointer = stack_pointer + frame->size + unwinder->arch->entry_frame_offset;
    change_stacks(unwinder);
    return read_word(unwinder, on_system_stack, &go->system_stack_pointer)
               ? step_by_size(unwinder, on_system_stack, frame->size)
               : fail_past_copy(unwinder);
}

static bool step_out_of_go(struct unwinder *unwinder, const struct go_frame *frame)
{
    uint64_t stack_pointer = unwinder->step.registers[unwinder->arch->stack_pointer];
    /* In code that switches stacks, the current stack is known only at a call instruction. */
    bool is_at_call = !unwinder->step.was_interrupted;

    switch (frame->kind) {
    case GO_PLAIN_FRAME:
        return step_by_size(unwinder, stack_pointer, frame->size);
    case GO_INJECTED_FRAME:
        return step_by_size(unwinder, stack_pointer, frame->size) &&
               (unwinder->step.was_interrupted = true);
    case GO_OUTERMOST_FRAME:
        return fail(unwinder, FLAW_NONE);
    case GO_SIGNAL_FRAME:
        return fail(unwinder, FLAW_SIGNAL_STACK);
    case GO_SYSTEM_STACK_FRAME:
        return is_at_call ? step_to_goroutine(unwinder, frame) : fail(unwinder, FLAW_GO_STACK);
    case GO_CALL_OF_C_FRAME:
        return is_at_call ? step_out_of_call_of_c(unwinder, frame, stack_pointer)
                          : fail(unwinder, FLAW_GO_STACK);
    case GO_CALLBACK_FRAME:
        return is_at_call ? step_out_of_callback(unwinder, frame, stack_pointer)
                          : fail(unwinder, FLAW_GO_STACK);
    default:
        return fail(unwinder, FLAW_GO_STACK);
    }
}

/*
 * The code at a file's entry point often has no tables, as in glibc's loader. And makecontext()
 * makes a coroutine return to the very start of a function, so that there is no call to look up.
 */
static bool is_outermost(const struct unwinder *unwinder, const struct located_code *code)
{
    enum { MOST_ENTRY_BYTES = 128 };
    struct binary *binary = code->image->binary;
    const struct symbol *symbol = symbol_at(binary, code->address);

    if (code->address - binary_entry_point(binary) < MOST_ENTRY_BYTES &&
        (!symbol || symbol->type == SYMBOL_LABEL || symbol->address == binary_entry_point(binary)))
        return true;
    return !unwinder->step.was_interrupted && !symbol &&
           frame_address_at(code->image->info, code->address + 1);
}

/*
 * On x86-64, glibc's tables stop just before the system call in clone(), as they would be wrong for
 * the child. If the code directly follows that call, this returns the last address that the tables
 * cover. Otherwise it returns 0.
 */
static uint64_t address_before_clone(const struct located_code *code)
{
    static const uint8_t system_call[] = {0x0f, 0x05};
    uint64_t call = code->address - sizeof(system_call);
    struct bytes bytes = {0};

    bytes.data = binary_bytes(code->image->binary, call, &bytes.size);
    return bytes.data && bytes.size >= sizeof(system_call) &&
                   memcmp(bytes.data, system_call, sizeof(system_call)) == 0 &&
                   frame_address_at(code->image->info, call - 1)
               ? call - 1
               : 0;
}

bool unwinder_step(struct unwinder *unwinder, const struct located_code *code)
{
    if (!code->image)
        return step_by_frame_pointer(unwinder, code);
    if (code->go.kind != GO_NO_FRAME &&
        has_register(&unwinder->step, unwinder->arch->stack_pointer))
        return step_out_of_go(unwinder, &code->go);
    if (frame_address_at(code->image->info, code->address))
        return step_by_tables(unwinder, code, code->address);
    uint64_t before_clone = unwinder->step.was_interrupted ? address_before_clone(code) : 0;
    if (before_clone)
        return unwinder->step.registers[unwinder->arch->return_value]
                   ? step_by_tables(unwinder, code, before_clone)
                   : fail(unwinder, FLAW_NONE);
    if (is_outermost(unwinder, code))
        return fail(unwinder, FLAW_NONE);
    const struct symbol *symbol = symbol_at(code->image->binary, code->address);
    if (unwinder->step.was_interrupted && symbol && !symbol_is_fragment(symbol) &&
        (symbol->address == code->address || located_code_traits(code).has_no_frame))
        return unwinder_step_from_entry(unwinder);
    return step_by_frame_pointer(unwinder, code);
}
