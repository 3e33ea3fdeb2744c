#include "arch_private.h"

#include "dwarf/frames.h"
#include "dwarf/symbols.h"
#include "units.h"

enum { MOST_FUNCTION_BYTES = 64 << 20, MOST_FRAME_ROWS = 256 };

static void free_code(void *data)
{
    g_array_unref(((struct code *)data)->instructions);
    g_free(data);
}

/* In stripped code, each row of the unwinding table starts at an instruction. */
static bool range_from_frames(struct image *image, uint64_t address, struct range *range)
{
    struct range next;
    if (!frame_row_at(image, address, range))
        return false;
    for (int i = 0; i < MOST_FRAME_ROWS && frame_row_at(image, range->end, &next) &&
                    !frame_is_entry(image, range->end);
         i++)
        range->end = next.end;
    return true;
}

static GArray *ranges_around(struct image *image, uint64_t address)
{
    struct unit *unit = unit_at(image, address);
    Dwarf_Die *function = unit ? unit_function_at(image, unit, address) : NULL;
    if (function)
        return instance_ranges(&(struct instance){.die = *function});

    GArray *ranges = ARRAY_OF(struct range);
    const struct symbol *symbol = symbol_at(image, address);
    struct range range;
    if (symbol) {
        g_autofree char *cold_name = g_strconcat(symbol->name, ".cold", NULL);
        unsigned count;
        const struct symbol *cold = symbol_named(image, cold_name, &count);
        range = symbol_range(image, symbol);
        g_array_append_val(ranges, range);
        if (count == 1) {
            range = symbol_range(image, cold);
            g_array_append_val(ranges, range);
        }
    } else if (range_from_frames(image, address, &range)) {
        g_array_append_val(ranges, range);
    }
    return ranges;
}

bool code_decode(struct image *image, uint64_t address, struct instruction *instruction)
{
    size_t size;
    const uint8_t *bytes = image_bytes(image, address, &size);
    return bytes && image->arch->decode(bytes, size, address, instruction);
}

static void mark_targets(struct code *code)
{
    const struct instruction *previous = NULL;
    FOR_EACH (struct instruction, instruction, code->instructions) {
        struct instruction *target = (struct instruction *)code_at(code, instruction->target);
        if (target && instruction->flow != FLOW_CALL)
            target->is_target = true;
        code->has_indirect_jump |= instruction->flow == FLOW_JUMP && !instruction->target;
        if (!previous || previous->flow >= FLOW_JUMP || !code_next(code, previous))
            instruction->is_target = true;
        previous = instruction;
    }
}

static void decode_ranges(struct image *image, GArray *ranges, struct code *code)
{
    uint64_t at = 0;
    *code = (struct code){g_array_set_size(code->instructions, 0), .is_complete = true};
    g_array_sort(ranges, compare_starts);
    FOR_EACH (struct range, range, ranges) {
        struct instruction instruction;
        for (at = MAX(at, range->start); at < range->end; at += instruction.size) {
            if (at - range->start > MOST_FUNCTION_BYTES || !code_decode(image, at, &instruction)) {
                code->is_complete = false;
                break;
            }
            g_array_append_val(code->instructions, instruction);
        }
    }
    mark_targets(code);
}

bool code_was_readable(const struct image *image, GError **error)
{
    return !image->disassembler_failure ||
           FAIL(error, ERROR_FAILED,
                "%s. This needs the capstone library, to read the instructions.",
                image->disassembler_failure);
}

const struct code *code_around(struct image *image, uint64_t address, GError **error)
{
    if (!image->code) {
        g_autoptr(GError) cause = NULL;
        if (!image->disassembler_failure && !lazy_load(CAPSTONE_SONAME, &cause))
            image->disassembler_failure = image_keep_string(image, cause->message);
        if (!code_was_readable(image, error))
            return NULL;
        image->code = image_adopt(image, g_new0(struct code, 1), free_code);
        image->code->instructions = ARRAY_OF(struct instruction);
    }
    if (!code_at(image->code, address)) {
        g_autoptr(GArray) ranges = ranges_around(image, address);
        decode_ranges(image, ranges, image->code);
    }
    if (!image->code->instructions->len)
        return FAIL_NULL(error, ERROR_FAILED,
                         "%s does not tell where the instructions around %#" PRIx64 " begin.",
                         image->file.path, address);
    return image->code;
}

const struct instruction *code_before(const struct code *code, uint64_t address)
{
    const struct instruction *all = (const void *)code->instructions->data;
    size_t low = 0, high = code->instructions->len;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (all[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? &all[low - 1] : NULL;
}

const struct instruction *code_at(const struct code *code, uint64_t address)
{
    const struct instruction *instruction = code_before(code, address);
    return instruction && instruction->address == address ? instruction : NULL;
}

const struct instruction *code_next(const struct code *code, const struct instruction *instruction)
{
    const struct instruction *end =
        (const struct instruction *)(void *)code->instructions->data + code->instructions->len;
    return instruction + 1 < end &&
                   instruction[1].address == instruction->address + instruction->size
               ? instruction + 1
               : NULL;
}

bool code_loops_to_entry(struct image *image, uint64_t entry)
{
    const struct symbol *symbol = symbol_at(image, entry);
    size_t size;
    const uint8_t *bytes = image_bytes(image, entry, &size);
    bool is_suspect = bytes && symbol && symbol->address == entry &&
                      image->arch->may_jump_to_start(bytes, MIN(size, symbol->size));
    const struct code *code = is_suspect ? code_around(image, entry, NULL) : NULL;

    for (unsigned i = 0; code && i < code->instructions->len; i++) {
        const struct instruction *at = &g_array_index(code->instructions, struct instruction, i);
        if (at->target == entry && at->flow != FLOW_CALL)
            return true;
    }
    return false;
}
