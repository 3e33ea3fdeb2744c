#include "engine/kernel_filter.h"

#include "kernel/running_kernel.h"
#include "value/text_match.h"

/* The kernel accepts a filter of one page, and the tracefs engine may add a clause. */
enum { MOST_FILTER_BYTES = 4000, MOST_PATTERN_BYTES = 255, WORD_BITS = 64 };

enum outcome { FAILS, HOLDS };

struct printer {
    const GArray *fields;
    struct arena *arena;
    bool is_partial, follows_pointer;
};

/*
 * A value that is the low `width` bits of `base`, extended by zeros or by the sign. `base` is NULL
 * if the value is not that simple.
 */
struct extension {
    const struct expr *base;
    unsigned width;
    bool is_signed;
};

static const char *print_truth(struct printer *printer, const struct expr *expr,
                               enum outcome wanted);

G_GNUC_PRINTF(2, 3) static const char *printed(struct printer *printer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return arena_adopt(printer->arena, text, g_free);
}

static const char *untranslatable(struct printer *printer)
{
    printer->is_partial = true;
    return NULL;
}

static enum outcome opposite(enum outcome outcome)
{
    return outcome == HOLDS ? FAILS : HOLDS;
}

static const char *as_wanted(struct printer *printer, const char *test, enum outcome wanted)
{
    return wanted == HOLDS || !test ? test : printed(printer, "!(%s)", test);
}

static uint64_t low_mask(unsigned width)
{
    return width >= WORD_BITS ? UINT64_MAX : (UINT64_C(1) << width) - 1;
}

static struct extension extension_of(const struct expr *expr)
{
    bool is_signed = expr->op == EXPR_SIGNED;
    if (!is_signed && (expr->op != EXPR_BITS || expr->value))
        return (struct extension){.base = expr,
                                  .width = expr->op == EXPR_LOAD ? expr->value * 8 : WORD_BITS};
    struct extension inner = extension_of(expr->a);
    if (expr->width <= inner.width)
        return (struct extension){.base = inner.base, .width = expr->width, .is_signed = is_signed};
    return is_signed || !inner.is_signed ? inner : (struct extension){0};
}

static bool can_be(struct extension number, uint64_t constant)
{
    uint64_t sign = number.is_signed ? UINT64_C(1) << (number.width - 1) : 0;
    return constant + sign <= low_mask(number.width);
}

/* The kernel's filters use the ids of the initial PID namespace. */
static const struct filter_field *field_of_context(enum context context)
{
    static const struct filter_field thread = {.name = "common_pid",
                                               .form = {.kind = FORM_SIGNED, .size = sizeof(int)}},
                                     cpu = {.name = "CPU",
                                            .form = {.kind = FORM_SIGNED, .size = sizeof(int)}},
                                     comm = {.name = "COMM", .kind = FILTER_TEXT};

    if (context == CONTEXT_TID)
        return running_kernel_shares_pids() ? &thread : NULL;
    return context == CONTEXT_CPU ? &cpu : context == CONTEXT_COMM ? &comm : NULL;
}

static const struct filter_field *field_at(const struct printer *printer, const struct expr *source)
{
    if (source && source->op == EXPR_CONTEXT)
        return field_of_context(source->value);
    FOR_EACH (struct filter_field, field, printer->fields) {
        if (expr_equal(field->source, source))
            return field;
    }
    return NULL;
}

/* Returns NULL unless the kernel's field has all of the number's bits. */
static const struct filter_field *field_of(const struct printer *printer, struct extension number)
{
    const struct filter_field *field = field_at(printer, number.base);
    return field && field->kind == FILTER_NUMBER && number.width <= field->form.size * 8 ? field
                                                                                         : NULL;
}

static const char *print_operation(struct printer *printer, const struct filter_field *field,
                                   const char *symbol, uint64_t bits)
{
    uint64_t constant = form_extend(field->form, bits);
    /* The kernel accepts this test of the CPU, and always finds it false. */
    if (*symbol == '&' && field == field_of_context(CONTEXT_CPU))
        return untranslatable(printer);
    if (field->form.kind == FORM_SIGNED)
        return printed(printer, "%s %s %" PRId64, field->name, symbol, (int64_t)constant);
    return printed(printer, "%s %s %" PRIu64, field->name, symbol, constant);
}

/* Prints a test of whether any bit of the mask is set. */
static const char *print_bits(struct printer *printer, struct extension number, uint64_t mask)
{
    const struct filter_field *field = field_of(printer, number);
    if (!field || (number.is_signed && mask > low_mask(number.width)))
        return untranslatable(printer);
    return print_operation(printer, field, "&", mask & low_mask(number.width));
}

/*
 * A system call's int is recorded in a long whose other bits are undefined, so each bit is tested
 * separately.
 */
static const char *print_equality(struct printer *printer, struct extension number,
                                  uint64_t constant)
{
    const struct filter_field *field = field_of(printer, number);
    if (!field || !can_be(number, constant))
        return untranslatable(printer);
    if (number.width == field->form.size * 8)
        return print_operation(printer, field, "==", constant);

    const char *text =
        as_wanted(printer, print_bits(printer, number, ~constant & low_mask(number.width)), FAILS);
    for (unsigned bit = 0; text && bit < number.width; bit++) {
        if (constant >> bit & 1)
            text =
                printed(printer, "%s && %s", text, print_bits(printer, number, UINT64_C(1) << bit));
    }
    return text;
}

static const char *print_order(struct printer *printer, const struct expr *less)
{
    bool is_swapped = less->a->op == EXPR_CONSTANT;
    const struct expr *constant = is_swapped ? less->a : less->b;
    struct extension number = extension_of(is_swapped ? less->b : less->a);
    const struct filter_field *field = field_of(printer, number);

    if (number.width == WORD_BITS)
        number.is_signed = less->op == EXPR_LESS;
    if (!field || constant->op != EXPR_CONSTANT || !can_be(number, constant->value) ||
        (number.is_signed && less->op != EXPR_LESS))
        return untranslatable(printer);
    if (number.width == field->form.size * 8 &&
        number.is_signed == (field->form.kind == FORM_SIGNED))
        return print_operation(printer, field, is_swapped ? ">" : "<", constant->value);
    if (number.is_signed && !is_swapped && !constant->value)
        return print_bits(printer, number, UINT64_C(1) << (number.width - 1));
    return untranslatable(printer);
}

static bool has_only_plain_sets(const char *glob)
{
    for (const char *part = glob; *part; part += glob_part_length(part)) {
        if (*part == '[' && memchr(part, '\\', glob_part_length(part)))
            return false;
    }
    return !strstr(glob, "[^") && !strstr(glob, "[:");
}

/*
 * A filter has no escapes, so a string must not contain the quote that encloses it. The kernel also
 * treats a glob that begins with a digit as a literal, treats a backslash in a set as a member, and
 * looks for a suffix at the end of an array rather than at the end of the string in it.
 */
static bool kernel_matches_alike(const struct filter_field *field, const struct text_test *test)
{
    const char *pattern = test->pattern;
    if (test->inner_zeros || strlen(pattern) > MOST_PATTERN_BYTES ||
        (strchr(pattern, '"') && strchr(pattern, '\'')) ||
        (field->kind == FILTER_TEXT && strlen(pattern) >= test->extent.most_bytes))
        return false;
    if (!test->is_glob)
        return true;
    return *pattern != '!' && !g_ascii_isdigit(*pattern) && has_only_plain_sets(pattern) &&
           (field->kind != FILTER_TEXT || glob_is_prefix(pattern));
}

/* A string that the kernel cannot read fails every comparison, even with the glob "*". */
static const char *print_match(struct printer *printer, const struct expr *match,
                               enum outcome wanted)
{
    const struct filter_field *field = match->b ? NULL : field_at(printer, match->a);
    const struct text_test *test = match->test;
    if (!field || field->kind == FILTER_NUMBER || !kernel_matches_alike(field, test))
        return untranslatable(printer);

    bool is_user = field->kind == FILTER_USER_POINTER || match->space == SPACE_USER;
    char quote = strchr(test->pattern, '"') ? '\'' : '"';
    const char *name = printed(printer, "%s%s", field->name, is_user ? ".ustring" : "");
    const char *text = printed(printer, "%s %s %c%s%c", name, test->is_glob ? "~" : "==", quote,
                               test->pattern, quote);
    if (field->kind == FILTER_TEXT)
        return as_wanted(printer, text, wanted);
    printer->follows_pointer = true;
    return wanted == HOLDS ? text : printed(printer, "%s ~ \"*\" && !(%s)", name, text);
}

/* If both operands must hold, either one alone is enough to reject hits. */
static const char *print_logic(struct printer *printer, const struct expr *logic,
                               enum outcome wanted)
{
    bool needs_both = (logic->op == EXPR_BOTH) == (wanted == HOLDS);
    const char *a = print_truth(printer, logic->a, wanted);
    const char *b = print_truth(printer, logic->b, wanted);

    if (a && b)
        return printed(printer, "(%s) %s (%s)", a, needs_both ? "&&" : "||", b);
    return needs_both ? a ?: b : NULL;
}

static const char *print_equal(struct printer *printer, const struct expr *equal,
                               enum outcome wanted)
{
    bool is_swapped = equal->a->op == EXPR_CONSTANT;
    const struct expr *constant = is_swapped ? equal->a : equal->b;
    const struct expr *other = is_swapped ? equal->b : equal->a;

    if (constant->op != EXPR_CONSTANT)
        return untranslatable(printer);
    if (!constant->value)
        return print_truth(printer, other, opposite(wanted));
    return as_wanted(printer, print_equality(printer, extension_of(other), constant->value),
                     wanted);
}

/*
 * Returns a filter that passes every hit for which the expression has the `wanted` outcome. NULL
 * passes all hits.
 */
static const char *print_truth(struct printer *printer, const struct expr *expr,
                               enum outcome wanted)
{
    struct extension number = extension_of(expr);
    const struct expr *base = number.base;

    switch (base ? base->op : EXPR_UNKNOWN) {
    case EXPR_BOTH:
    case EXPR_EITHER:
        return print_logic(printer, base, wanted);
    case EXPR_EQUAL:
        return print_equal(printer, base, wanted);
    case EXPR_LESS:
    case EXPR_LESS_UNSIGNED:
        return as_wanted(printer, print_order(printer, base), wanted);
    case EXPR_MATCH:
        return print_match(printer, base, wanted);
    case EXPR_AND:
        if (base->b->op != EXPR_CONSTANT)
            return untranslatable(printer);
        return as_wanted(
            printer,
            print_bits(printer, extension_of(base->a), base->b->value & low_mask(number.width)),
            wanted);
    default:
        return as_wanted(printer, print_equality(printer, number, 0), opposite(wanted));
    }
}

struct kernel_filter kernel_filter_of(const struct expr *test, const GArray *fields,
                                      struct arena *arena)
{
    struct printer printer = {.fields = fields, .arena = arena};
    struct kernel_filter filter = {.text = print_truth(&printer, test, HOLDS)};

    filter.is_exact = !printer.is_partial;
    if (printer.follows_pointer && filter.is_exact)
        filter.undecided =
            printed(&printer, "!(%s) && !(%s)", filter.text, print_truth(&printer, test, FAILS));
    bool hides_undecided = printer.follows_pointer && !filter.is_exact;
    if (!filter.text || hides_undecided ||
        strlen(filter.undecided ?: filter.text) > MOST_FILTER_BYTES)
        return (struct kernel_filter){0};
    return filter;
}
