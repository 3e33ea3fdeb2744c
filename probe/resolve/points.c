#include "points.h"

#include "dwarf/code.h"
#include "dwarf/folded_code.h"
#include "dwarf/symbols.h"
#include "dwarf/variables.h"
#include "resolve/filter.h"
#include "resolve/nearest.h"
#include "safe_sites.h"

struct finder {
    struct image *image;
    const struct spec *spec;
    const struct spot_options *options;
    GArray *spots;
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
    if (image_kind(image) != IMAGE_PROGRAM)
        return g_str_has_prefix(match->name, "__pfx_") || g_str_has_prefix(match->name, "__cfi_");
    return g_strv_contains(names, match->name) || match->entry == image_entry_point(image) ||
           strstr(image_section_at(image, match->entry)->name, "plt");
}

static bool is_library_code(struct image *image, const struct function_match *match)
{
    static const char *const folders[] = {"/usr/include/", "/usr/lib/gcc/", "/usr/lib/llvm-",
                                          "/rustc/",       "/rust/deps/",   "/usr/src/rustc-"};
    const struct source_file *file =
        match->instance.die.addr ? instance_declaration(image, &match->instance).file : NULL;

    const struct symbol *symbol = symbol_at(image, match->entry);

    /* Rust's own library is linked in, mostly without debug information. */
    if (!file && symbol && symbol_is_rust(symbol))
        return image_dwarf(image, NULL);

    for (size_t i = 0; file && i < G_N_ELEMENTS(folders); i++) {
        if (g_str_has_prefix(file->path, folders[i]))
            return true;
    }
    return false;
}

static void warn_of_shared_code(struct finder *finder, const struct instance *function,
                                const char *name)
{
    const char *twin =
        instance_merged_with(finder->image, function) ?: tail_shared_with(finder->image, function);
    /* The debug information may know the code only by the other's name. */
    if (g_strcmp0(twin, name) == 0)
        twin = instance_name(function);
    if (twin)
        g_ptr_array_add(finder->options->warnings,
                        g_strdup_printf("Warning: %s shares its code with the identical %s, whose "
                                        "calls fire the probe too.",
                                        name, twin));
}

static void warn_of_extra_hits(struct finder *finder, const struct function_match *match)
{
    struct image *image = finder->image;
    if (match->instance.die.addr)
        warn_of_shared_code(finder, &match->instance, match->name);
    /* `calls` can tell the turns apart, and a kernel function begins with ftrace's call. */
    if (!finder->options->left_out && image_kind(image) == IMAGE_PROGRAM &&
        code_loops_to_entry(image, match->entry))
        g_ptr_array_add(
            finder->options->warnings,
            g_strdup_printf("Warning: a loop in %s begins at its first instruction, so the probe "
                            "fires on each turn. 'cprobe calls' counts calls.",
                            match->name));
}

static void add_entries(struct finder *finder, const struct function_match *match)
{
    struct spot spot = {.place = {match->entry, match->instance, .view = VIEW_LAST},
                        .function = match->name};
    if (!function_is_inlined(match)) {
        spot.is_call = !match->is_fragment;
        spot.called = entry_before_padding(finder->image, match->entry);
        warn_of_extra_hits(finder, match);
        g_array_append_val(finder->spots, spot);
        return;
    }
    g_autoptr(GArray) places = instance_beginnings(finder->image, &match->instance);
    FOR_EACH (struct place, place, places) {
        spot.place = *place;
        g_array_append_val(finder->spots, spot);
    }
}

static bool add_calls(struct finder *finder, GArray *matches)
{
    const struct spec *spec = finder->spec;
    bool is_return = spec->point.detail == ON_RETURN, is_glob = spec->point.is_glob;
    unsigned inlined = 0;

    FOR_EACH (struct function_match, match, matches) {
        if ((match->is_fragment && !match->is_exact_symbol) ||
            (is_glob && is_startup_code(finder->image, match)) ||
            (finder->options->own_code_only && is_library_code(finder->image, match)))
            continue;
        if (function_is_inlined(match) && (is_return || finder->options->no_inlines)) {
            inlined++;
            if (finder->options->left_out)
                g_hash_table_add(finder->options->left_out, (void *)match->name);
            continue;
        }
        const char *danger =
            is_return ? return_probe_danger(finder->image,
                                            entry_before_padding(finder->image, match->entry),
                                            match->name)
                      : NULL;
        if (danger && !is_glob)
            return FAIL(finder->error, ERROR_FAILED, "Refusing a return probe: %s %s.", match->name,
                        danger);
        if (danger)
            g_ptr_array_add(finder->options->warnings,
                            g_strdup_printf("%s %s, skip it.", match->name, danger));
        else
            add_entries(finder, match);
    }
    if (!finder->spots->len)
        return FAIL(
            finder->error, ERROR_NOT_FOUND, "Probe point '%s' not found. %s", spec->point_text,
            !inlined    ? "Only start-up code or fragments of functions match."
            : is_return ? "It is always inlined, so it has no return to probe."
                        : "It is always inlined, and --no-inlines leaves those copies out.");
    if (inlined && is_return && !finder->options->no_inlines)
        g_ptr_array_add(finder->options->warnings,
                        g_strdup_printf("Warning: %s misses the returns of %u inlined cop%s.",
                                        spec->point_text, inlined, inlined == 1 ? "y" : "ies"));
    return true;
}

/* Only x86 kprobes check this for themselves; a uprobe inside an instruction corrupts the program.
 */
static bool check_boundary(struct finder *finder, uint64_t address)
{
    const struct symbol *symbol = symbol_at(finder->image, address);
    if ((symbol && symbol->address == address) || !image_has_code(finder->image))
        return true;
    const struct code *code = code_around(finder->image, address, finder->error);
    if (!code || code_at(code, address))
        return code;

    const struct instruction *before = code_before(code, address);
    const char *shown = finder->spec->point_text;
    if (!before || address >= before->address + before->size)
        return FAIL(finder->error, ERROR_FAILED,
                    "Cannot tell whether %s starts an instruction: %s.", shown,
                    code->is_complete ? "it is outside any function"
                                      : "the code before it cannot be decoded");
    if (finder->spec->point.kind == POINT_ADDRESS)
        return FAIL(finder->error, ERROR_FAILED,
                    "%s is in the middle of an instruction; the nearest boundaries are %#" PRIx64
                    " and %#" PRIx64 ".",
                    shown, before->address, before->address + before->size);
    const char *name = finder->spec->point.name;
    uint64_t offset = finder->spec->point.number - (address - before->address);
    return FAIL(finder->error, ERROR_FAILED,
                "%s is in the middle of an instruction; the nearest boundaries are %s+%" PRIu64
                " and %s+%" PRIu64 ".",
                shown, name, offset, name, offset + before->size);
}

static bool knows_variables(struct finder *finder, const struct place *place)
{
    FOR_EACH_POINTER (struct argument, argument, finder->spec->arguments) {
        struct variable variable;
        if (argument->kind == ARGUMENT_VARIABLE &&
            !variable_find(finder->image, place, argument->base, &variable))
            return false;
    }
    return true;
}

/* An address is in several functions at once: take the innermost that has the variables asked for.
 */
static bool add_address(struct finder *finder, uint64_t address, const char *function)
{
    if (!finder->options->is_only_shown && !check_boundary(finder, address))
        return false;
    struct spot spot = {.function = function, .called = address};
    address = entry_past_padding(finder->image, address);
    spot.place = (struct place){address, .view = VIEW_LAST};
    g_autoptr(GArray) chain = instances_at(finder->image, address);
    bool is_outer_entry = chain->len && instance_entry(&g_array_index(chain, struct instance,
                                                                      chain->len - 1)) == address;

    for (unsigned i = chain->len; i-- > 0;) {
        struct place place = {address, g_array_index(chain, struct instance, i), .view = VIEW_LAST};
        if (i + 1 == chain->len || (!is_outer_entry && knows_variables(finder, &place)))
            spot.place = place;
    }
    g_array_append_val(finder->spots, spot);
    return true;
}

/* An oops gives a function's size as the distance to the next symbol, padding included. */
static bool has_size(struct image *image, const struct symbol *symbol, uint64_t size)
{
    struct range range = symbol_range(image, symbol);
    uint64_t end = range.start + size;
    const struct symbol *last = symbol_at(image, end - 1);
    if (end < range.end || (last && last->address >= range.end))
        return false;
    /* The last function of a module reaches to the end of its page. */
    return end - range.end < MOST_PADDING ||
           (image_kind(image) == IMAGE_MODULE && !symbol_at(image, range.end + MOST_PADDING - 1));
}

/* The matches (struct function_match) that an offset can count from. */
static GArray *offset_bases(struct finder *finder, GArray *matches, uint64_t size)
{
    const struct symbol *own = symbol_named(finder->image, finder->spec->point.name, NULL);
    GArray *bases = ARRAY_OF(struct function_match);

    FOR_EACH (struct function_match, match, matches) {
        const struct symbol *symbol = symbol_at(finder->image, match->entry);
        if (function_is_inlined(match) || !symbol ||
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
    const struct symbol *symbol = symbol_at(finder->image, base->entry);
    uint64_t start = entry_before_padding(finder->image, base->entry);
    uint64_t size = symbol_range(finder->image, symbol).end - start;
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
            spec->point.name, spec->point.size, image_path(finder->image));
        if (!finder->options->is_only_shown)
            return FAIL(finder->error, ERROR_FAILED, "%s", doubt);
        g_ptr_array_add(finder->options->warnings, g_strconcat("Warning: ", doubt, NULL));
    }
    GArray *bases = of_size->len ? of_size : all;
    FOR_EACH (struct function_match, base, bases) {
        if (!add_offset(finder, base))
            return false;
    }
    return finder->spots->len || FAIL(finder->error, ERROR_NOT_FOUND,
                                      "Probe point '%s' not found. It is always inlined, so it has "
                                      "no offsets: name a line.",
                                      spec->point_text);
}

static bool add_bare_address(struct finder *finder)
{
    const struct spec *spec = finder->spec;
    uint64_t address = spec->point.number;
    /* perf takes a file offset here. The two differ only where they cannot be confused. */
    if (image_kind(finder->image) == IMAGE_PROGRAM && !image_is_code(finder->image, address))
        image_address_of_offset(finder->image, spec->point.number, &address);
    if (image_kind(finder->image) == IMAGE_MODULE || !image_is_code(finder->image, address))
        return FAIL(finder->error, ERROR_NOT_FOUND,
                    "Probe point '%s' not found. %s has no code at that link address.",
                    spec->point_text, image_path(finder->image));

    const struct symbol *symbol = symbol_at(finder->image, address);
    const char *danger =
        spec->point.detail == ON_RETURN
            ? return_probe_danger(finder->image, address, symbol ? symbol->name : "")
            : NULL;
    if (danger)
        return FAIL(finder->error, ERROR_FAILED, "Refusing a return probe: %s %s.",
                    spec->point_text, danger);
    g_autofree char *name = g_strdup_printf("abs_%" PRIx64, spec->point.number);
    return add_address(finder, address, image_keep_string(finder->image, name));
}

static bool add_markers(struct finder *finder)
{
    const struct point *point = &finder->spec->point;
    g_autoptr(GArray) markers = sdt_markers(finder->image);
    struct nearest nearest = nearest_to(point->name);

    FOR_EACH (struct sdt_marker, marker, markers) {
        nearest_consider(&nearest, marker->name);
        if (!glob_matches(point->name, marker->name) ||
            !glob_matches(point->provider ?: "*", marker->provider))
            continue;
        g_autoptr(GArray) chain = finder->spec->arguments->len
                                      ? instances_at(finder->image, marker->address)
                                      : ARRAY_OF(struct instance);
        struct spot spot = {.place = {marker->address, .view = VIEW_LAST},
                            .function = marker->name,
                            .marker = *marker};
        if (chain->len)
            spot.place.instance = g_array_index(chain, struct instance, 0);
        if (!check_boundary(finder, marker->address))
            return false;
        g_array_append_val(finder->spots, spot);
    }
    g_autofree char *question = nearest_question(&nearest);
    return finder->spots->len ||
           FAIL(finder->error, ERROR_NOT_FOUND,
                "Probe point '%s' not found. %s has no %sSDT marker%s.%s", finder->spec->point_text,
                image_path(finder->image), markers->len ? "such " : "",
                markers->len ? "; -F lists them" : "s", question);
}

static bool add_lines(struct finder *finder)
{
    g_autoptr(GHashTable) functions = g_hash_table_new(NULL, NULL);
    if (!spots_add_lines(finder->image, finder->spec, finder->spots, finder->options->warnings,
                         finder->error))
        return false;
    FOR_EACH (struct spot, spot, finder->spots) {
        const struct instance *instance = &spot->place.instance;
        if (!instance_is_inlined(instance) && g_hash_table_add(functions, instance->die.addr))
            warn_of_shared_code(finder, instance, spot->function);
    }
    return true;
}

static bool find(struct finder *finder)
{
    const struct point *point = &finder->spec->point;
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

static int compare_spots(const void *a, const void *b)
{
    return COMPARE(((const struct spot *)a)->place.address,
                   ((const struct spot *)b)->place.address);
}

GArray *spots_find(struct image *image, const struct spec *spec, const struct spot_options *options,
                   GError **error)
{
    g_autoptr(GArray) spots = ARRAY_OF(struct spot);
    if (!find(&(struct finder){image, spec, options, spots, error}))
        return NULL;
    for (unsigned i = spots->len; options->no_inlines && i-- > 0;) {
        const struct instance *instance = &g_array_index(spots, struct spot, i).place.instance;
        if (spec->point.kind == POINT_FUNCTION && spec->point.detail != ON_OFFSET &&
            instance_is_inlined(instance))
            g_array_remove_index_fast(spots, i);
    }
    if (!spots->len)
        return FAIL_NULL(error, ERROR_NOT_FOUND,
                         "Probe point '%s' not found. It has code only in inlined copies, which "
                         "--no-inlines leaves out.",
                         spec->point_text);
    g_array_sort(spots, compare_spots);
    return g_steal_pointer(&spots);
}
