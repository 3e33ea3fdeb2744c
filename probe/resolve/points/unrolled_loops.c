#include "unrolled_loops.h"

#include "binary/arch.h"
#include "binary/code.h"
#include "dwarf/source_files.h"
#include "regions.h"

enum { MOST_LINES_NAMED = 10 };
/* Compilers unroll only loops that stay well below these sizes. */
enum { MOST_BYTES_OF_LOOP = 2048, MOST_LINES_OF_LOOP = 1000 };
/* One expression may have two similar arithmetic instructions, but rarely two calls or stores. */
enum { LIKE_INSTRUCTIONS_OF_ONE_COPY = 2 };

/* The search of one function for lines with too few probes. */
struct search {
    struct image *image;
    const struct instance *function;
    const struct code *code;
    const struct instance **owners; /* The innermost inlined copy that holds each instruction. */
    GHashTable *probes;             /* Counts places by instance_line_key(). */
    GHashTable *lines;              /* The result. */
};

/* Counts the instructions with one mnemonic at one column of a line, in one copy of a function. */
struct likeness {
    const struct instance *instance;
    unsigned line, column, mnemonic;
    bool has_effect;
    unsigned count;
    uint64_t first, last; /* The addresses of the outermost two. */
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

static const struct instance *owner_of(const struct search *search, const struct instruction *at)
{
    return search->owners[code_index_of(search->code, at)] ?: search->function;
}

static bool uses_frame(const struct arch *arch, const struct instruction *at)
{
    return (at->slot_size && at->slot_base == (int)arch->stack_pointer) ||
           (at->flow == FLOW_NEXT && (at->writes & REGISTER_BIT(arch->stack_pointer)));
}

static GHashTable *count_like_instructions(const struct search *search)
{
    struct image *image = search->image;
    GHashTable *counts = g_hash_table_new_full(hash_likeness, is_same_likeness, g_free, NULL);
    const struct arch *arch = binary_arch(image->binary);

    FOR_EACH (struct instruction, at, search->code->instructions) {

        bool has_effect = at->flow == FLOW_CALL || at->stores;
        bool computes = at->flow == FLOW_NEXT && ((at->reads & at->writes) || at->reads_table);
        struct position position = source_position_at(image->info, at->address);
        if (uses_frame(arch, at) || !position.line || !(has_effect || computes))
            continue;

        struct likeness key = {.instance = owner_of(search, at),
                               .line = position.line,
                               .column = position.column,
                               .mnemonic = at->mnemonic,
                               .has_effect = has_effect,
                               .first = at->address};
        struct likeness *likeness = g_hash_table_lookup(counts, &key);
        if (!likeness) {
            likeness = g_memdup2(&key, sizeof(key));
            g_hash_table_add(counts, likeness);
        }
        likeness->count++;
        likeness->last = at->address;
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

/* Returns the struct range of each innermost loop without calls. Compilers unroll no others. */
static GArray *simple_loops_in(const struct code *code)
{
    GArray *loops = ARRAY_OF(struct range);
    uint64_t last_obstacle = 0;

    FOR_EACH (struct instruction, at, code->instructions) {
        bool jumps = at->flow == FLOW_BRANCH || at->flow == FLOW_JUMP;
        bool jumps_back = jumps && at->target <= at->address;
        if (jumps_back && at->flow == FLOW_BRANCH && at->target > last_obstacle &&
            at->address - at->target <= MOST_BYTES_OF_LOOP && code_at(code, at->target))
            g_array_append_val(loops, ((struct range){.start = at->target, .end = at->address}));
        if (jumps_back ? at->flow == FLOW_BRANCH : !jumps && at->flow != FLOW_NEXT)
            last_obstacle = at->address;
    }
    return loops;
}

/* Returns the loop whose instruction is repeated after it, or NULL. */
static const struct range *loop_with_remainder(const GArray *loops, const struct likeness *like)
{
    size_t before = count_elements_up_to(loops, like->first);
    const struct range *loop = before ? &g_array_index(loops, struct range, before - 1) : NULL;

    return loop && like->first <= loop->end && like->last > loop->end ? loop : NULL;
}

static size_t count_probes(GHashTable *probes, const struct instance *instance, unsigned line)
{
    return GPOINTER_TO_SIZE(g_hash_table_lookup(probes, instance_line_key(instance, line))
                                ?: g_hash_table_lookup(probes, instance_line_key(instance, 0)));
}

/* Some of the loop's lines may have no code left, so this adds all from its first to its last. */
static void add_lines_of_loop(const struct search *search, const struct range *loop,
                              const struct instance *instance)
{
    const struct code *code = search->code;
    unsigned least = UINT_MAX, most = 0;

    for (const struct instruction *at = code_at(code, loop->start); at && at->address <= loop->end;
         at = code_next(code, at)) {
        unsigned line = source_position_at(search->image->info, at->address).line;
        if (line && owner_of(search, at) == instance) {
            least = MIN(least, line);
            most = MAX(most, line);
        }
    }
    for (unsigned line = least; line <= most && line - least <= MOST_LINES_OF_LOOP; line++) {
        if (count_probes(search->probes, instance, line))
            g_hash_table_add(search->lines, KEY(line));
    }
}

/* Each turn of such a loop stands for several, even with gcc's marks of statements. */
static void find_vectorized_lines(const struct search *search, const GArray *loops)
{
    const struct arch *arch = binary_arch(search->image->binary);

    FOR_EACH (const struct range, loop, loops) {
        for (const struct instruction *at = code_at(search->code, loop->start);
             at && at->address <= loop->end; at = code_next(search->code, at)) {
            if (!at->moves_vector || at->reference || uses_frame(arch, at))
                continue;
            add_lines_of_loop(search, loop, owner_of(search, at));
            add_lines_of_loop(search, loop, owner_of(search, code_at(search->code, loop->end)));
        }
    }
}

/*
 * A loop whose number of turns is not known is unrolled with a remainder, which follows it and
 * repeats its instructions. The loop itself may then be simplified until it repeats nothing.
 */
static void find_unrolled_lines(const struct search *search, const GArray *loops)
{
    g_autoptr(GHashTable) counts = count_like_instructions(search);
    GHashTableIter iterator;

    g_hash_table_iter_init(&iterator, counts);
    for (void *key; g_hash_table_iter_next(&iterator, &key, NULL);) {
        const struct likeness *like = key;
        const struct range *loop = loop_with_remainder(loops, like);
        size_t count = count_probes(search->probes, like->instance, like->line);
        if (count && like->count > count * (like->has_effect ? 1 : LIKE_INSTRUCTIONS_OF_ONE_COPY) &&
            may_be_in_loop(search->image, search->function, search->code, like))
            g_hash_table_add(search->lines, KEY(like->line));
        if (loop)
            add_lines_of_loop(search, loop, like->instance);
    }
}

static void find_lines(struct search search)
{
    enum optimizer optimizer = function_optimizer(search.function);
    /* The kernel is built without vectors. */
    bool may_have_vectors =
        optimizer == OPTIMIZER_GCC && binary_kind(search.image->binary) == BINARY_PROGRAM;
    g_autoptr(Code) code = optimizer == OPTIMIZER_LLVM || may_have_vectors
                               ? code_around(search.image->binary, search.function->entry, NULL)
                               : NULL;
    if (!code)
        return;
    g_autoptr(GArray) loops = simple_loops_in(code);
    if (optimizer == OPTIMIZER_GCC && !loops->len)
        return;
    g_autofree const struct instance **owners = owners_of_code(search.function, code);

    search.code = code;
    search.owners = owners;
    find_vectorized_lines(&search, loops);
    if (optimizer == OPTIMIZER_LLVM)
        find_unrolled_lines(&search, loops);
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
            find_lines((struct search){.image = image,
                                       .function = place->instance->function,
                                       .probes = probes,
                                       .lines = lines});
    }

    g_autoptr(GArray) sorted = sorted_lines(lines);
    g_autoptr(GString) numbers = g_string_new(NULL);
    for (unsigned i = 0; i < MIN(sorted->len, MOST_LINES_NAMED); i++)
        g_string_append_printf(numbers, "%s%u", i ? ", " : "", g_array_index(sorted, unsigned, i));
    if (sorted->len)
        diagnostics_warn(diagnostics, WARNING_MISSED_HITS,
                         "A build with -fno-unroll-loops -fno-tree-vectorize has one copy.",
                         "%s may miss hits: the code of line%s %s%s is repeated, as in a "
                         "vectorized or unrolled loop, and the compiler has not marked each copy.",
                         name, sorted->len == 1 ? "" : "s", numbers->str,
                         sorted->len > MOST_LINES_NAMED ? ", .." : "");
}
