#include "resolve/nearest.h"

#include "binary/go_code.h"
#include "binary/symbols.h"
#include "go_names.h"

enum { LONGEST_COMPARED = 128, MOST_LISTED = 12 };

struct nearest nearest_to(const char *wanted)
{
    size_t length = strlen(wanted);
    return (struct nearest){
        .wanted = wanted, .length = length, .tolerance = CLAMP((length + 1) / 4, 1, 3)};
}

/*
 * Returns the edit distance, in which swapping two adjacent characters counts as one edit. It stops
 * early once the distance is known to exceed `limit`.
 */
static unsigned distance(const char *a, size_t a_length, const char *b, size_t b_length,
                         unsigned limit)
{
    uint8_t rows[3][LONGEST_COMPARED + 1];
    for (size_t j = 0; j <= b_length; j++)
        rows[0][j] = j;
    for (size_t i = 1; i <= a_length; i++) {
        uint8_t *row = rows[i % 3], *above = rows[(i + 2) % 3], *second_above = rows[(i + 1) % 3];
        unsigned least = row[0] = i;
        for (size_t j = 1; j <= b_length; j++) {
            unsigned cost =
                MIN(MIN(above[j], row[j - 1]) + 1, above[j - 1] + (a[i - 1] != b[j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                cost = MIN(cost, second_above[j - 2] + 1U);
            row[j] = cost;
            least = MIN(least, cost);
        }
        if (least > limit)
            return least;
    }
    return rows[a_length % 3][b_length];
}

static uint64_t letters_in(const char *name)
{
    uint64_t letters = 0;
    for (; *name; name++)
        letters |= UINT64_C(1) << (*name & 63);
    return letters;
}

/*
 * Suggests the functions that the kernel's macros generate for a system call: __do_sys_close has
 * the code, and __x64_sys_close calls it.
 */
static void consider_as_system_call(struct nearest *nearest, const char *name, size_t length)
{
    static const struct {
        const char *text;
        unsigned distance;
    } prefixes[] = {{.text = "__do_"},
                    {.text = "__do_sys_"},
                    {.text = "__x64_", .distance = 1},
                    {.text = "__arm64_", .distance = 1}};

    if (*name != '_' || length <= nearest->length ||
        strcmp(name + length - nearest->length, nearest->wanted) != 0)
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
        if (length == strlen(prefixes[i].text) + nearest->length &&
            g_str_has_prefix(name, prefixes[i].text))
            nearest_rank(nearest, name, prefixes[i].distance);
    }
}

/* If the names are too far apart, the result is just some number above the tolerance. */
static unsigned distance_from_wanted(const struct nearest *nearest, const char *name, size_t length)
{
    unsigned limit = nearest->tolerance;
    if (MAX(length, nearest->length) > LONGEST_COMPARED || length > nearest->length + limit ||
        nearest->length > length + limit)
        return limit + 1;
    /* One edit changes at most two bits of the letter set. This cheap test rejects most names. */
    if ((unsigned)__builtin_popcountll(letters_in(name) ^ letters_in(nearest->wanted)) > 2 * limit)
        return limit + 1;
    return distance(nearest->wanted, nearest->length, name, length, limit);
}

void nearest_consider(struct nearest *nearest, const char *name)
{
    size_t length = strlen(name);
    /* Since Linux 6.10, kmalloc and similar names are macros for functions with this suffix. */
    if (length == nearest->length + strlen("_noprof") && g_str_has_suffix(name, "_noprof") &&
        g_str_has_prefix(name, nearest->wanted))
        nearest_rank(nearest, name, 0);
    consider_as_system_call(nearest, name, length);
    unsigned found = distance_from_wanted(nearest, name, length);
    nearest->has_seen_wanted |= !found;
    if (found && found <= nearest->tolerance)
        nearest_rank(nearest, name, found);
}

void nearest_rank(struct nearest *nearest, const char *name, unsigned found)
{
    unsigned slot = 0;
    for (unsigned i = 0; i < nearest->count; i++) {
        if (strcmp(nearest->names[i], name) == 0)
            return;
        slot += nearest->distances[i] <= found;
    }
    nearest->count = MIN(nearest->count + 1, MOST_CANDIDATES);
    for (unsigned i = nearest->count - 1; i > slot; i--) {
        nearest->names[i] = nearest->names[i - 1];
        nearest->distances[i] = nearest->distances[i - 1];
    }
    if (slot < MOST_CANDIDATES) {
        nearest->names[slot] = name;
        nearest->distances[slot] = found;
    }
}

struct function_search {
    struct nearest *nearest;
    bool is_in_go;
    const char *go_module; /* the main module, or NULL */
};

/*
 * The user may have left out the package or the receiver. The program's own functions rank first.
 */
static void consider_as_go_name(const struct function_search *search, const char *name)
{
    struct nearest *nearest = search->nearest;
    g_autofree char *plain = go_name_plain(name);

    for (const char *tail = plain; (tail = strpbrk(tail, "./")) && *++tail;) {
        unsigned found = distance_from_wanted(nearest, tail, strlen(tail));
        if (found <= nearest->tolerance)
            nearest_rank(nearest, name, 2 * found + !go_name_is_of_module(name, search->go_module));
    }
}

static void consider(const char *name, void *data)
{
    const struct function_search *search = data;
    nearest_consider(search->nearest, name);
    if (search->is_in_go)
        consider_as_go_name(search, name);
}

/*
 * The debug information also names inline functions that have no code left, and cannot be probed.
 */
static void drop_those_without_code(struct nearest *nearest, struct image *image,
                                    const struct nearest *symbols)
{
    unsigned kept = 0;
    for (unsigned i = 0; i < nearest->count && kept < MOST_SUGGESTIONS; i++) {
        const char *name = nearest->names[i];
        bool is_symbol = false;
        for (unsigned j = 0; j < symbols->count; j++)
            is_symbol |= strcmp(symbols->names[j], name) == 0;
        if (is_symbol || instances_exist(image->source, name)) {
            nearest->names[kept] = name;
            nearest->distances[kept++] = nearest->distances[i];
        }
    }
    nearest->count = kept;
}

void nearest_consider_functions(struct nearest *nearest, struct image *image)
{
    size_t count;
    const struct symbol *symbols = symbols_all(image->binary, &count);
    bool is_in_go = binary_has_go_code(image->binary);
    g_autofree char *module = is_in_go ? go_main_module(image->binary) : NULL;
    struct function_search search = {.nearest = nearest, .is_in_go = is_in_go, .go_module = module};

    for (const struct symbol *symbol = symbols; symbol < symbols + count; symbol++) {
        if (symbol->type == SYMBOL_FUNCTION || symbol->type == SYMBOL_IFUNC) {
            g_autofree char *plain = strchr(symbol->name, '@') ? symbol_display_name(symbol) : NULL;
            consider(plain ? arena_keep_string(image->arena, plain) : symbol->name, &search);
        }
    }
    struct nearest among_symbols = *nearest;
    instances_each_name(image->source, consider, &search);
    drop_those_without_code(nearest, image, &among_symbols);
}

char *nearest_question(const struct nearest *nearest)
{
    unsigned count = MIN(nearest->count, MOST_SUGGESTIONS);
    if (!count)
        return NULL;
    GString *text = g_string_new("Did you mean ");
    for (unsigned i = 0; i < count; i++) {
        if (i)
            g_string_append(text, i + 1 < count ? ", " : " or ");
        g_string_append(text, nearest->names[i]);
    }
    return g_string_free(g_string_append_c(text, '?'), false);
}

char *nearest_among(const char *wanted, const GPtrArray *names)
{
    struct nearest nearest = nearest_to(wanted);
    FOR_EACH_POINTER (const char, name, names)
        nearest_consider(&nearest, name);
    if (nearest.count || !names->len)
        return nearest_question(&nearest);
    GString *text = g_string_new("There are:");
    for (unsigned i = 0; i < MIN(names->len, MOST_LISTED); i++)
        g_string_append_printf(text, "%s %s", i ? "," : "", (const char *)names->pdata[i]);
    return g_string_free(g_string_append(text, names->len > MOST_LISTED ? ", ..." : "."), false);
}
