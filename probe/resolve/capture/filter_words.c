#include "filter_words.h"

#include "../expression/operators.h"
#include "../expression/texts.h"
#include "base/ranges.h"

enum { WORD_BITS = 64, MOST_MASK_WORDS = 8192 / WORD_BITS };

/* These fields begin each tracefs record. A BPF program sees a pointer in their place. */
static const struct header_field {
    const char *name;
    unsigned offset, size;
} header_fields[] = {{.name = "common_type", .offset = 0, .size = 2},
                     {.name = "common_flags", .offset = 2, .size = 1},
                     {.name = "common_preempt_count", .offset = 3, .size = 1}};

static const struct header_field *header_field_named(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(header_fields); i++) {
        if (strcmp(header_fields[i].name, name) == 0)
            return &header_fields[i];
    }
    return NULL;
}

bool is_header_field(const char *name)
{
    return header_field_named(name);
}

bool operand_of_header_field(const struct evaluation *evaluation, const char *name,
                             struct operand *result, GError **error)
{
    struct arena *trees = evaluation->origin.trees;
    const struct header_field *field = header_field_named(name);

    if (!evaluation->is_interpreted)
        return FAIL(error, ERROR_NEEDS_TRACEFS, "needs %s, which a BPF program cannot read", name);
    result->value = value_in_memory(
        trees, type_of_integer(TYPE_UNSIGNED, field->size),
        expr_offset(trees, expr_context(trees, CONTEXT_EVENT), field->offset), NULL);
    return true;
}

bool is_filter_suffix(const struct syntax *member, const char *name, const struct operand *object)
{
    const struct type *type = object->value.type;
    return syntax_is(member, SYNTAX_MEMBER, name) &&
           (type_is_integer(type) || (type_is_address(type) && !type_is_record(type_target(type))));
}

bool apply_ustring(const struct evaluation *evaluation, struct operand *pointer, GError **error)
{
    const struct shape *text = text_of_operand(evaluation, pointer);
    if (!text)
        return FAIL(error, ERROR_FAILED, ".ustring takes a pointer to char.");
    struct shape *in_user_space = arena_copy(evaluation->origin.trees, text, sizeof(*text));
    in_user_space->space = SPACE_USER;
    *pointer = (struct operand){.shape = in_user_space};
    return true;
}

/* Builds the test first <= number <= last. */
static const struct expr *is_between(struct arena *trees, const struct expr *number, uint64_t first,
                                     uint64_t last)
{
    return expr_binary(trees, EXPR_LESS_UNSIGNED, expr_offset(trees, number, -first),
                       expr_constant(trees, last - first + 1));
}

static const char *next_line(const char *line)
{
    const char *end = strchrnul(line, '\n');
    return *end ? end + 1 : end;
}

/* Returns 0 for an unknown name. Each line is "ADDRESS KIND NAME", perhaps with a tab and a
 * module. */
static uint64_t kallsyms_address_of(const char *kallsyms, const char *name)
{
    for (const char *line = kallsyms; *line; line = next_line(line)) {
        char *end;
        uint64_t address = g_ascii_strtoull(line, &end, 16);
        const char *own = end + strnlen(end, strlen(" T "));
        if (strcspn(own, "\t\n") == strlen(name) && strncmp(own, name, strlen(name)) == 0)
            return address;
    }
    return 0;
}

/* Returns the range from the symbol at or before the address up to the next symbol. */
static struct range kallsyms_range_at(const char *kallsyms, uint64_t address)
{
    struct range range = {.end = UINT64_MAX};
    for (const char *line = kallsyms; *line; line = next_line(line)) {
        uint64_t start = g_ascii_strtoull(line, NULL, 16);
        if (start <= address)
            range.start = MAX(range.start, start);
        else
            range.end = MIN(range.end, start);
    }
    return range;
}

bool compare_with_function(const struct evaluation *evaluation, const struct syntax *comparison,
                           struct operand *address, GError **error)
{
    struct arena *trees = evaluation->origin.trees;
    const struct syntax *function = comparison->parts[1];
    bool is_negated = strcmp(comparison->word, "!=") == 0;
    struct scalar number;

    if ((!is_negated && strcmp(comparison->word, "==") != 0) ||
        (function->kind != SYNTAX_NAME && function->kind != SYNTAX_NUMBER) || !evaluation->targets)
        return FAIL(error, ERROR_FAILED,
                    ".function is compared with a kernel function's name, by == or !=.");
    if (!scalar_of_operand(evaluation, address, "an address", &number, error))
        return false;
    const char *kallsyms = targets_kallsyms(evaluation->targets);
    struct range code = kallsyms_range_at(
        kallsyms, function->number ?: kallsyms_address_of(kallsyms, function->word));
    if (!code.start)
        return FAIL(error, ERROR_FAILED, "/proc/kallsyms has no address for '%s'.", function->word);

    const struct expr *test =
        number.expr ? is_between(trees, number.expr, code.start, code.end - 1) : NULL;
    *address =
        operand_of_truth(trees, test && is_negated ? expr_not(trees, test) : test, number.why);
    return true;
}

/* Parses a list such as "0-3,8" into an array of struct range. */
static GArray *cpu_ranges_of(const char *list, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(list, ",", 0);
    g_autoptr(GArray) ranges = ARRAY_OF(struct range);

    for (char **part = parts; *part; part++) {
        char *end;
        uint64_t first = g_ascii_strtoull(*part, &end, 10);
        uint64_t last = *end ? g_ascii_strtoull(end + 1, NULL, 10) : first;
        if (last < first)
            return FAIL_NULL(error, ERROR_FAILED, "The range of CPUs %s runs backwards.", *part);
        if (last > INT_MAX)
            return FAIL_NULL(error, ERROR_FAILED, "%s is too large for a CPU.", *part);
        struct range range = {.start = first, .end = last + 1};
        g_array_append_val(ranges, range);
    }
    return g_steal_pointer(&ranges);
}

enum set_test { SETS_INTERSECT, SETS_ARE_EQUAL };

/* A CPU number is treated as the set that contains only that CPU. */
static const struct expr *test_cpu(struct arena *trees, const struct expr *cpu,
                                   const GArray *ranges, enum set_test kind)
{
    bool wants_all = kind == SETS_ARE_EQUAL;
    const struct expr *test = expr_constant(trees, wants_all);

    FOR_EACH (struct range, range, ranges) {
        if (wants_all && range->end - range->start > 1)
            return expr_constant(trees, false);
        test = expr_binary(trees, wants_all ? EXPR_BOTH : EXPR_EITHER, test,
                           is_between(trees, cpu, range->start, range->end - 1));
    }
    return test;
}

static uint64_t mask_word(const GArray *ranges, uint64_t index)
{
    uint64_t word = 0;
    FOR_EACH (struct range, range, ranges) {
        for (uint64_t cpu = MAX(range->start, index * WORD_BITS);
             cpu < MIN(range->end, (index + 1) * WORD_BITS); cpu++)
            word |= UINT64_C(1) << cpu % WORD_BITS;
    }
    return word;
}

static const struct expr *test_mask(struct arena *trees, const struct expr *address, uint64_t words,
                                    const GArray *ranges, enum set_test kind)
{
    const struct expr *test = expr_constant(trees, kind == SETS_ARE_EQUAL);

    FOR_EACH (struct range, range, ranges) {
        if (kind == SETS_ARE_EQUAL && range->end > words * WORD_BITS)
            return expr_constant(trees, false);
    }
    for (uint64_t i = 0; i < words; i++) {
        const struct expr *listed = expr_constant(trees, mask_word(ranges, i));
        const struct expr *own =
            expr_load(trees, expr_offset(trees, address, i * sizeof(uint64_t)), sizeof(uint64_t));
        if (kind == SETS_ARE_EQUAL)
            test = expr_binary(trees, EXPR_BOTH, test, expr_binary(trees, EXPR_EQUAL, own, listed));
        else if (listed->value)
            test = expr_binary(trees, EXPR_EITHER, test, expr_binary(trees, EXPR_AND, own, listed));
    }
    return test;
}

/* Returns 0 unless the type is an array of unsigned long, as the kernel's bitmaps are. */
static uint64_t count_mask_words(const struct type *type)
{
    const struct type *word = type_kind(type) == TYPE_ARRAY ? type_target(type) : NULL;
    bool is_mask = type_kind(word) == TYPE_UNSIGNED && type_size(word) == sizeof(uint64_t);
    return is_mask && type_array_layout(type).count <= MOST_MASK_WORDS
               ? type_array_layout(type).count
               : 0;
}

bool compare_with_cpus(const struct evaluation *evaluation, const struct syntax *comparison,
                       struct operand *subject, GError **error)
{
    struct arena *trees = evaluation->origin.trees;
    const char *symbol = comparison->word;
    enum set_test kind = *symbol == '&' ? SETS_INTERSECT : SETS_ARE_EQUAL;
    uint64_t words = count_mask_words(subject->value.type);
    const struct expr *test = NULL;
    struct scalar scalar;

    if (!g_strv_contains((const char *[]){"&", "==", "!=", NULL}, symbol) ||
        (!words && !type_is_integer(subject->value.type)))
        return FAIL(error, ERROR_FAILED, CPUS_USAGE);
    g_autoptr(GArray) ranges = cpu_ranges_of(comparison->parts[1]->word, error);
    if (!ranges || !scalar_of_operand(evaluation, subject, "a CPU", &scalar, error))
        return false;
    if (scalar.expr)
        test = words ? test_mask(trees, scalar.expr, words, ranges, kind)
                     : test_cpu(trees, scalar.expr, ranges, kind);
    *subject =
        operand_of_truth(trees, test && *symbol == '!' ? expr_not(trees, test) : test, scalar.why);
    return true;
}
