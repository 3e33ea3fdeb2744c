/*
 * The debug information knows inlined copies and clones. The symbol table knows aliases, versions,
 * IFUNCs, and code that has no debug information. A name is looked up in both.
 */
#include "functions.h"

#include "../names/go_names.h"
#include "../names/tree_names.h"
#include "binary/code.h"
#include "binary/go_code.h"
#include "binary/symbols.h"
#include "dwarf/folded_code.h"
#include "dwarf/statements.h"
#include "resolve/nearest.h"
#include "spec/filter.h"

struct search {
    struct image *image;
    const struct point *point;
    const char *name;
    struct wanted_name wanted; /* `name`, as a demangler would spell it */
    char *last_part;           /* the unqualified name, as DW_AT_name holds it */
    size_t last_length;
    GArray *matches;
    GHashTable *entries; /* the entry addresses of the out-of-line matches */
    GHashTable *copies;  /* the instances of the inlined matches */
    size_t fixed_length; /* the length of the prefix that every matching unmangled symbol has */
    GError *problem;     /* why a matching symbol gave no code */
};

static bool has_wanted_last_part(const char *name, const void *data)
{
    const struct search *search = data;
    if (*name != *search->last_part && g_ascii_isalpha(*search->last_part))
        return false;
    if (search->point->is_glob)
        return glob_matches(search->last_part, name);
    if (strncmp(name, search->last_part, search->last_length) != 0)
        return false;
    const char *rest = name + search->last_length;
    return !*rest || *rest == '<' || g_str_has_prefix(rest, " <");
}

static void add_match(struct search *search, struct function_match match)
{
    const char *file = search->point->file;
    if (file &&
        (!match.instance || !source_file_matches(instance_declaration(match.instance).file, file)))
        return;
    if (instance_is_inlined(match.instance)
            ? g_hash_table_add(search->copies, (void *)match.instance)
            : g_hash_table_add(search->entries, KEY(match.entry)))
        g_array_append_val(search->matches, match);
}

static void add_instance(struct search *search, const struct instance *instance, const char *name)
{
    bool is_fragment = instance_is_fragment(instance) ||
                       (instance_is_inlined(instance) && instance_is_borrowed_tail(instance));
    add_match(search, (struct function_match){.name = name,
                                              .instance = instance,
                                              .entry = instance->entry,
                                              .is_fragment = is_fragment});
}

/* Matches a closure by the name that `calls` prints, with or without its "@LINE" suffix. */
static bool is_wanted_closure(const struct search *search, const struct instance *instance)
{
    g_autofree char *name = name_of_closure(instance);
    char *line = name ? strrchr(name, '@') : NULL;

    if (line && !strchr(search->wanted.text, '@'))
        *line = '\0';
    return name && qualified_name_matches(search->wanted, name);
}

static bool search_debug_information(struct search *search, GError **error)
{
    struct function_query query = {.test = has_wanted_last_part,
                                   .data = search,
                                   .only = search->point->is_glob ? NULL : search->last_part};
    g_autoptr(GPtrArray) instances = instances_find(search->image->source, &query, error);
    if (!instances)
        return false;
    bool is_plain = strcmp(search->name, search->last_part) == 0 && !search->point->is_glob;
    FOR_EACH_POINTER (const struct instance, instance, instances) {
        const char *full = is_plain ? NULL : instance_qualified_name(instance);
        if (is_plain || qualified_name_matches(search->wanted, full) ||
            (!search->point->is_glob && strcmp(search->name, full) == 0) ||
            is_wanted_closure(search, instance))
            add_instance(search, instance, search->point->is_glob ? full : search->name);
    }
    return true;
}

/* Adds the inlined copies and fragments of a function that was found only by a symbol's name. */
static void add_other_copies(struct search *search, const struct instance *original,
                             const char *name)
{
    g_autoptr(GPtrArray) copies = instances_named(search->image->source, original->name, NULL);
    for (unsigned i = 0; copies && i < copies->len; i++) {
        const struct instance *copy = g_ptr_array_index(copies, i);
        if (instance_has_same_origin(copy, original))
            add_instance(search, copy, name);
    }
}

static void add_code_at(struct search *search, uint64_t entry, const char *name,
                        const struct symbol *exact)
{
    if (!g_hash_table_contains(search->entries, KEY(entry)))
        entry = entry_past_padding(search->image->info, entry);
    if (g_hash_table_contains(search->entries, KEY(entry)))
        return;
    g_autoptr(GPtrArray) chain = instances_at(search->image->source, entry);
    struct function_match match = {.name = name,
                                   .entry = entry,
                                   .is_exact_symbol = exact,
                                   .is_fragment = exact && symbol_is_fragment(exact)};
    if (chain->len)
        match.instance = g_ptr_array_index(chain, chain->len - 1);
    if (chain->len && !exact && match.instance->entry != entry)
        match.instance = NULL;
    bool may_have_copies = match.instance && !exact && !search->point->is_glob;
    add_match(search, match);
    if (may_have_copies)
        add_other_copies(search, match.instance, name);
}

static void add_ifunc(struct search *search, const struct symbol *resolver, const char *name)
{
    g_autoptr(GArray) implementations = ifunc_implementations(
        search->image->binary, resolver, search->problem ? NULL : &search->problem);
    /* The IFUNC resolver may have the function's name, but it runs only once, before any call. */
    for (unsigned i = search->matches->len; i-- > 0 && !search->point->is_glob;) {
        if (g_array_index(search->matches, struct function_match, i).entry == resolver->address)
            g_array_remove_index(search->matches, i);
    }
    for (unsigned i = 0; implementations && i < implementations->len; i++)
        add_code_at(search, g_array_index(implementations, uint64_t, i), name, NULL);
}

/* Compares whole symbol names. "f@V1" also matches "f@@V1", and "f.isra.0" matches any version. */
static bool is_exactly(const char *wanted, const char *name)
{
    size_t length = strcspn(wanted, "@");
    if (strncmp(wanted, name, length) != 0 || (name[length] && name[length] != '@'))
        return false;
    return !wanted[length] || strcmp(wanted + length + strspn(wanted + length, "@"),
                                     name + length + strspn(name + length, "@")) == 0;
}

static bool is_mangled(const char *name)
{
    return name[0] == '_' && (name[1] == 'Z' || name[1] == 'R');
}

/* Returns the name under which the symbol matches the search, or NULL if it does not match. */
static char *match_symbol(struct search *search, const struct symbol *symbol, bool *is_exact)
{
    const char *wanted = search->name, *raw = symbol->name;
    bool is_glob = search->point->is_glob;

    if (!is_mangled(raw) && strncmp(raw, wanted, search->fixed_length) != 0)
        return NULL;
    g_autofree char *stem = g_strndup(raw, symbol_stem_length(raw));
    if (is_glob ? glob_matches(wanted, stem) && !is_mangled(raw) : strcmp(wanted, stem) == 0)
        return g_steal_pointer(&stem);
    *is_exact = !is_glob && is_exactly(wanted, raw);
    if (*is_exact)
        return g_strndup(wanted, strcspn(wanted, "@"));
    /* A mangled name contains each plain identifier unchanged, so most need no demangling. */
    bool is_identifier =
        !search->last_part[strspn(search->last_part, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_")];
    if (!is_mangled(raw) ||
        (is_identifier && !strstr(raw, search->last_part) && !strstr(raw, "_ZNS")))
        return NULL;
    g_autofree char *shown = symbol_display_name(symbol);
    *is_exact =
        !is_glob && strcmp(stem, raw) != 0 && strcmp(wanted, shown) == 0 && strchr(raw, '.');
    g_autofree char *plain = demangle(raw);
    g_autofree char *signature = strchr(wanted, '(') ? demangle_with_parameters(raw) : NULL;
    if (*is_exact || (plain && qualified_name_matches(search->wanted, plain)) ||
        (signature && qualified_name_matches(search->wanted, signature)))
        return is_glob ? g_steal_pointer(&plain) : g_strdup(wanted);
    return NULL;
}

static void search_symbols(struct search *search)
{
    size_t count;
    const struct symbol *symbols = symbols_all(search->image->binary, &count);
    char initial = g_ascii_isalpha(*search->name) ? *search->name : 0;

    for (const struct symbol *symbol = symbols; symbol < symbols + count; symbol++) {
        if (symbol->type == SYMBOL_DATA ||
            (initial && *symbol->name != initial && !is_mangled(symbol->name)))
            continue;
        bool is_exact = false;
        g_autofree char *name = match_symbol(search, symbol, &is_exact);
        /* A glob matches functions, but not the labels that mark the bounds of sections. */
        if (!name || !symbol_is_function(search->image->binary, symbol) ||
            (!is_exact && symbol_is_fragment(symbol)) ||
            (search->point->is_glob && symbol->type == SYMBOL_LABEL))
            continue;
        if (symbol->type == SYMBOL_IFUNC)
            add_ifunc(search, symbol, arena_keep_string(search->image->arena, name));
        else
            add_code_at(search, symbol->address, arena_keep_string(search->image->arena, name),
                        is_exact ? symbol : NULL);
    }
}

static bool has_wanted_go_name(const char *name, const void *search)
{
    return go_name_matches(((const struct search *)search)->name, name);
}

/* Matches abbreviated Go names. Compiler-generated wrappers are skipped, because a wrapper has
 * nearly the same name as the function that it calls. */
static void search_short_go_names(struct search *search)
{
    struct function_query query = {.test = has_wanted_go_name, .data = search};
    g_autoptr(GPtrArray) instances = instances_find(search->image->source, &query, NULL);
    size_t count;
    const struct symbol *symbols = symbols_all(search->image->binary, &count);

    for (unsigned i = 0; instances && i < instances->len; i++) {
        if (!instance_is_wrapper(instances->pdata[i]))
            add_instance(search, instances->pdata[i], search->name);
    }
    for (const struct symbol *symbol = symbols; !instances && symbol < symbols + count; symbol++) {
        if (symbol->type == SYMBOL_FUNCTION && has_wanted_go_name(symbol->name, search))
            add_code_at(search, symbol->address, search->name, NULL);
    }
}

/* Returns whether the match is a destructor variant that calls another. The deleting destructor
 * (D0) calls the complete-object one (D1), which in clang's code calls the base-object one (D2).
 * Only the innermost counts as a call of the destructor in the source. */
static bool runs_inner_variant(struct search *search, const struct function_match *match)
{
    const struct symbol *symbol = instance_is_inlined(match->instance)
                                      ? NULL
                                      : symbol_at(search->image->binary, match->entry);
    const char *variant = symbol && !match->is_exact_symbol && g_str_has_prefix(symbol->name, "_Z")
                              ? strstr(symbol->name, "D0Ev") ?: strstr(symbol->name, "D1Ev")
                              : NULL;
    g_autoptr(Code) code = variant ? code_around(search->image->binary, match->entry, NULL) : NULL;
    if (!code)
        return false;

    unsigned calls = 0;
    FOR_EACH (struct instruction, at, code->instructions) {
        const struct symbol *callee = at->target && !code_at(code, at->target)
                                          ? symbol_at(search->image->binary, at->target)
                                          : NULL;
        calls += at->flow == FLOW_CALL || (at->flow == FLOW_JUMP && !code_at(code, at->target));
        if (callee && strncmp(callee->name, symbol->name, variant + 1 - symbol->name) == 0 &&
            callee->name[variant + 1 - symbol->name] > variant[1])
            return true;
    }
    FOR_EACH (struct function_match, other, search->matches) {
        if (match->instance && instance_is_inlined_in(other->instance, match->instance) &&
            strcmp(other->instance->name, match->instance->name) == 0)
            return true;
    }
    /* In a library, D0 calls the inner variant through the PLT, and then frees the object. */
    return variant[1] == '0' && calls > 1 && !match->is_fragment;
}

/* The next two functions return a hint that the caller frees, or NULL. */
static char *hint_at_defining_file(struct search *search, const char *shown)
{
    const struct point *point = search->point;
    struct point anywhere = {.name = point->name, .is_glob = point->is_glob};
    g_autoptr(GArray) matches = functions_find(search->image, &anywhere, shown, NULL);
    if (!matches)
        return NULL;
    const struct source_file *file =
        instance_declaration(g_array_index(matches, struct function_match, 0).instance).file;
    return g_strdup_printf("%s is not defined in %s%s%s.", point->name, point->file,
                           file ? ", but in " : "", file ? file->name : "");
}

static char *hint_at_similar_names(struct search *search)
{
    struct image *image = search->image;
    struct nearest nearest = nearest_to(search->last_part);

    if (!search->point->is_glob)
        nearest_consider_functions(&nearest, image);
    g_autofree char *question = nearest_question(&nearest);
    if (nearest.has_seen_wanted && !symbol_named(image->binary, search->last_part, NULL) &&
        !instances_exist(image->source, search->last_part))
        return g_strjoin(" ", "The compiler left no code of it.", question, NULL);
    return g_steal_pointer(&question);
}

static void explain_no_match(struct search *search, const char *shown, GError **error)
{
    struct debug_info *info = search->image->info;
    g_autofree char *hint = search->point->file ? hint_at_defining_file(search, shown) : NULL;
    g_autoptr(GError) no_dwarf = NULL;

    hint = hint ?: g_strdup(search->problem ? search->problem->message : debug_info_trouble(info));
    hint = hint ?: hint_at_similar_names(search);
    if (search->image->how_to_get_dwarf) {
        g_autofree char *near = hint;
        hint =
            g_strdup_printf("%s%sNo symbol has that name, and an inlined function needs DWARF. %s",
                            near ?: "", near ? " " : "", search->image->how_to_get_dwarf);
    } else if (!hint && !debug_info_load(info, &no_dwarf)) {
        hint = g_strconcat("No symbol has that name. ", no_dwarf->message, NULL);
    }
    g_set_error(error, CPROBE_ERROR, ERROR_NOT_FOUND, "Probe point '%s' not found.", shown);
    error_set_hint(error, hint);
}

/* The parser takes an unescaped "f@VERSION" for a function and a source file, so try the symbol. */
static GArray *find_as_version(struct image *image, const struct point *point)
{
    g_autofree char *name = g_strconcat(point->name, "@", point->file, NULL);
    g_autofree char *default_name = g_strconcat(point->name, "@@", point->file, NULL);
    const struct symbol *symbol =
        symbol_named(image->binary, name, NULL) ?: symbol_named(image->binary, default_name, NULL);
    return symbol ? functions_find(image, &(struct point){.name = (char *)symbol->name}, name, NULL)
                  : NULL;
}

/* Go names are not split, because Go's debug information has each function's qualified name. */
static char *last_part_of(struct image *image, const char *name)
{
    bool is_of_go = strchr(name, '.') && !strstr(name, "::") && binary_has_go_code(image->binary);
    return is_of_go ? g_strdup(name) : name_last_part(name);
}

static GArray *find_by_name(struct image *image, const struct point *point, const char *shown,
                            GError **error)
{
    g_autoptr(GHashTable) entries = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) copies = g_hash_table_new(NULL, NULL);
    g_autofree char *wanted = name_as_demangled(point->name);
    g_autofree char *last_part = last_part_of(image, point->name);
    g_autoptr(GError) cause = NULL;
    g_autoptr(GArray) matches = ARRAY_OF(struct function_match);
    struct search search = {.image = image,
                            .point = point,
                            .name = arena_keep_string(image->arena, point->name),
                            .wanted = {.text = wanted, .is_glob = point->is_glob},
                            .last_part = last_part,
                            .last_length = strlen(last_part),
                            .matches = matches,
                            .entries = entries,
                            .copies = copies,
                            .fixed_length = strcspn(point->name, "*?[\\.@:")};

    /* Only DWARF says which source file a function is in. */
    if (point->file && !debug_info_load(image->info, error))
        return NULL;
    if (!search_debug_information(&search, &cause) && !error_is(cause, ERROR_NO_DEBUG_INFO)) {
        error_pass(error, &cause);
        return NULL;
    }
    search_symbols(&search);
    if (!matches->len && !point->is_glob && binary_has_go_code(image->binary))
        search_short_go_names(&search);
    FOR_EACH (struct function_match, match, matches)
        match->is_fragment |= *last_part == '~' && runs_inner_variant(&search, match);
    if (!matches->len && error)
        explain_no_match(&search, shown, error);
    g_clear_error(&search.problem);
    return matches->len ? g_steal_pointer(&matches) : NULL;
}

/* The parser takes "main.Map[int]" for a glob with a character class, so try it literally. */
static GArray *find_as_instantiation(struct image *image, const struct point *point)
{
    struct point literal = {.name = point->name, .file = point->file};
    return point->is_glob && strchr(point->name, '[') && binary_has_go_code(image->binary)
               ? find_by_name(image, &literal, point->name, NULL)
               : NULL;
}

GArray *functions_find(struct image *image, const struct point *point, const char *shown,
                       GError **error)
{
    symbols_prepare(image->binary, SYMBOLS_BY_ADDRESS);
    GArray *matches = point->file ? find_as_version(image, point) : NULL;
    return matches ?: find_as_instantiation(image, point) ?: find_by_name(image, point, shown, error);
}
