#include "regions.h"

#include "binary/code.h"
#include "binary/go_code.h"
#include "binary/symbols.h"
#include "dwarf/folded_code.h"

#define GO_LOOP_BODY "-range"

static void clear_region(void *data)
{
    struct region *region = data;
    g_clear_pointer(&region->set.lines, g_array_unref);
    g_clear_pointer(&region->owners, g_hash_table_unref);
    g_hash_table_unref(region->known_holders);
    g_ptr_array_unref(region->holders);
    g_array_unref(region->called);
    g_ptr_array_unref(region->resumed);
    g_hash_table_unref(region->loop_bodies);
}

static GArray *regions_new(void)
{
    GArray *regions = ARRAY_OF(struct region);
    g_array_set_clear_func(regions, clear_region);
    return regions;
}

static struct region *region_for(GArray *regions, struct line_set set)
{
    for (unsigned i = regions->len; i-- > 0;) {
        struct region *region = &g_array_index(regions, struct region, i);
        if (region->set.file == set.file && region->set.origin == set.origin &&
            region->set.function == set.function)
            return region;
    }
    struct region region = {
        .set = set,
        .holders = g_ptr_array_new(),
        .known_holders = g_hash_table_new(NULL, NULL),
        .owners = set.function ? g_hash_table_new(NULL, NULL) : NULL,
        .called = ARRAY_OF(struct function_match),
        .resumed = g_ptr_array_new(),
        .loop_bodies = g_hash_table_new(NULL, NULL),
    };
    g_array_append_val(regions, region);
    return &g_array_index(regions, struct region, regions->len - 1);
}

static void add_copy(struct region *region, const struct function_match *match)
{
    const struct instance *holder = match->instance->function;
    g_hash_table_add(region->owners, (void *)match->instance);
    if (g_hash_table_add(region->known_holders, (void *)holder))
        g_ptr_array_add(region->holders, (void *)holder);
    if (!match->is_fragment || match->is_exact_symbol)
        g_array_append_val(region->called, *match);
}

static void add_part(struct region *region, const struct instance *part)
{
    add_copy(region,
             &(struct function_match){.instance = part, .entry = part->entry, .is_fragment = true});
}

static bool resumes_coroutine(struct image *image, const struct function_match *match)
{
    const struct symbol *symbol =
        match->is_fragment && !match->is_exact_symbol && !instance_is_inlined(match->instance)
            ? symbol_at(image->binary, match->entry)
            : NULL;
    return symbol && symbol_resumes_coroutine(symbol);
}

/* gcc's destroy function only sets a flag, and then calls the one that resumes the coroutine. */
static bool only_calls_resume(struct image *image, const struct function_match *match)
{
    g_autoptr(Code) code =
        resumes_coroutine(image, match) ? code_around(image->binary, match->entry, NULL) : NULL;

    if (!code || !g_str_has_suffix(symbol_at(image->binary, match->entry)->name, ".destroy"))
        return false;
    FOR_EACH (struct instruction, at, code->instructions) {
        const struct symbol *callee = at->target ? symbol_at(image->binary, at->target) : NULL;
        if (callee && callee->address == at->target && g_str_has_suffix(callee->name, ".actor"))
            return true;
    }
    return false;
}

/* A Rust async fn only creates a future. Its lines run in a compiler-generated function inside its
 * namespace. */
static void add_async_body(struct image *image, struct region *region,
                           const struct instance *function)
{
    g_autoptr(GPtrArray) bodies = instances_named(image->source, "{async_fn#0}", NULL);
    g_autofree char *scope = g_strconcat(instance_qualified_name(function), "::", NULL);

    for (unsigned i = 0; bodies && i < bodies->len; i++) {
        const struct instance *body = bodies->pdata[i];
        if (instance_declaration(body).file != region->set.file ||
            !g_str_has_prefix(instance_qualified_name(body), scope))
            continue;
        add_part(region, body);
        g_ptr_array_add(region->resumed, (void *)body);
    }
}

/*
 * Go names the body of a range-over-func loop "main.walk-range1", and one inside that
 * "main.walk-range1-range1". Where main.run has inlined the function, it is "main.run.walk-range1".
 */
static bool names_loop_body_of(const char *name, const char *function)
{
    const char *end = strstr(name, GO_LOOP_BODY), *last_part = strrchr(function, '.');
    size_t length = last_part ? strlen(last_part) : 0;

    return end && length && (size_t)(end - name) > length &&
           strncmp(end - length, last_part, length) == 0;
}

/* The loop of another function with the same name is in another file, or before this function. */
static void add_loop_body(struct region *region, const struct instance *function,
                          const struct instance *body)
{
    struct position declared = instance_declaration(body);
    size_t length = strlen(function->name);
    bool has_full_name = strncmp(body->name, function->name, length) == 0 &&
                         g_str_has_prefix(body->name + length, GO_LOOP_BODY);

    if (!has_full_name) {
        bool is_in_caller = false;
        FOR_EACH_POINTER (const struct instance, holder, region->holders)
            is_in_caller |= g_str_has_prefix(body->name, holder->name);
        if (!is_in_caller || !names_loop_body_of(body->name, function->name) ||
            declared.file != region->set.file || declared.line < region->set.origin)
            return;
    }
    g_hash_table_add(region->loop_bodies, (void *)body);
    add_part(region, body);
}

/* Returns the symbols of all range-over-func loop bodies that are not inlined. */
static GPtrArray *symbols_of_loop_bodies(struct image *image)
{
    GPtrArray *bodies = g_ptr_array_new();
    size_t count;
    const struct symbol *symbols = symbols_all(image->binary, &count);

    for (const struct symbol *symbol = symbols; symbol < symbols + count; symbol++) {
        if (symbol->type == SYMBOL_FUNCTION && strstr(symbol->name, GO_LOOP_BODY))
            g_ptr_array_add(bodies, (void *)symbol);
    }
    return bodies;
}

static void add_loop_bodies(struct image *image, struct region *region, const GPtrArray *symbols)
{
    if (!region->called->len)
        return;
    const struct instance *function =
        g_array_index(region->called, struct function_match, 0).instance;

    FOR_EACH_POINTER (const struct symbol, symbol, symbols) {
        g_autoptr(GPtrArray) chain = names_loop_body_of(symbol->name, function->name)
                                         ? instances_at(image->source, symbol->address)
                                         : NULL;
        if (chain && chain->len)
            add_loop_body(region, function, chain->pdata[chain->len - 1]);
    }
    for (unsigned i = 0; i < region->holders->len; i++) {
        g_autoptr(GPtrArray) inlined = instances_within(region->holders->pdata[i]);
        FOR_EACH_POINTER (const struct instance, instance, inlined) {
            if (names_loop_body_of(instance->name, function->name))
                add_loop_body(region, function, instance);
        }
    }
}

static bool add_function_regions(struct image *image, const struct point *point, const char *shown,
                                 GArray *regions, GError **error)
{
    g_autoptr(GArray) matches = functions_find(image, point, shown, error);
    if (!matches)
        return false;
    FOR_EACH (struct function_match, match, matches) {
        struct position declared = instance_declaration(match->instance);
        if (!declared.file || !declared.line || only_calls_resume(image, match))
            continue;
        struct region *region = region_for(
            regions, (struct line_set){.function = arena_keep_string(image->arena, match->name),
                                       .file = declared.file,
                                       .origin = declared.line});
        if (!region->holders->len && instance_language(match->instance) == LANGUAGE_RUST)
            add_async_body(image, region, match->instance);
        add_copy(region, match);
        if (resumes_coroutine(image, match))
            g_ptr_array_add(region->resumed, (void *)match->instance);
    }
    if (binary_has_go_code(image->binary)) {
        g_autoptr(GPtrArray) symbols = symbols_of_loop_bodies(image);
        FOR_EACH (struct region, region, regions)
            add_loop_bodies(image, region, symbols);
    }
    return regions->len ||
           FAIL(error, ERROR_NOT_FOUND, "Probe point '%s' not found. %s", shown,
                debug_info_trouble(image->info)
                    ?: "That function has no line information: it is assembly, was built without "
                       "-g, or is a copy that the compiler made of an identical one.");
}

GArray *regions_find(struct image *image, const struct point *point, const char *shown,
                     unsigned first, unsigned last, GError **error)
{
    g_autoptr(GArray) regions = regions_new();
    if (!debug_info_load(image->info, error))
        return NULL;
    if (point->kind == POINT_FUNCTION)
        return add_function_regions(image, point, shown, regions, error) ? g_steal_pointer(&regions)
                                                                         : NULL;

    g_autoptr(GArray) users = file_users_find(image->info, point->file, first, last, error);
    FOR_EACH (struct file_user, user, users)
        g_ptr_array_add(region_for(regions, (struct line_set){.file = user->file})->holders,
                        (void *)user->function);
    /* A Go function's name has dots, so the parser may have taken it for a file name. */
    if (!regions->len &&
        (binary_has_go_code(image->binary) || symbol_named(image->binary, point->file, NULL)))
        add_function_regions(image, &(struct point){.name = point->file}, shown, regions, NULL);
    if (!regions->len)
        return FAIL_NULL(
            error, ERROR_NOT_FOUND, "Probe point '%s' not found. %s", shown,
            debug_info_trouble(image->info)
                ?: "The debug information has no code from a source file of that name.");
    return g_steal_pointer(&regions);
}

GArray *regions_of_frame(const struct source_frame *frame)
{
    GArray *regions = regions_new();
    const struct instance *instance = frame->instance;
    struct position declared = instance_declaration(instance);
    bool is_own_text = declared.file == frame->position.file && declared.line &&
                       declared.line <= frame->position.line;
    struct line_set set = {.file = frame->position.file};

    if (is_own_text) {
        set.function = instance_qualified_name(instance);
        set.origin = declared.line;
    }
    struct region *region = region_for(regions, set);
    if (is_own_text)
        add_copy(region, &(struct function_match){.instance = instance,
                                                  .entry = instance->entry,
                                                  .is_fragment = instance_is_fragment(instance)});
    else if (instance)
        g_ptr_array_add(region->holders, (void *)instance->function);
    return regions;
}

static bool owns(const struct region *region, const struct place *place)
{
    const struct instance *instance = place->instance;
    if (region->owners && !g_hash_table_contains(region->owners, instance))
        return false;
    /* A fragment starts with a row for the function's own line, but that line does not run
     * again. */
    if (instance_own_line(instance) == place->line && instance_is_fragment(instance))
        return false;
    return !instance_is_borrowed_tail(instance);
}

GArray *region_statements(const struct region *region, const struct instance *holder)
{
    g_autoptr(GArray) all = statements_in(holder, region->set.file, region->set.origin, UINT_MAX);
    GArray *own = ARRAY_OF(struct statement);
    FOR_EACH (struct statement, statement, all) {
        if (owns(region, &statement->place))
            g_array_append_val(own, *statement);
    }
    return own;
}

GArray *region_places(const struct region *region, const struct instance *holder, unsigned line)
{
    g_autoptr(GArray) all = line_beginnings(holder, region->set.file, line);
    GArray *own = ARRAY_OF(struct place);
    FOR_EACH (struct place, place, all) {
        if (owns(region, place))
            g_array_append_val(own, *place);
    }
    return own;
}

static int compare_lines(const void *a, const void *b)
{
    return COMPARE(*(const unsigned *)a, *(const unsigned *)b);
}

GArray *sorted_lines(GHashTable *lines)
{
    GArray *sorted = ARRAY_OF(unsigned);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, lines);
    for (void *key; g_hash_table_iter_next(&iterator, &key, NULL);) {
        unsigned line = GPOINTER_TO_SIZE(key);
        g_array_append_val(sorted, line);
    }
    g_array_sort(sorted, compare_lines);
    return sorted;
}

bool line_set_has(const struct line_set *set, unsigned line)
{
    return g_array_binary_search(set->lines, &line, compare_lines, NULL);
}
