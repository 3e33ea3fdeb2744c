#include "filter_words.h"

#include "base/ranges.h"
#include "operators.h"
#include "texts.h"

/* These begin each record of tracefs. A BPF program finds a pointer in their place. */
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

/* The last is included. */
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

/* Each line is "ADDRESS KIND NAME", and perhaps a tab and a module. 0 if there is no such name. */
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

/* From the symbol at or before the address, up to the next one. */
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

bool compare_with_cpus(const struct evaluation *evaluation, const struct syntax *comparison,
                       struct operand *cpu, GError **error)
{
    struct arena *trees = evaluation->origin.trees;
    g_auto(GStrv) ranges = g_strsplit(comparison->parts[1]->word, ",", 0);
    const struct expr *test = expr_constant(trees, false);
    struct scalar number;

    if (strcmp(comparison->word, "&") != 0 || !type_is_integer(cpu->value.type))
        return FAIL(error, ERROR_FAILED, CPUS_USAGE);
    if (!scalar_of_operand(evaluation, cpu, "a CPU", &number, error))
        return false;
    for (char **range = ranges; *range && number.expr; range++) {
        char *end;
        uint64_t first = g_ascii_strtoull(*range, &end, 10);
        uint64_t last = *end ? g_ascii_strtoull(end + 1, NULL, 10) : first;
        if (last < first)
            return FAIL(error, ERROR_FAILED, "The range of CPUs %s runs backwards.", *range);
        test = expr_binary(trees, EXPR_EITHER, test, is_between(trees, number.expr, first, last));
    }
    *cpu = operand_of_truth(trees, number.expr ? test : NULL, number.why);
    return true;
}
