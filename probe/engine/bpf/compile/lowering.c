#include "lowering.h"

#include "value/walk.h"

enum { MOST_OWN_TEXT_BYTES = 16384, MOST_SAVED_TEXT_BYTES = PAGE_BYTES + NAME_BYTES };
enum { MOST_REGISTER_BYTES = 34 * WORD_BYTES };

/* A range of memory that has been copied into the record. */
struct copied_range {
    const struct expr *base; /* NULL if `offset` is a constant address */
    enum expr_op base_op;
    int64_t offset;
    enum address_space space;
    struct input input;
    const struct copied_range *outer;
};

/* The context of the part of a shape that is being lowered. */
struct position_in_shape {
    struct stage *stage;
    const struct expr *when; /* Nothing here is read unless this holds; or NULL. */
    const struct copied_range *ranges;
    bool is_in_shape; /* A test is not, and is evaluated before any input has been read. */
};

struct lowering {
    struct arena *trees;
    struct stage own, entry;
    bool saves_addresses;
};

static unsigned rounded(unsigned bytes)
{
    return (bytes + WORD_BYTES - 1) / WORD_BYTES * WORD_BYTES;
}

static const struct expr *in_record(struct arena *trees, unsigned offset, unsigned size)
{
    return expr_load_in(trees, SPACE_RECORD, expr_constant(trees, offset), size);
}

#define HEAD_MEMBER(trees, input, member)                                                          \
    in_record(trees, (input)->head + offsetof(struct input_head, member),                          \
              sizeof(((struct input_head *)0)->member))

static const struct expr *if_read(struct arena *trees, const struct input *input,
                                  const struct expr *expr)
{
    return input->head
               ? expr_choose(trees, HEAD_MEMBER(trees, input, state), expr, expr_unknown(trees))
               : expr;
}

static bool can_fail(const struct expr *expr)
{
    if (!expr || expr->op == EXPR_REGISTER || expr->op == EXPR_CONSTANT)
        return false;
    bool is_total = expr->op == EXPR_ADD || expr->op == EXPR_BITS || expr->op == EXPR_SIGNED;
    return !is_total || can_fail(expr->a) || can_fail(expr->b);
}

/* A walk belongs to one value. It runs once, where its outermost part first needs it. */
static bool is_same_input(const struct input *a, const struct input *b)
{
    if (a->kind != b->kind || (a->kind != INPUT_WORD && a->kind != INPUT_LISTING))
        return false;
    if (a->kind == INPUT_LISTING || a->expr->op == EXPR_FOUND)
        return a->expr->op == b->expr->op && a->expr->walk == b->expr->walk;
    return expr_equal(a->expr, b->expr) && expr_equal(a->when, b->when);
}

static struct input add_input(struct lowering *lowering, struct stage *stage, struct input input)
{
    FOR_EACH (struct input, earlier, stage->inputs) {
        if (is_same_input(earlier, &input))
            return *earlier;
    }
    if (input.kind != INPUT_WORD || input.when || stage == &lowering->entry ||
        can_fail(input.expr)) {
        input.head = stage->fixed_end;
        stage->fixed_end += sizeof(struct input_head);
    }
    input.data = stage->fixed_end;
    if (input.kind == INPUT_WORD || input.kind == INPUT_BYTES || input.kind == INPUT_LISTING)
        stage->fixed_end += rounded(input.kind == INPUT_WORD ? WORD_BYTES : input.size);
    if (input.kind == INPUT_TEXT)
        stage->packed_bytes =
            MIN(stage->packed_bytes + input.extent.most_bytes + 2 * WORD_BYTES,
                stage == &lowering->entry ? MOST_SAVED_TEXT_BYTES : MOST_OWN_TEXT_BYTES);
    g_array_append_val(stage->inputs, input);
    return input;
}

static struct copied_range range_at(const struct expr *address, enum address_space space)
{
    struct copied_range range = {.space = space};
    range.base = expr_base(address, &range.offset);
    range.base_op = range.base->op;
    if (range.base_op == EXPR_ADDRESS || range.base_op == EXPR_CONSTANT) {
        range.offset += (int64_t)range.base->value;
        range.base = NULL;
    }
    return range;
}

/* Returns the copied range that contains these bytes, and their offset in the record; or NULL. */
static const struct copied_range *find_copied_range(const struct copied_range *ranges,
                                                    struct copied_range wanted, uint64_t size,
                                                    unsigned *offset)
{
    for (const struct copied_range *range = ranges; range; range = range->outer) {
        uint64_t inside = wanted.offset - range->offset;
        if (inside > range->input.size || size > range->input.size - inside ||
            range->space != wanted.space || range->base_op != wanted.base_op ||
            !expr_equal(range->base, wanted.base))
            continue;
        *offset = range->input.data + inside;
        return range;
    }
    return NULL;
}

static const struct expr *lower_number(struct lowering *lowering, struct position_in_shape position,
                                       const struct expr *expr);
static const struct expr *take_word(struct lowering *lowering, struct position_in_shape position,
                                    const struct expr *expr);
static const struct expr *rewrite(struct lowering *lowering, struct position_in_shape position,
                                  const struct expr *expr);

static struct input add_listing(struct lowering *lowering, struct position_in_shape position,
                                const struct expr *listed)
{
    const struct walk *walk = listed->walk;
    struct input input = {.kind = INPUT_LISTING,
                          .expr = expr_rebuild(lowering->trees, listed,
                                               rewrite(lowering, position, listed->a), NULL, NULL),
                          .when = position.when,
                          .size = (LISTED_FIRST_ITEM + walk->most_items * walk_item_words(walk)) *
                                  WORD_BYTES};

    return add_input(lowering, position.stage, input);
}

static const struct expr *word_of_listing(struct arena *trees, const struct input *listing,
                                          unsigned word)
{
    return if_read(trees, listing, in_record(trees, listing->data + word * WORD_BYTES, WORD_BYTES));
}

/*
 * Rewrites a tree for the BPF program to evaluate, so that it reuses what is in the record already.
 */
static const struct expr *rewrite(struct lowering *lowering, struct position_in_shape position,
                                  const struct expr *expr)
{
    struct arena *trees = lowering->trees;
    unsigned offset;

    if (expr && expr->op == EXPR_ADDRESS && lowering->saves_addresses &&
        position.stage != &lowering->entry)
        return lower_number(lowering, (struct position_in_shape){.stage = &lowering->entry}, expr);
    if (!expr || !expr->a)
        return expr;
    if (expr->op == EXPR_SAVED && position.stage == &lowering->entry)
        return expr_unknown(trees);
    if (expr->op == EXPR_SAVED)
        return lower_number(lowering, (struct position_in_shape){.stage = &lowering->entry},
                            expr->a);
    if (expr->op == EXPR_LISTED) {
        struct input listing = add_listing(lowering, position, expr);
        return word_of_listing(trees, &listing, expr->width);
    }
    const struct copied_range *range =
        expr->op == EXPR_LOAD ? find_copied_range(position.ranges, range_at(expr->a, expr->space),
                                                  expr->value, &offset)
                              : NULL;
    if (range)
        return if_read(trees, &range->input, in_record(trees, offset, expr->value));
    expr = expr_rebuild(trees, expr, rewrite(lowering, position, expr->a),
                        rewrite(lowering, position, expr->b), rewrite(lowering, position, expr->c));
    return expr->op == EXPR_FOUND && position.is_in_shape ? take_word(lowering, position, expr)
                                                          : expr;
}

static bool needs_target(const struct expr *expr)
{
    if (!expr)
        return false;
    if (expr->op == EXPR_LOAD)
        return expr->space != SPACE_RECORD;
    return expr->op == EXPR_REGISTER || expr->op == EXPR_ADDRESS || expr->op == EXPR_CONTEXT ||
           expr->op == EXPR_MATCH || expr->op == EXPR_PATH || expr->op == EXPR_FOUND ||
           expr->op == EXPR_DIGEST || needs_target(expr->a) || needs_target(expr->b) ||
           needs_target(expr->c);
}

/* Several members can be extracted from one recorded word. */
static const struct expr *take_word(struct lowering *lowering, struct position_in_shape position,
                                    const struct expr *expr)
{
    if (!needs_target(expr))
        return expr;
    if (expr->op == EXPR_BITS || expr->op == EXPR_SIGNED)
        return expr_rebuild(lowering->trees, expr, take_word(lowering, position, expr->a), NULL,
                            NULL);
    struct input word =
        add_input(lowering, position.stage,
                  (struct input){.kind = INPUT_WORD, .expr = expr, .when = position.when});
    return if_read(lowering->trees, &word, in_record(lowering->trees, word.data, WORD_BYTES));
}

/* Rewrites a tree for cprobe to evaluate, so that it reads only the record. */
static const struct expr *lower_number(struct lowering *lowering, struct position_in_shape position,
                                       const struct expr *expr)
{
    return take_word(lowering, position, rewrite(lowering, position, expr));
}

static struct position_in_shape only_if(struct arena *trees, struct position_in_shape position,
                                        const struct expr *test)
{
    position.when = position.when ? expr_binary(trees, EXPR_BOTH, position.when, test) : test;
    return position;
}

/*
 * Copies all of a shape's memory, unless an enclosing shape has done so. Gives `lowered` the
 * address of the copy.
 */
static struct copied_range copy_range(struct lowering *lowering, struct position_in_shape position,
                                      const struct shape *shape, struct shape *lowered)
{
    bool is_list = shape->kind == SHAPE_LIST || shape->kind == SHAPE_CHARACTERS;
    unsigned size = is_list ? shape->size * shape->part_count : shape->size, offset;
    struct copied_range own = range_at(shape->expr, shape->space);
    const struct copied_range *outer =
        shape->length ? NULL : find_copied_range(position.ranges, own, size, &offset);

    if (!outer) {
        own.outer = position.ranges;
        own.input = add_input(lowering, position.stage,
                              (struct input){.kind = INPUT_BYTES,
                                             .expr = rewrite(lowering, position, shape->expr),
                                             .length = lowered->length,
                                             .when = position.when,
                                             .space = shape->space,
                                             .size = size,
                                             .stride = shape->size});
        offset = own.input.data;
    }
    lowered->expr = if_read(lowering->trees, outer ? &outer->input : &own.input,
                            expr_constant(lowering->trees, offset));
    return outer && position.ranges ? *position.ranges : own;
}

static void lower_text(struct lowering *lowering, struct position_in_shape position,
                       const struct shape *shape, struct shape *lowered)
{
    struct arena *trees = lowering->trees;
    if (shape->size) {
        copy_range(lowering, position, shape, lowered);
        return;
    }
    struct input text =
        add_input(lowering, position.stage,
                  (struct input){.kind = INPUT_TEXT,
                                 .expr = rewrite(lowering, position, shape->expr),
                                 .length = rewrite(lowering, position, shape->length),
                                 .when = position.when,
                                 .space = shape->space,
                                 .extent = shape->extent});
    lowered->expr = if_read(
        trees, &text, expr_offset(trees, HEAD_MEMBER(trees, &text, offset), position.stage->start));
    lowered->length = HEAD_MEMBER(trees, &text, length);
    lowered->cut = shape->extent.is_all
                       ? NULL
                       : expr_binary(trees, EXPR_EQUAL, HEAD_MEMBER(trees, &text, state),
                                     expr_constant(trees, INPUT_CUT));
}

static struct shape lower(struct lowering *lowering, struct position_in_shape position,
                          const struct shape *shape);

static void lower_parts(struct lowering *lowering, struct position_in_shape position,
                        const struct shape *shape, struct shape *lowered)
{
    struct arena *trees = lowering->trees;
    struct shape *parts = shape_new_parts(trees, lowered, shape->part_count);

    for (unsigned i = 0; i < shape->part_count; i++) {
        const struct expr *when =
            shape->parts[i].when ? lower_number(lowering, position, shape->parts[i].when) : NULL;
        struct position_in_shape inner = when ? only_if(trees, position, when) : position;
        if (lowered->length)
            inner =
                only_if(trees, position,
                        expr_binary(trees, EXPR_LESS, expr_constant(trees, i), lowered->length));
        /* The default alternative is read only if no other was chosen. */
        for (unsigned earlier = 0; shape->kind == SHAPE_CHOICE && !when && earlier < i; earlier++)
            inner = only_if(trees, inner, expr_not(trees, parts[earlier].when));
        parts[i] = lower(lowering, inner, &shape->parts[i]);
        parts[i].when = when;
    }
}

/*
 * The elements are read after the walk, and may have been freed by then. So the walk is repeated
 * afterwards, and the list is unread unless it still has the same elements.
 */
static void confirm_listing(struct lowering *lowering, struct position_in_shape position,
                            const struct shape *shape, struct shape *lowered)
{
    struct arena *trees = lowering->trees;
    struct input listing = add_listing(lowering, position, shape->length);
    struct expr again = {
        .op = EXPR_DIGEST, .walk = listing.expr->walk, .a = listing.expr->a, .b = lowered->length};
    const struct expr *is_same =
        expr_binary(trees, EXPR_EQUAL, take_word(lowering, position, expr_of(trees, again)),
                    word_of_listing(trees, &listing, LISTED_DIGEST));

    lowered->length = expr_choose(trees, is_same, lowered->length, expr_unknown(trees));
    lowered->cut = expr_binary(trees, EXPR_EQUAL, HEAD_MEMBER(trees, &listing, state),
                               expr_constant(trees, INPUT_CUT));
}

static struct shape lower(struct lowering *lowering, struct position_in_shape position,
                          const struct shape *shape)
{
    struct shape lowered = *shape;
    struct copied_range range;

    if (shape->is_at_entry && position.stage != &lowering->entry)
        position = (struct position_in_shape){.stage = &lowering->entry};
    position.is_in_shape = true;
    if (shape->kind == SHAPE_TEXT) {
        lower_text(lowering, position, shape, &lowered);
        return lowered;
    }
    lowered.length = shape->length ? lower_number(lowering, position, shape->length) : NULL;
    if (shape->kind == SHAPE_NUMBER) {
        lowered.expr = lower_number(lowering, position, shape->expr);
    } else if (shape->expr && shape->size && shape->part_count) {
        range = copy_range(lowering, position, shape, &lowered);
        position.ranges = &range;
    } else {
        lowered.expr = NULL;
    }
    lower_parts(lowering, position, shape, &lowered);
    if (shape->length && shape->length->op == EXPR_LISTED)
        confirm_listing(lowering, position, shape, &lowered);
    return lowered;
}

/*
 * A withheld shape keeps its inputs from the entry, so that all exits of a function save the same
 * values.
 */
static struct shape lower_withheld(struct lowering *lowering, const struct shape *shape)
{
    struct shape unknown =
        shape_of_number(form_of_number(FORM_HEX, WORD_BYTES), expr_unknown(lowering->trees));

    lower(lowering, (struct position_in_shape){.stage = &lowering->own, .when = shape->when},
          shape);
    unknown.name = shape->name;
    return unknown;
}

static unsigned add_stack_input(struct lowering *lowering, enum input_kind kind, unsigned size)
{
    return add_input(lowering, &lowering->own, (struct input){.kind = kind, .size = size}).head;
}

/* Returns how many bytes the stack inputs can occupy. */
static unsigned add_stack_inputs(struct lowering *lowering, const struct lowering_request *request,
                                 struct stack_inputs *heads)
{
    const struct watch *watch = request->watch;
    if (!stack_is_wanted(watch->stack_mode))
        return 0;
    if (!request->is_user)
        heads->kernel_chain =
            add_stack_input(lowering, INPUT_KERNEL_CHAIN, MOST_CHAIN * WORD_BYTES);
    heads->registers = add_stack_input(lowering, INPUT_REGISTERS, MOST_REGISTER_BYTES);
    if (watch->stack_mode == STACK_FRAME_POINTERS)
        heads->frame_chain = add_stack_input(lowering, INPUT_FRAME_CHAIN, MOST_CHAIN * WORD_BYTES);
    heads->stack = add_stack_input(lowering, INPUT_STACK, watch->stack_bytes);
    if (watch->stack_mode == STACK_DWARF)
        heads->go_stack = add_stack_input(lowering, INPUT_GO_STACK, watch->stack_bytes);
    return 2 * MOST_CHAIN * WORD_BYTES + MOST_REGISTER_BYTES + watch->stack_bytes;
}

static struct stage new_stage(struct arena *arena, unsigned start, unsigned first_input)
{
    return (struct stage){
        .inputs = arena_adopt(arena, ARRAY_OF(struct input), (GDestroyNotify)g_array_unref),
        .start = start,
        .fixed_end = first_input};
}

static unsigned first_input_offset(const struct span_end *span)
{
    if (!span)
        return sizeof(struct record_header);
    return CARRIED_BLOCK_OFFSET +
           (span->role == SPAN_OPENS ? span->pairing->carried->block_bytes : 0);
}

static struct pairing_trees rewrite_pairing(struct lowering *lowering, struct pairing_trees trees)
{
    struct position_in_shape top = {.stage = &lowering->own};

    for (unsigned i = 0; i < MOST_SPAN_KEYS; i++)
        trees.key_words[i] = rewrite(lowering, top, trees.key_words[i]);
    trees.condition = rewrite(lowering, top, trees.condition);
    return trees;
}

/* The entry's stage begins with a word that holds its actual length. */
static struct record_layout lay_out(const struct lowering_request *request, unsigned entry_start)
{
    struct arena *arena = request->arena;
    struct lowering lowering = {.trees = arena,
                                .own =
                                    new_stage(arena, 0, first_input_offset(request->watch->span)),
                                .entry = new_stage(arena, entry_start, entry_start + WORD_BYTES),
                                .saves_addresses = request->saves_addresses};
    struct position_in_shape top = {.stage = &lowering.own};
    struct record_layout layout = {
        .shapes = arena_adopt(arena, g_ptr_array_new(), (GDestroyNotify)g_ptr_array_unref),
        .test = rewrite(&lowering, top, request->test)};

    layout.is_tested_at_entry =
        request->test && !request->delays_test && request->test->op == EXPR_SAVED &&
        lowering.entry.inputs->len == 1 &&
        request->test->a == g_array_index(lowering.entry.inputs, struct input, 0).expr;
    FOR_EACH_POINTER (const struct shape, shape, request->shapes) {
        struct shape lowered =
            shape->when ? lower_withheld(&lowering, shape) : lower(&lowering, top, shape);
        g_ptr_array_add(layout.shapes, arena_copy(arena, &lowered, sizeof(lowered)));
    }
    for (unsigned i = 0; i < HAZARD_COUNT; i++)
        layout.hazard_tests[i] = rewrite(&lowering, top, request->hazard_tests[i]);
    layout.pairing = rewrite_pairing(&lowering, request->pairing);
    layout.entry_check = rewrite(&lowering, top, request->entry_check);
    if (request->needs_entry && !lowering.entry.inputs->len)
        add_input(&lowering, &lowering.entry,
                  (struct input){.kind = INPUT_WORD, .expr = expr_constant(arena, 0)});
    unsigned stack_bytes = add_stack_inputs(&lowering, request, &layout.stack);
    layout.own = lowering.own;
    layout.entry = layout.saving = lowering.entry;
    layout.most_bytes =
        (layout.entry.inputs->len ? layout.entry.fixed_end + layout.entry.packed_bytes
                                  : layout.own.fixed_end) +
        layout.own.packed_bytes + stack_bytes + layout.pairing.opening_bytes;
    return layout;
}

const struct record_layout *record_layout_new(const struct lowering_request *request)
{
    struct record_layout layout = lay_out(request, sizeof(struct record_header));
    struct stage saving = layout.entry;

    /*
     * The first pass finds where the entry's stage goes in this site's record, and the second uses
     * that.
     */
    if (saving.inputs->len)
        layout = lay_out(request, layout.own.fixed_end);
    layout.saving = saving;
    return arena_copy(request->arena, &layout, sizeof(layout));
}
