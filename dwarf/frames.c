/* Translates call frame information (CFI) to expression trees, and unwinds one frame with them. */
#include "dwarf/frames.h"

#include "binary/code.h"
#include "binary/symbols.h"
#include "debug_info_private.h"
#include "variables/translate.h"

/*
 * The unwind rules of one address. They are translated once, because a recording unwinds through
 * the same few addresses repeatedly.
 */
struct unwind_rules {
    struct range row;
    const struct expr *frame;
    /* The caller's registers, with NULL for the unknown. Only unwinding fills this in. */
    const struct expr **saved;
    const struct expr *return_address;
    bool is_signal_frame;
    uint64_t push_end; /* of the push that the row describes too early; or 0 */
};

static void end_cfi(void *cfi)
{
    dwarf_cfi_end(cfi);
}

static Dwarf_Frame *find_frame(struct debug_info *info, uint64_t address)
{
    Dwarf_Frame *frame = NULL;
    if (!info->eh_frame_sought && binary_file(info->binary)->elf &&
        binary_kind(info->binary) != BINARY_MODULE)
        info->eh_frame =
            arena_adopt(info->arena, dwarf_getcfi_elf(binary_file(info->binary)->elf), end_cfi);
    info->eh_frame_sought = true;
    if (info->eh_frame && dwarf_cfi_addrframe(info->eh_frame, address, &frame) == 0)
        return frame;
    Dwarf_CFI *debug_frame = dwarf_getcfi(debug_info_dwarf(info, NULL));
    return debug_frame && dwarf_cfi_addrframe(debug_frame, address, &frame) == 0 ? frame : NULL;
}

static const struct expr *saved_register(const struct translation *context, Dwarf_Frame *frame,
                                         int number)
{
    const struct arch *arch = context->info->arch;
    Dwarf_Op space[3], *ops;
    size_t count;
    const char *why;

    if (dwarf_frame_register(frame, number, space, &ops, &count) != 0)
        return NULL;
    if (count)
        return location_read(context->info->trees, translate(context, ops, count), 0, 64, &why);
    /* libdw's defaults for registers that the tables leave out do not follow the x86-64 ABI. */
    bool is_kept =
        number == arch->link_register ? !ops : (arch->preserved_registers & REGISTER_BIT(number));
    return is_kept ? expr_register(context->info->trees, number) : NULL;
}

/*
 * On arm64, clang 14 may give the frame's size from a function's first instruction on, though only
 * a later store moves the stack pointer. A cold fragment also starts with a frame, but never
 * pushes.
 */
static uint64_t end_of_early_push(struct debug_info *info, struct range row)
{
    const struct symbol *symbol = symbol_at(info->binary, row.start);
    g_autoptr(Code) code =
        symbol && symbol->address == row.start ? code_around(info->binary, row.start, NULL) : NULL;
    const struct instruction *at = code ? code_at(code, row.start) : NULL;

    while (at && at->flow == FLOW_NEXT && !(at->writes & REGISTER_BIT(info->arch->stack_pointer)))
        at = code_next(code, at);
    return at && at->stores && at->writes != UINT64_MAX && at->address + at->size < row.end
               ? at->address + at->size
               : 0;
}

static struct unwind_rules *rules_at(struct debug_info *info, uint64_t address)
{
    if (!info->unwind_rules)
        info->unwind_rules = arena_adopt(info->arena, g_hash_table_new(NULL, NULL),
                                         (GDestroyNotify)g_hash_table_unref);
    struct unwind_rules *rules = g_hash_table_lookup(info->unwind_rules, KEY(address));
    if (rules)
        return rules;
    rules = arena_allocate(info->arena, sizeof(*rules));
    g_hash_table_insert(info->unwind_rules, KEY(address), rules);

    g_autofree Dwarf_Frame *frame = find_frame(info, address);
    struct translation context = {.info = info, .address = address};
    Dwarf_Op *ops;
    size_t count;
    if (!frame || dwarf_frame_cfa(frame, &ops, &count) != 0 || !count)
        return rules;
    int return_column =
        dwarf_frame_info(frame, &rules->row.start, &rules->row.end, &rules->is_signal_frame);
    context.frame = rules->frame = translate(&context, ops, count).pieces->expr;
    if (!rules->frame || return_column < 0 || return_column >= (int)info->arch->register_count)
        return rules;
    if (info->arch->link_register >= 0 && !expr_equal(rules->frame, entry_frame(info)))
        rules->push_end = end_of_early_push(info, rules->row);
    if (address < rules->push_end)
        context.frame = rules->frame = entry_frame(info);
    rules->return_address = saved_register(&context, frame, return_column);
    return rules;
}

static void add_saved_registers(struct debug_info *info, uint64_t address,
                                struct unwind_rules *rules)
{
    g_autofree Dwarf_Frame *frame = rules->return_address ? find_frame(info, address) : NULL;
    struct translation context = {.info = info, .address = address, .frame = rules->frame};

    rules->saved = arena_allocate(info->arena, MOST_REGISTERS * sizeof(const struct expr *));
    for (unsigned i = 0; frame && i < info->arch->register_count; i++)
        rules->saved[i] = saved_register(&context, frame, (int)i);
    rules->saved[info->arch->stack_pointer] = rules->frame;
    rules->saved[info->arch->program_counter] = rules->return_address;
}

const struct expr *frame_address_at(struct debug_info *info, uint64_t address)
{
    return rules_at(info, address)->frame;
}

uint64_t frame_after_early_push(struct debug_info *info, uint64_t address)
{
    return info->arch->link_register >= 0 ? MAX(address, rules_at(info, address)->push_end)
                                          : address;
}

const struct expr *frame_address_at_entry(struct debug_info *info)
{
    return entry_frame(info);
}

const struct expr *frame_return_address_at(struct debug_info *info, uint64_t address)
{
    return rules_at(info, address)->return_address;
}

bool frame_row_at(struct debug_info *info, uint64_t address, struct range *row)
{
    *row = rules_at(info, address)->row;
    return row->start <= address && address < row->end;
}

bool frame_is_entry(struct debug_info *info, uint64_t address)
{
    const struct unwind_rules *rules = rules_at(info, address);
    return rules->frame && rules->row.start == address && !frame_denies_call(info, address);
}

bool frame_denies_call(struct debug_info *info, uint64_t address)
{
    const struct unwind_rules *rules = rules_at(info, address);
    return rules->frame && (rules->is_signal_frame || !rules->return_address ||
                            !expr_equal(rules->frame, frame_address_at_entry(info)));
}

bool frame_is_signal_return(struct debug_info *info, uint64_t address)
{
    return rules_at(info, address)->is_signal_frame;
}

bool frame_unwind(struct debug_info *info, uint64_t address, const struct machine_state *state,
                  struct unwind_step *caller)
{
    struct unwind_rules *rules = rules_at(info, address);
    const struct arch *arch = info->arch;

    if (!rules->saved)
        add_saved_registers(info, address, rules);
    caller->known_registers = 0;
    caller->was_interrupted = rules->is_signal_frame;
    for (unsigned i = 0; i < arch->register_count; i++) {
        const struct expr *rule = rules->saved[i];

        /* Most registers are unchanged, and this runs for each frame of each stack. */
        if (rule && rule->op == EXPR_REGISTER && rule->value == i) {
            caller->registers[i] = state->registers[i];
            caller->known_registers |= state->known_registers & REGISTER_BIT(i);
        } else if (rule && expr_evaluate(rule, state, &caller->registers[i])) {
            caller->known_registers |= REGISTER_BIT(i);
        }
    }
    uint64_t needed = REGISTER_BIT(arch->program_counter) | REGISTER_BIT(arch->stack_pointer);
    if ((caller->known_registers & needed) != needed)
        return false;
    caller->registers[arch->program_counter] &= arch->code_pointer_mask;
    return true;
}
