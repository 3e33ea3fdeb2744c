#include "raw_inputs.h"

#include "base/units.h"
#include "dwarf/frames.h"

enum { MOST_NODES = 4000 };
/* A frame reaches from the red zone to the arguments that the caller has pushed. */
enum { RED_ZONE_BYTES = 128, MOST_FRAME_BYTES = 65536, MOST_ARGUMENT_BYTES = 512 };

/* A word-aligned range, which has its place in the record once all are known. */
struct wanted_range {
    unsigned base;
    int64_t start, end;
    unsigned at;
};

/* The first pass collects the ranges, and the second rewrites the trees to read the record. */
struct splitter {
    struct arena *trees; /* NULL in the first pass */
    const struct site *site;
    const struct arch *arch;
    GArray *ranges; /* struct wanted_range */
    bool has_vectors;
    unsigned vectors_at;
    uint64_t registers;
    struct unmet_needs unmet;
};

/* Returns the offset of the bytes in the record, which is valid only in the second pass. */
static unsigned take_range(struct splitter *splitter, unsigned base, int64_t offset, unsigned size)
{
    struct wanted_range wanted = {.base = base,
                                  .start = offset & -WORD_BYTES,
                                  .end = (offset + size + WORD_BYTES - 1) & -WORD_BYTES};

    FOR_EACH (struct wanted_range, range, splitter->ranges) {
        if (range->base == base && range->start <= wanted.start && wanted.end <= range->end)
            return range->at + (offset - range->start);
    }
    g_array_append_val(splitter->ranges, wanted);
    return 0;
}

static unsigned take_frame_word(struct splitter *splitter, unsigned index)
{
    return take_range(splitter, FRAME_ITSELF, (int64_t)index * WORD_BYTES, WORD_BYTES);
}

static const struct expr *address_in_record(const struct splitter *splitter, unsigned offset)
{
    return splitter->trees ? expr_constant(splitter->trees, RECORD_ADDRESS + offset) : NULL;
}

static const struct expr *word_in_record(const struct splitter *splitter, unsigned offset)
{
    return splitter->trees
               ? expr_load(splitter->trees, address_in_record(splitter, offset), WORD_BYTES)
               : NULL;
}

static bool is_in_frame(const struct splitter *splitter, unsigned base, int64_t start, int64_t end)
{
    const struct site *site = splitter->site;
    bool is_from_top = base == splitter->arch->stack_pointer;

    if (start < (is_from_top ? -RED_ZONE_BYTES : -MOST_FRAME_BYTES) || end > MOST_FRAME_BYTES)
        return false;
    if (is_from_top && end <= MOST_ARGUMENT_BYTES)
        return true;
    const struct expr *frame = frame_address_at(site->target->image->info, site->address);
    if (expr_registers(frame) != REGISTER_BIT(base))
        return is_from_top;
    int64_t frame_offset;
    return expr_base(frame, &frame_offset)->op != EXPR_REGISTER ||
           end <= frame_offset + MOST_ARGUMENT_BYTES;
}

static bool is_in_file(const struct splitter *splitter, uint64_t address, unsigned size)
{
    const struct section *section =
        binary_section_at(splitter->site->target->image->binary, address);
    return section && address + size <= section->address + section->size &&
           address + size < INT32_MAX;
}

/* Returns false if reading the bytes could fault. */
static bool take_memory(struct splitter *splitter, const struct expr *address, unsigned size,
                        const struct expr **in_record)
{
    int64_t offset;
    const struct expr *base = expr_base(address, &offset);
    unsigned at;

    if (base->op == EXPR_ADDRESS && is_in_file(splitter, base->value + offset, size))
        at = take_range(splitter, FRAME_BIAS, (int64_t)base->value + offset, size);
    else if (base->op == EXPR_REGISTER && is_in_frame(splitter, base->value, offset, offset + size))
        at = take_range(splitter, base->value, offset, size);
    else
        return false;
    *in_record = address_in_record(splitter, at);
    return true;
}

static const struct expr *run_time_address(struct splitter *splitter, uint64_t link_address)
{
    const struct expr *bias = word_in_record(splitter, take_frame_word(splitter, FRAME_BIAS));
    return bias ? expr_offset(splitter->trees, bias, link_address) : NULL;
}

static const struct expr *unknown(const struct splitter *splitter)
{
    return splitter->trees ? expr_unknown(splitter->trees) : NULL;
}

static const struct expr *split(struct splitter *splitter, const struct expr *expr);

/* With the bias, cprobe can still read what a pointer finds among the file's constants. */
static const struct expr *split_address(struct splitter *splitter, const struct expr *address,
                                        unsigned size)
{
    const struct expr *in_record;

    splitter->registers |= expr_registers(address);
    if (size && take_memory(splitter, address, size, &in_record))
        return in_record;
    splitter->unmet.pointers = true;
    take_frame_word(splitter, FRAME_BIAS);
    return split(splitter, address);
}

static bool is_in_every_record(enum context context)
{
    return context == CONTEXT_PID || context == CONTEXT_TID || context == CONTEXT_CPU ||
           context == CONTEXT_TIME;
}

static const struct expr *split(struct splitter *splitter, const struct expr *expr)
{
    if (!expr)
        return NULL;
    splitter->unmet.entry |= expr->op == EXPR_SAVED;
    if (expr->size > MOST_NODES || expr->op == EXPR_SAVED || expr->op == EXPR_PATH ||
        expr->op == EXPR_LISTED || expr->op == EXPR_FOUND ||
        (expr->op == EXPR_CONTEXT && !is_in_every_record(expr->value))) {
        splitter->unmet.kernel = true;
        return unknown(splitter);
    }
    if (expr->op == EXPR_REGISTER)
        splitter->registers |= REGISTER_BIT(expr->value);
    if (expr->op == EXPR_ADDRESS)
        return run_time_address(splitter, expr->value);
    if (expr->op == EXPR_REGISTER)
        return expr->value == splitter->arch->program_counter
                   ? run_time_address(splitter, splitter->site->address)
                   : word_in_record(splitter, take_frame_word(splitter, expr->value));
    if (expr->op == EXPR_VECTOR) {
        splitter->has_vectors = true;
        return word_in_record(splitter, splitter->vectors_at + expr->value * VECTOR_BYTES +
                                            (size_t)expr->width * WORD_BYTES);
    }
    const struct expr *a = expr->op == EXPR_LOAD    ? split_address(splitter, expr->a, expr->value)
                           : expr->op == EXPR_MATCH ? split_address(splitter, expr->a, 0)
                                                    : split(splitter, expr->a);
    const struct expr *b = split(splitter, expr->b), *c = split(splitter, expr->c);
    return splitter->trees ? expr_rebuild(splitter->trees, expr, a, b, c) : NULL;
}

static struct shape split_shape(struct splitter *splitter, const struct shape *shape)
{
    struct shape result = *shape;
    struct shape *parts =
        splitter->trees ? shape_new_parts(splitter->trees, &result, shape->part_count) : NULL;
    unsigned text_bytes = shape->size ?: shape->extent.is_all ? shape->extent.most_bytes : 0;

    splitter->unmet.entry |= shape->is_at_entry;
    splitter->unmet.kernel |= shape->is_at_entry;
    if (shape->is_at_entry)
        return (struct shape){.name = shape->name, .expr = unknown(splitter)};
    result.expr = shape->kind == SHAPE_TEXT ? split_address(splitter, shape->expr, text_bytes)
                                            : split(splitter, shape->expr);
    result.length = split(splitter, shape->length);
    result.when = split(splitter, shape->when);
    for (unsigned i = 0; i < shape->part_count; i++) {
        struct shape part = split_shape(splitter, &shape->parts[i]);
        if (parts)
            parts[i] = part;
    }
    return result;
}

static bool capture_is_left_to_recorder(const struct capture *capture)
{
    return capture->is_from_entry || capture_known_value(capture) != KNOWN_NOT;
}

static struct shape split_capture(struct splitter *splitter, const struct capture *capture)
{
    struct shape result = {.expr = unknown(splitter)};

    if (capture->reads_code) {
        const struct expr *address = split(splitter, capture->expr->a);
        result = shape_of_number(capture->form,
                                 address ? expr_load(splitter->trees, address, WORD_BYTES) : NULL);
    } else if (!capture_is_left_to_recorder(capture) && !capture->is_withheld) {
        const struct shape *shape = capture_shape(splitter->site, capture);

        splitter->unmet.kernel |= !shape;
        result = shape ? split_shape(splitter, shape) : result;
    }
    result.name = capture->name;
    return result;
}

static int compare_ranges(const void *a, const void *b)
{
    const struct wanted_range *first = a, *second = b;
    return COMPARE(first->base, second->base) ?: COMPARE(first->start, second->start);
}

/* Joins the ranges that touch, and places them in the record. Returns where they end. */
static unsigned place_ranges(GArray *ranges)
{
    struct wanted_range *all = (void *)ranges->data;
    unsigned count = 0, end = sizeof(struct stub_record);

    g_array_sort(ranges, compare_ranges);
    FOR_EACH (struct wanted_range, range, ranges) {
        if (count && all[count - 1].base == range->base && range->start <= all[count - 1].end)
            all[count - 1].end = MAX(all[count - 1].end, range->end);
        else
            all[count++] = *range;
    }
    g_array_set_size(ranges, count);
    FOR_EACH (struct wanted_range, range, ranges) {
        range->at = end;
        end += range->end - range->start;
    }
    return end;
}

static struct splitter splitter_of(const struct site *site, GArray *ranges)
{
    return (struct splitter){
        .site = site, .arch = binary_arch(site->target->image->binary), .ranges = ranges};
}

struct unmet_needs raw_needs_of_capture(const struct site *site, const struct capture *capture)
{
    g_autoptr(GArray) ranges = ARRAY_OF(struct wanted_range);
    struct splitter splitter = splitter_of(site, ranges);

    split_capture(&splitter, capture);
    return splitter.unmet;
}

static unsigned take_all_registers(struct splitter *splitter)
{
    take_frame_word(splitter, FRAME_BIAS);
    return take_range(splitter, FRAME_ITSELF, 0, splitter->arch->register_count * WORD_BYTES);
}

static struct raw_field field_of(struct shape shape)
{
    struct raw_field field = {.shape = shape, .model = {.name = shape.name}};
    int64_t addend;

    if (shape.kind != SHAPE_NUMBER || shape.part_count || shape.is_cut)
        return field;
    const struct expr *word = expr_base(expr_low_bits(shape.expr, shape.form.size * 8), &addend);
    field.is_plain = word->op == EXPR_UNKNOWN;
    if (word->op != EXPR_LOAD || word->value < shape.form.size || word->a->op != EXPR_CONSTANT ||
        word->a->value - RECORD_ADDRESS > MOST_COPIED_BYTES)
        return field;
    field.is_plain = true;
    field.word_at = word->a->value - RECORD_ADDRESS;
    field.addend = addend;
    field.model = datum_of_bits(shape.form, 0);
    field.model.name = shape.name;
    field.model.meaning = shape.meaning;
    return field;
}

struct raw_layout raw_layout_new(struct arena *arena, const struct site *site,
                                 const struct watch *watch)
{
    g_autoptr(GArray) wanted = ARRAY_OF(struct wanted_range);
    struct splitter splitter = splitter_of(site, wanted);
    bool has_stack = stack_is_wanted(watch->stack_mode);
    struct raw_layout layout = {.field_count = site->captures->len};

    FOR_EACH (struct capture, capture, site->captures)
        split_capture(&splitter, capture);
    if (has_stack)
        take_all_registers(&splitter);
    splitter.vectors_at = place_ranges(wanted);
    splitter.trees = arena;

    g_autofree struct raw_field *fields = g_new0(struct raw_field, MAX(layout.field_count, 1));
    struct raw_range *ranges = arena_allocate(arena, (wanted->len + 1) * sizeof(*ranges));
    for (unsigned i = 0; i < layout.field_count; i++)
        fields[i] =
            field_of(split_capture(&splitter, &g_array_index(site->captures, struct capture, i)));
    FOR_EACH (struct wanted_range, range, wanted)
        ranges[layout.range_count++] =
            (struct raw_range){.base = range->base,
                               .words = (range->end - range->start) / WORD_BYTES,
                               .offset = (int32_t)range->start};
    layout.range_count++;
    layout.fields = arena_share(arena, fields, MAX(layout.field_count, 1) * sizeof(*fields));
    layout.ranges = ranges;
    layout.registers_at = has_stack ? take_all_registers(&splitter) : 0;
    layout.bias_at = take_frame_word(&splitter, FRAME_BIAS);
    layout.recipe = (struct recipe){
        .bytes = splitter.vectors_at + (splitter.has_vectors ? VECTOR_COUNT * VECTOR_BYTES : 0),
        .stack_bytes = has_stack ? watch->stack_bytes : 0,
        .is_shown = !watch->is_hidden,
        .has_vectors = splitter.has_vectors};
    layout.registers = splitter.registers;
    layout.unmet = splitter.unmet;
    return layout;
}
