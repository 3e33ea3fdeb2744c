#include "dwarf/frames.h"

#include "dwarf/code.h"
#include "image_private.h"
#include "translate.h"

/* One address's rules, translated once: a recording unwinds through the same few again and again.
 */
struct unwind_rules {
    struct range row;
    const struct expr *frame;
    const struct expr *saved[MOST_REGISTERS]; /* NULL where the caller's value is unknown */
    const struct expr *return_address;
    bool is_signal_frame;
};

static void end_cfi(void *cfi)
{
    dwarf_cfi_end(cfi);
}

static Dwarf_Frame *find_frame(struct image *image, uint64_t address)
{
    Dwarf_Frame *frame = NULL;
    if (!image->eh_frame_sought && image->file.elf && image->kind != IMAGE_MODULE)
        image->eh_frame = image_adopt(image, dwarf_getcfi_elf(image->file.elf), end_cfi);
    image->eh_frame_sought = true;
    if (image->eh_frame && dwarf_cfi_addrframe(image->eh_frame, address, &frame) == 0)
        return frame;
    Dwarf_CFI *debug_frame = dwarf_getcfi(image_dwarf(image, NULL));
    return debug_frame && dwarf_cfi_addrframe(debug_frame, address, &frame) == 0 ? frame : NULL;
}

static const struct expr *saved_register(const struct translation *context, Dwarf_Frame *frame,
                                         int number)
{
    const struct arch *arch = image_arch(context->image);
    Dwarf_Op space[3], *ops;
    size_t count;
    const char *why;

    if (dwarf_frame_register(frame, number, space, &ops, &count) != 0)
        return NULL;
    if (count)
        return location_read(context->image, translate(context, ops, count), 0, 64, &why);
    /* libdw's defaults for registers that the tables leave out do not follow the x86-64 ABI. */
    bool is_kept =
        number == arch->link_register ? !ops : (arch->preserved_registers & REGISTER_BIT(number));
    return is_kept ? expr_register(context->image, number) : NULL;
}

static const struct unwind_rules *rules_at(struct image *image, uint64_t address)
{
    if (!image->unwind_rules)
        image->unwind_rules =
            image_adopt(image, g_hash_table_new(NULL, NULL), (GDestroyNotify)g_hash_table_unref);
    struct unwind_rules *rules = g_hash_table_lookup(image->unwind_rules, KEY(address));
    if (rules)
        return rules;
    rules = image_allocate(image, sizeof(*rules));
    g_hash_table_insert(image->unwind_rules, KEY(address), rules);

    g_autofree Dwarf_Frame *frame = find_frame(image, address);
    struct translation context = {.image = image, .address = address};
    Dwarf_Op *ops;
    size_t count;
    if (!frame || dwarf_frame_cfa(frame, &ops, &count) != 0 || !count)
        return rules;
    int return_column =
        dwarf_frame_info(frame, &rules->row.start, &rules->row.end, &rules->is_signal_frame);
    context.frame = rules->frame = translate(&context, ops, count).pieces->expr;
    if (!rules->frame || return_column < 0 || return_column >= (int)image->arch->register_count)
        return rules;
    for (unsigned i = 0; i < image->arch->register_count; i++)
        rules->saved[i] = saved_register(&context, frame, (int)i);
    rules->return_address = rules->saved[return_column];
    rules->saved[image->arch->stack_pointer] = rules->frame;
    rules->saved[image->arch->program_counter] = rules->return_address;
    return rules;
}

const struct expr *frame_address_at(struct image *image, uint64_t address)
{
    return rules_at(image, address)->frame;
}

const struct expr *frame_address_at_entry(struct image *image)
{
    return expr_offset(image, expr_register(image, image->arch->stack_pointer),
                       image->arch->entry_frame_offset);
}

const struct expr *frame_return_address_at(struct image *image, uint64_t address)
{
    return rules_at(image, address)->return_address;
}

bool frame_row_at(struct image *image, uint64_t address, struct range *row)
{
    *row = rules_at(image, address)->row;
    return row->start <= address && address < row->end;
}

bool frame_is_entry(struct image *image, uint64_t address)
{
    const struct unwind_rules *rules = rules_at(image, address);
    return rules->frame && rules->row.start == address && !frame_denies_call(image, address);
}

bool frame_denies_call(struct image *image, uint64_t address)
{
    const struct unwind_rules *rules = rules_at(image, address);
    return rules->frame && (rules->is_signal_frame || !rules->return_address ||
                            !expr_equal(rules->frame, frame_address_at_entry(image)));
}

bool frame_is_signal_return(struct image *image, uint64_t address)
{
    return rules_at(image, address)->is_signal_frame;
}

bool frame_unwind(struct image *image, uint64_t address, const struct machine_state *state,
                  struct unwind_step *caller)
{
    const struct unwind_rules *rules = rules_at(image, address);
    const struct arch *arch = image->arch;

    caller->known_registers = 0;
    caller->was_interrupted = rules->is_signal_frame;
    for (unsigned i = 0; i < arch->register_count; i++) {
        if (rules->saved[i] && expr_evaluate(rules->saved[i], state, &caller->registers[i]))
            caller->known_registers |= REGISTER_BIT(i);
    }
    uint64_t needed = REGISTER_BIT(arch->program_counter) | REGISTER_BIT(arch->stack_pointer);
    if ((caller->known_registers & needed) != needed)
        return false;
    caller->registers[arch->program_counter] &= arch->code_pointer_mask;
    return true;
}
