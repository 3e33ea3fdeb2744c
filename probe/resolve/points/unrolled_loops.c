#include "unrolled_loops.h"

#include "binary/arch.h"
#include "binary/code.h"
#include "dwarf/source_files.h"
#include "regions.h"

enum { MOST_LINES_NAMED = 10 };
/* One expression may have two similar arithmetic instructions, but rarely two calls or stores. */
enum { LIKE_INSTRUCTIONS_OF_ONE_COPY = 2 };

/* Counts the instructions with one mnemonic at one column of a line, in one copy of a function. */
struct likeness {
    const struct instance *instance;
    unsigned line, column, mnemonic;
    bool has_effect;
    unsigned count;
};

static unsigned hash_likeness(const void *data)
{
    const struct likeness *key = data;
    return ((g_direct_hash(key->instance) * 31 + key->line) * 31 + key->column) * 31 +
           key->mnemonic;
}

static int is_same_likeness(const void *a, const void *b)
{
    const struct likeness *first = a, *second = b;
    return first->instance == second->instance && first->line == second->line &&
           first->column == second->column && first->mnemonic == second->mnemonic &&
           first->has_effect == second->has_effect;
}

/* Returns the innermost instance that holds each instruction. The caller frees the array. */
static const struct instance **owners_of_code(const struct instance *function,
                                              const struct code *code)
{
    const struct instance **owners = g_new0(const struct instance *, code->instructions->len);
    g_autoptr(GPtrArray) instances = instances_within(function);

    FOR_EACH_POINTER (const struct instance, instance, instances) {
        g_autoptr(GArray) ranges = instance_ranges(instance);
        FOR_EACH (struct range, range, ranges) {
            for (const struct instruction *at = code_at(code, range->start);
                 at && at->address < range->end; at = code_next(code, at))
                owners[code_index_of(code, at)] = instance;
        }
    }
    return owners;
}

static GHashTable *count_like_instructions(struct image *image, const struct instance *function,
                                           const struct code *code)
{
    GHashTable *counts = g_hash_table_new_full(hash_likeness, is_same_likeness, g_free, NULL);
    g_autofree const struct instance **owners = owners_of_code(function, code);
    const struct arch *arch = binary_arch(image->binary);

    FOR_EACH (struct instruction, at, code->instructions) {
        bool uses_frame = at->slot_size && at->slot_base == (int)arch->stack_pointer;
        bool has_effect = at->flow == FLOW_CALL || at->stores;
        bool computes = at->flow == FLOW_NEXT && ((at->reads & at->writes) || at->reads_table);
        struct position position = source_position_at(image->info, at->address);
        if (uses_frame || !position.line || !(has_effect || computes))
            continue;

        struct likeness key = {.instance = owners[code_index_of(code, at)] ?: function,
                               .line = position.line,
                               .column = position.column,
                               .mnemonic = at->mnemonic,
                               .has_effect = has_effect};
        struct likeness *likeness = g_hash_table_lookup(counts, &key);
        if (!likeness) {
            likeness = g_memdup2(&key, sizeof(key));
            g_hash_table_add(counts, likeness);
        }
        likeness->count++;
    }
    return counts;
}

static bool has_backward_jump(const struct code *code)
{
    FOR_EACH (struct instruction, at, code->instructions) {
        if ((at->flow == FLOW_BRANCH || at->flow == FLOW_JUMP) && at->target <= at->address &&
            code_at(code, at->target))
            return true;
    }
    return code->has_indirect_jump;
}

/*
 * The stores that fill a struct look exactly like those of a fully unrolled loop, so only the
 * source can rule a loop out. The pattern also matches labels, and macros such as list_for_each.
 * Whenever the source cannot be checked, the line may be in a loop.
 */
static bool may_be_in_loop(struct image *image, const struct instance *function,
                           const struct code *code, const struct likeness *like)
{
    static const char loop_pattern[] = "for|while|loop|each|repeat|unroll|\\bdo\\b|^\\s*\\w+:(?!:)";
    struct position declared = instance_declaration(function);

    if (like->instance != function || !declared.file || !declared.line ||
        like->line < declared.line || has_backward_jump(code))
        return true;
    const struct source_text *source = source_text_of(image->info, declared.file, NULL);
    if (!source || source->doubt || like->line > source->line_count)
        return true;
    for (unsigned line = declared.line; line <= like->line; line++) {
        if (g_regex_match_simple(loop_pattern, source->lines[line - 1],
                                 G_REGEX_RAW | G_REGEX_CASELESS, 0))
            return true;
    }
    return false;
}

/* Adds the lines with too few probes to `lines`. `probes` counts places by instance_line_key(). */
static void find_lines(struct image *image, const struct instance *function, GHashTable *probes,
                       GHashTable *lines)
{
    g_autoptr(Code) code = function_optimizer(function) == OPTIMIZER_LLVM
                               ? code_around(image->binary, function->entry, NULL)
                               : NULL;
    if (!code)
        return;
    g_autoptr(GHashTable) counts = count_like_instructions(image, function, code);
    GHashTableIter iterator;

    g_hash_table_iter_init(&iterator, counts);
    for (void *key; g_hash_table_iter_next(&iterator, &key, NULL);) {
        const struct likeness *like = key;
        size_t count = GPOINTER_TO_SIZE(
            g_hash_table_lookup(probes, instance_line_key(like->instance, like->line))
                ?: g_hash_table_lookup(probes, instance_line_key(like->instance, 0)));
        if (count && like->count > count * (like->has_effect ? 1 : LIKE_INSTRUCTIONS_OF_ONE_COPY) &&
            may_be_in_loop(image, function, code, like))
            g_hash_table_add(lines, KEY(like->line));
    }
}

static GArray *places_of(const GArray *sites, unsigned first)
{
    GArray *places = ARRAY_OF(struct place);
    size_t size = g_array_get_element_size((GArray *)sites);

    for (unsigned i = first; i < sites->len; i++) {
        const struct place *place = &((const struct site *)(void *)(sites->data + i * size))->place;
        if (place->instance && (place->line || instance_is_inlined(place->instance)))
            g_array_append_val(places, *place);
    }
    return places;
}

void warn_of_unrolled_loops(struct image *image, const GArray *sites, unsigned first,
                            const char *name, struct diagnostics *diagnostics)
{
    g_autoptr(GArray) places = places_of(sites, first);
    g_autoptr(GHashTable) probes = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) functions = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) lines = g_hash_table_new(NULL, NULL);

    FOR_EACH (struct place, place, places) {
        void *key = instance_line_key(place->instance, place->line);
        g_hash_table_insert(probes, key,
                            KEY(GPOINTER_TO_SIZE(g_hash_table_lookup(probes, key)) + 1));
    }
    FOR_EACH (struct place, place, places) {
        if (g_hash_table_add(functions, (void *)place->instance->function))
            find_lines(image, place->instance->function, probes, lines);
    }

    g_autoptr(GArray) sorted = sorted_lines(lines);
    g_autoptr(GString) numbers = g_string_new(NULL);
    for (unsigned i = 0; i < MIN(sorted->len, MOST_LINES_NAMED); i++)
        g_string_append_printf(numbers, "%s%u", i ? ", " : "", g_array_index(sorted, unsigned, i));
    if (sorted->len)
        diagnostics_warn(diagnostics, WARNING_MISSED_HITS,
                         "A build with -fno-unroll-loops -fno-vectorize has one copy.",
                         "%s may miss hits: the code of line%s %s%s is repeated, as in an unrolled "
                         "loop, and the compiler has not marked each copy.",
                         name, sorted->len == 1 ? "" : "s", numbers->str,
                         sorted->len > MOST_LINES_NAMED ? ", .." : "");
}
