#include "points.h"

#include "../names/go_names.h"
#include "binary/boundaries.h"
#include "binary/code.h"
#include "binary/go_code.h"
#include "binary/symbols.h"
#include "dwarf/folded_code.h"
#include "dwarf/statements.h"
#include "extra_hits.h"
#include "functions.h"
#include "line_points.h"
#include "resolve/nearest.h"
#include "return_safety.h"
#include "spec/filter.h"
#include "unrolled_loops.h"

struct finder {
    struct image *image;
    const struct spec *spec;
    const struct point_options *options;
    GArray *sites;
    GError **error;
};

static bool is_startup_code(struct image *image, const struct function_match *match)
{
    static const char *const names[] = {"_start",
                                        "_init",
                                        "_fini",
                                        "frame_dummy",
                                        "register_tm_clones",
                                        "deregister_tm_clones",
                                        "__do_global_dtors_aux",
                                        "__do_global_ctors_aux",
                                        "_dl_relocate_static_pie",
                                        "__libc_csu_init",
                                        "__libc_csu_fini",
                                        "call_weak_fn",
                                        "__wrap_main",
                                        "_dl_start_user",
                                        NULL};
    if (binary_kind(image->binary) != BINARY_PROGRAM)
        return g_str_has_prefix(match->name, "__pfx_") || g_str_has_prefix(match->name, "__cfi_");
    return g_strv_contains(names, match->name) ||
           match->entry == binary_entry_point(image->binary) ||
           strstr(binary_section_at(image->binary, match->entry)->name, "plt");
}

bool file_is_of_system(const struct source_file *file)
{
    static const char *const folders[] = {"/usr/include/", "/usr/lib/gcc/", "/usr/lib/llvm-",
                                          "/rustc/",       "/rust/deps/",   "/usr/src/rustc-"};
    for (size_t i = 0; i < G_N_ELEMENTS(folders); i++) {
        if (g_str_has_prefix(file->path, folders[i]))
            return true;
    }
    return false;
}

static bool is_library_code(struct image *image, const struct function_match *match)
{
    const struct source_file *file = instance_declaration(match->instance).file;
    const struct symbol *symbol = symbol_at(image->binary, match->entry);

    if (binary_has_go_code(image->binary)) {
        g_autofree char *module = go_main_module(image->binary);
        return !go_name_is_of_module(match->name, module) || instance_is_wrapper(match->instance);
    }
    /* Rust's standard library is linked statically, mostly without debug information. */
    if (!file && symbol && symbol_is_rust(symbol))
        return debug_info_load(image->info, NULL);
    return file && file_is_of_system(file);
}

static void add_entries(struct finder *finder, const struct function_match *match)
{
    if (!instance_is_inlined(match->instance)) {
        uint64_t called = entry_before_padding(finder->image->info, match->entry);
        struct site site = {
            .address = called,
            .place = {.address = match->entry, .instance = match->instance, .view = VIEW_LAST},
            .function = match->name,
            .entry = match->is_fragment ? 0 : called};
        g_array_append_val(finder->sites, site);
        return;
    }
    g_autoptr(GArray) places = instance_beginnings(match->instance);
    FOR_EACH (struct place, place, places) {
        struct site site = {.address = place->address, .place = *place, .function = match->name};
        g_array_append_val(finder->sites, site);
    }
}

static bool is_skipped(struct finder *finder, const struct function_match *match)
{
    return (match->is_fragment && !match->is_exact_symbol) ||
           (finder->spec->point.is_glob && is_startup_code(finder->image, match)) ||
           (finder->options->own_code_only && is_library_code(finder->image, match));
}

static const char *obstacle_to_return(const struct finder *finder, uint64_t entry, const char *name)
{
    return (finder->options->uses_exits ? why_no_return : return_probe_danger)(finder->image, entry,
                                                                               name);
}

/* A function whose return cannot be probed is skipped under a glob, and is otherwise an error. */
static bool add_return(struct finder *finder, const struct function_match *match)
{
    uint64_t called = entry_before_padding(finder->image->info, match->entry);
    const char *danger = obstacle_to_return(finder, called, match->name);
    if (!danger) {
        add_entries(finder, match);
        return true;
    }
    if (!finder->spec->point.is_glob)
        return FAIL(finder->error, ERROR_FAILED, "Refusing a return probe: %s %s.", match->name,
                    danger);
    g_autofree char *message = g_strdup_printf("%s %s, skip it.", match->name, danger);
    diagnostics_add(
        finder->options->diagnostics,
        (struct diagnostic){.severity = SEVERITY_SKIP, .code = ERROR_REFUSED, .message = message});
    return true;
}

static bool fail_always_inlined(const struct finder *finder, const char *consequence)
{
    return FAIL(finder->error, ERROR_NOT_FOUND, "Cannot probe '%s': it is always inlined, %s.",
                finder->spec->point_text, consequence);
}

static bool explain_only_inlined(const struct finder *finder)
{
    if (finder->spec->point.detail == ON_RETURN)
        return fail_always_inlined(finder, "so it has no return to probe. Probe one of its lines, "
                                           "or the return of a caller");
    return fail_always_inlined(finder, finder->options->left_out
                                           ? "so it has no calls. 'cprobe trace' shows its copies"
                                           : "and --no-inlines leaves those copies out");
}

static bool add_calls(struct finder *finder, GArray *matches)
{
    const struct spec *spec = finder->spec;
    const struct point_options *options = finder->options;
    bool is_return = spec->point.detail == ON_RETURN;
    unsigned inlined = 0;

    FOR_EACH (struct function_match, match, matches) {
        if (is_skipped(finder, match))
            continue;
        if (instance_is_inlined(match->instance) && (is_return || options->no_inlines)) {
            inlined++;
            if (options->left_out)
                g_hash_table_add(options->left_out, (void *)match->name);
        } else if (!is_return) {
            add_entries(finder, match);
        } else if (!add_return(finder, match)) {
            return false;
        }
    }
    if (!finder->sites->len && inlined)
        return explain_only_inlined(finder);
    if (!finder->sites->len)
        return FAIL(
            finder->error, ERROR_NOT_FOUND,
            "Probe point '%s' not found. Only start-up code or fragments of functions match.",
            spec->point_text);
    warn_of_shared_code(finder->image, finder->sites, options->diagnostics);
    /* `calls` distinguishes loop iterations from calls, so it needs no warning. */
    if (!options->left_out)
        warn_of_loops_at_entry(finder->image, finder->sites, options->diagnostics);
    if (inlined && is_return && !options->no_inlines)
        diagnostics_warn(options->diagnostics, WARNING_MISSED_HITS, NULL,
                         "%s misses the returns of %u inlined cop%s.", spec->point_text, inlined,
                         inlined == 1 ? "y" : "ies");
    return true;
}

/* Checks that an address from the user starts an instruction. The error names the nearest ones. */
static bool check_boundary(struct finder *finder, uint64_t address)
{
    struct binary *binary = finder->image->binary;
    const char *shown = finder->spec->point_text;
    struct range around;
    enum boundary boundary =
        binary_has_code(binary) ? boundary_at(binary, address, &around) : BOUNDARY_START;

    if (boundary == BOUNDARY_START)
        return true;
    if (boundary == BOUNDARY_UNKNOWN) {
        g_autoptr(Code) code = code_around(binary, address, finder->error);
        return code && FAIL(finder->error, ERROR_FAILED,
                            "Cannot tell whether %s starts an instruction: %s.", shown,
                            code->is_complete ? "it is outside any function"
                                              : "the code before it cannot be decoded");
    }
    if (finder->spec->point.detail != ON_OFFSET || finder->spec->point.kind != POINT_FUNCTION)
        return FAIL(finder->error, ERROR_FAILED,
                    "%s is in the middle of an instruction; the nearest boundaries are %#" PRIx64
                    " and %#" PRIx64 ".",
                    shown, around.start, around.end);
    const char *name = finder->spec->point.name;
    uint64_t offset = finder->spec->point.number - (address - around.start);
    return FAIL(finder->error, ERROR_FAILED,
                "%s is in the middle of an instruction; the nearest boundaries are %s+%" PRIu64
                " and %s+%" PRIu64 ".",
                shown, name, offset, name, offset + around.end - around.start);
}

static bool knows_variables(struct finder *finder, const struct place *place)
{
    FOR_EACH_POINTER (struct argument, argument, finder->spec->arguments) {
        struct variable variable;
        g_autoptr(GPtrArray) names = g_ptr_array_new();
        if (argument->kind == ARGUMENT_EXPRESSION)
            syntax_list_names(argument->syntax, names);
        FOR_EACH_POINTER (const char, name, names) {
            if (*name != '$' && !errno_named(name) && !variable_find(place, name, &variable))
                return false;
        }
    }
    return true;
}

/* Inlining puts an address in several functions. Use the innermost that has the spec's
 * variables. */
static bool add_address(struct finder *finder, uint64_t address, const char *function)
{
    if (!finder->options->is_only_shown && !check_boundary(finder, address))
        return false;
    struct site site = {.address = address, .function = function};
    address = entry_past_padding(finder->image->info, address);
    site.place = (struct place){.address = address, .view = VIEW_LAST};
    g_autoptr(GPtrArray) chain = instances_at(finder->image->source, address);
    bool is_outer_entry =
        chain->len && ((const struct instance *)chain->pdata[chain->len - 1])->entry == address;

    for (unsigned i = chain->len; i-- > 0;) {
        struct place place = {
            .address = address, .instance = g_ptr_array_index(chain, i), .view = VIEW_LAST};
        if (i + 1 == chain->len || (!is_outer_entry && knows_variables(finder, &place)))
            site.place = place;
    }
    g_array_append_val(finder->sites, site);
    return true;
}

/* An oops gives a function's size as the distance to the next symbol, padding included. */
static bool has_size(struct image *image, const struct symbol *symbol, uint64_t size)
{
    struct range range = symbol_range(image->binary, symbol);
    uint64_t end = range.start + size;
    const struct symbol *last = symbol_at(image->binary, end - 1);
    if (end < range.end || (last && last->address >= range.end))
        return false;
    /* The last function of a module reaches to the end of its page. */
    return end - range.end < MOST_PADDING ||
           (binary_kind(image->binary) == BINARY_MODULE &&
            !symbol_at(image->binary, range.end + MOST_PADDING - 1));
}

/* Returns the matches (struct function_match) that an offset can be relative to. */
static GArray *offset_bases(struct finder *finder, GArray *matches, uint64_t size)
{
    const struct symbol *own = symbol_named(finder->image->binary, finder->spec->point.name, NULL);
    GArray *bases = ARRAY_OF(struct function_match);

    FOR_EACH (struct function_match, match, matches) {
        const struct symbol *symbol = symbol_at(finder->image->binary, match->entry);
        if (instance_is_inlined(match->instance) || !symbol ||
            (size && !has_size(finder->image, symbol, size)))
            continue;
        /* An offset into a function means nothing in its clones. */
        bool is_clone = own && symbol->name[symbol_stem_length(symbol->name)] == '.';
        if (match->is_exact_symbol || (!match->is_fragment && !is_clone))
            g_array_append_val(bases, *match);
    }
    return bases;
}

static bool add_offset(struct finder *finder, const struct function_match *base)
{
    const struct spec *spec = finder->spec;
    const struct symbol *symbol = symbol_at(finder->image->binary, base->entry);
    uint64_t start = entry_before_padding(finder->image->info, base->entry);
    uint64_t size = symbol_range(finder->image->binary, symbol).end - start;
    uint64_t offset = spec->point.number;

    /* In a call trace, a call that never returns may be its function's last instruction. */
    if (finder->options->is_only_shown && size && offset == size)
        offset--;
    if (offset >= size)
        return FAIL(finder->error, ERROR_FAILED,
                    "The offset in %s is past the end of %s, which has %" PRIu64 " bytes.",
                    spec->point_text, symbol->name, size);
    return add_address(finder, start + offset, base->name);
}

static bool add_offsets(struct finder *finder, GArray *matches)
{
    const struct spec *spec = finder->spec;
    g_autoptr(GArray) all = offset_bases(finder, matches, 0);
    g_autoptr(GArray) of_size = offset_bases(finder, matches, spec->point.size);

    if (all->len && !of_size->len) {
        g_autofree char *doubt = g_strdup_printf(
            "%s does not have %#" PRIx64 " bytes in %s, so the offset is from another build.",
            spec->point.name, spec->point.size, binary_path(finder->image->binary));
        if (!finder->options->is_only_shown)
            return FAIL(finder->error, ERROR_FAILED, "%s", doubt);
        diagnostics_warn(finder->options->diagnostics, WARNING_WRONG_BUILD, NULL, "%s", doubt);
    }
    GArray *bases = of_size->len ? of_size : all;
    FOR_EACH (struct function_match, base, bases) {
        if (!add_offset(finder, base))
            return false;
    }
    return finder->sites->len || fail_always_inlined(finder, "so it has no offsets. Name a line");
}

static bool add_bare_address(struct finder *finder)
{
    const struct spec *spec = finder->spec;
    uint64_t address = spec->point.number;
    /* perf takes a file offset here, so a number that is not a code address is tried as one. */
    if (binary_kind(finder->image->binary) == BINARY_PROGRAM &&
        !binary_is_code(finder->image->binary, address))
        binary_address_of_offset(finder->image->binary, spec->point.number, &address);
    if (binary_kind(finder->image->binary) == BINARY_MODULE ||
        !binary_is_code(finder->image->binary, address))
        return FAIL(finder->error, ERROR_NOT_FOUND,
                    "Probe point '%s' not found. %s has no code at that link address.",
                    spec->point_text, binary_path(finder->image->binary));

    const struct symbol *symbol = symbol_at(finder->image->binary, address);
    const char *danger = spec->point.detail == ON_RETURN
                             ? obstacle_to_return(finder, address, symbol ? symbol->name : "")
                             : NULL;
    if (danger)
        return FAIL(finder->error, ERROR_FAILED, "Refusing a return probe: %s %s.",
                    spec->point_text, danger);
    g_autofree char *name = g_strdup_printf("abs_%" PRIx64, spec->point.number);
    return add_address(finder, address, arena_keep_string(finder->image->arena, name));
}

static bool add_markers(struct finder *finder)
{
    const struct point *point = &finder->spec->point;
    g_autoptr(GArray) markers = sdt_markers(finder->image->binary);
    struct nearest nearest = nearest_to(point->name);

    FOR_EACH (struct sdt_marker, marker, markers) {
        nearest_consider(&nearest, marker->name);
        if (!glob_matches(point->name, marker->name) ||
            !glob_matches(point->provider ?: "*", marker->provider))
            continue;
        g_autoptr(GPtrArray) chain = finder->spec->arguments->len
                                         ? instances_at(finder->image->source, marker->address)
                                         : g_ptr_array_new();
        struct site site = {.address = marker->address,
                            .place = {.address = marker->address, .view = VIEW_LAST},
                            .function = marker->name,
                            .marker = *marker};
        if (chain->len)
            site.place.instance = g_ptr_array_index(chain, 0);
        if (!check_boundary(finder, marker->address))
            return false;
        g_array_append_val(finder->sites, site);
    }
    g_autofree char *question = nearest_question(&nearest);
    return finder->sites->len ||
           FAIL_WITH_HINT(finder->error, ERROR_NOT_FOUND, question,
                          "Probe point '%s' not found. %s has no %sSDT marker%s.",
                          finder->spec->point_text, binary_path(finder->image->binary),
                          markers->len ? "such " : "", markers->len ? "; -F lists them" : "s");
}

static bool add_lines(struct finder *finder)
{
    if (!line_sites_add(finder->image, finder->spec, finder->sites, finder->options->diagnostics,
                        finder->error))
        return false;
    warn_of_shared_code(finder->image, finder->sites, finder->options->diagnostics);
    warn_of_loops_at_entry(finder->image, finder->sites, finder->options->diagnostics);
    return true;
}

static bool find(struct finder *finder)
{
    const struct point *point = &finder->spec->point;
    if (point->kind == POINT_TRACEPOINT)
        return FAIL(finder->error, ERROR_FAILED, "%s is a tracepoint, and this needs a function.",
                    finder->spec->point_text);
    if (point->kind == POINT_MARKER)
        return add_markers(finder);
    if (point->kind == POINT_ADDRESS)
        return add_bare_address(finder);
    if (point->kind == POINT_FILE || point->detail == ON_PATTERN ||
        (point->detail == ON_LINE && point->number))
        return add_lines(finder);

    g_autoptr(GArray) matches =
        functions_find(finder->image, point, finder->spec->point_text, finder->error);
    return matches &&
           (point->detail == ON_OFFSET ? add_offsets(finder, matches) : add_calls(finder, matches));
}

static int compare_sites(const void *a, const void *b)
{
    return COMPARE(((const struct site *)a)->place.address,
                   ((const struct site *)b)->place.address);
}

static void drop_inlined_copies(GArray *sites)
{
    for (unsigned i = sites->len; i-- > 0;) {
        if (instance_is_inlined(g_array_index(sites, struct site, i).place.instance))
            g_array_remove_index_fast(sites, i);
    }
}

static void pass_stack_check(struct site *site)
{
    uint64_t past = go_entry_past_stack_check(site->target->image->binary, site->address);
    if (past != site->address)
        site->address = site->place.address = past;
}

GArray *point_find_sites(const struct target *target, const struct spec *spec,
                         const struct point_options *options, GError **error)
{
    const struct point *point = &spec->point;
    g_autoptr(GArray) sites = ARRAY_OF(struct site);
    struct finder finder = {
        .image = target->image, .spec = spec, .options = options, .sites = sites, .error = error};

    if (!find(&finder))
        return NULL;
    if (options->no_inlines && point->kind == POINT_FUNCTION && point->detail != ON_OFFSET)
        drop_inlined_copies(sites);
    if (!sites->len)
        return FAIL_NULL(error, ERROR_NOT_FOUND,
                         "Cannot probe '%s': it has code only in inlined copies, which "
                         "--no-inlines leaves out.",
                         spec->point_text);
    if (!point_is_exact(point) && point->kind != POINT_MARKER && !options->left_out)
        warn_of_unrolled_loops(target->image, sites, 0, spec->point_text, options->diagnostics);
    FOR_EACH (struct site, site, sites) {
        site->target = target;
        site->is_return = point->detail == ON_RETURN;
        site->is_pinned = site->is_return || point_is_exact(point) || point->kind == POINT_MARKER;
        if (!site->is_pinned)
            pass_stack_check(site);
    }
    g_array_sort(sites, compare_sites);
    return g_steal_pointer(&sites);
}
