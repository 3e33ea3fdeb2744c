#include "resolve/inquiry.h"

#include "../names/names.h"
#include "../points/regions.h"
#include "base/open_files.h"
#include "binary/symbols.h"
#include "kernel_images.h"
#include "loaded_modules.h"
#include "workload_files.h"

/* A target that does not have what is sought, with the error that it gave. */
struct absence {
    const struct target *target;
    GError *reason;
};

struct asking {
    struct targets *targets;
    const struct inquiry *inquiry;
    unsigned answers;
    GArray *absences; /* struct absence, in the order that the targets were asked */
    GError *failure;  /* the first error of any other kind */
};

struct sought sought_of_point(const struct point *point)
{
    static const enum sought_kind kinds[] = {[POINT_FUNCTION] = SOUGHT_FUNCTION,
                                             [POINT_FILE] = SOUGHT_FILE,
                                             [POINT_ADDRESS] = SOUGHT_ADDRESS,
                                             [POINT_MARKER] = SOUGHT_MARKER,
                                             [POINT_TRACEPOINT] = SOUGHT_ADDRESS};
    return (struct sought){.kind = kinds[point->kind],
                           .name = point->kind == POINT_FILE ? point->file : point->name,
                           .is_glob = point->is_glob};
}

static bool is_running_kernel(const struct target *target)
{
    return binary_kind(target->image->binary) == BINARY_KERNEL && !target->module &&
           target->is_running;
}

static bool has_function_symbol(const struct target *target, const struct sought *sought)
{
    struct wanted_name wanted = {.text = sought->name, .is_glob = sought->is_glob};
    struct binary *binary = target->image->binary;
    size_t count;
    const struct symbol *symbols = symbols_all(binary, &count);

    for (const struct symbol *symbol = symbols; symbol < symbols + count; symbol++) {
        if (symbol->type != SYMBOL_FUNCTION && symbol->type != SYMBOL_IFUNC)
            continue;
        g_autofree char *stem = g_strndup(symbol->name, symbol_stem_length(symbol->name));
        g_autofree char *demangled =
            strchr(sought->name, '(') ? demangle_with_parameters(stem) : demangle(stem);
        if (qualified_name_matches(wanted, demangled ?: stem))
            return true;
    }
    return false;
}

/*
 * Returns whether an error only means that the target lacks what is sought. Missing DWARF is a real
 * failure only in a target that has a symbol for the function.
 */
static bool means_absence(const struct target *target, const struct sought *sought,
                          const GError *cause)
{
    if (error_is(cause, ERROR_NO_DEBUG_INFO))
        return sought->kind != SOUGHT_FUNCTION || !has_function_symbol(target, sought);
    return error_is(cause, ERROR_NOT_FOUND);
}

/* Returns whether the target answered. If not, its error is kept as an absence or a failure. */
static bool ask(struct asking *asking, const struct target *target)
{
    const struct inquiry *inquiry = asking->inquiry;
    g_autoptr(GError) cause = NULL;

    if (inquiry->ask(target, inquiry->data, &cause)) {
        asking->answers++;
        return true;
    }
    if (!means_absence(target, &inquiry->sought, cause)) {
        asking->failure = asking->failure ?: g_steal_pointer(&cause);
        return false;
    }
    struct absence absence = {.target = target, .reason = g_steal_pointer(&cause)};
    g_array_append_val(asking->absences, absence);
    return false;
}

/*
 * A module that merely calls a global kernel function has that name in its DWARF too, and most
 * modules do. So only symbols are searched for such a function.
 */
static enum module_search search_for(const struct target *kernel, const struct sought *sought)
{
    if (sought->kind == SOUGHT_SYMBOL)
        return BY_SYMBOLS;
    const struct symbol *own = sought->kind == SOUGHT_FUNCTION
                                   ? symbol_named(kernel->image->binary, sought->name, NULL)
                                   : NULL;
    return own && own->strength ? BY_SYMBOLS : BY_DEBUG_NAMES;
}

static GPtrArray *modules_to_ask(const struct asking *asking, const struct target *kernel)
{
    const struct sought *sought = &asking->inquiry->sought;
    bool stops_at_first = sought->kind == SOUGHT_SYMBOL || sought->kind == SOUGHT_TYPE;

    if (sought->kind == SOUGHT_ADDRESS || sought->kind == SOUGHT_MARKER ||
        (stops_at_first && asking->answers))
        return g_ptr_array_new();
    /* There is no fast way to search the names in a module's BTF, so every module is asked. */
    if (sought->kind == SOUGHT_TYPE && kernel->image->uses_btf) {
        GPtrArray *all = g_ptr_array_new();
        g_ptr_array_extend(all, (GPtrArray *)loaded_module_names(asking->targets), NULL, NULL);
        return all;
    }
    return loaded_modules_with(asking->targets, sought, search_for(kernel, sought));
}

static void ask_modules(struct asking *asking, const struct target *kernel)
{
    enum sought_kind kind = asking->inquiry->sought.kind;
    g_autoptr(GPtrArray) names = modules_to_ask(asking, kernel);

    FOR_EACH_POINTER (const char, name, names) {
        struct target_request request = {.kind = BINARY_MODULE, .name = name, .is_loaded = true};
        const struct target *module =
            targets_get(asking->targets, request, asking->failure ? NULL : &asking->failure);
        if (module && ask(asking, module) && (kind == SOUGHT_SYMBOL || kind == SOUGHT_TYPE))
            return;
    }
}

static void note_found_in(const struct asking *asking, const struct target *program)
{
    const struct inquiry *inquiry = asking->inquiry;
    g_autofree char *message = g_strdup_printf("the kernel has no %s, so it is taken from %s.",
                                               inquiry->sought.name, program->path);
    if (inquiry->diagnostics)
        diagnostics_add_once(inquiry->diagnostics, (struct diagnostic){.severity = SEVERITY_NOTE,
                                                                       .code = WARNING_OTHER_TARGET,
                                                                       .message = message});
}

static const struct target *program_at(struct asking *asking, const GPtrArray *files,
                                       unsigned index)
{
    const struct workload_file *file = files->pdata[index];
    return targets_get(asking->targets,
                       (struct target_request){.kind = BINARY_PROGRAM, .name = file->path}, NULL);
}

static void ask_program(struct asking *asking, const struct target *program)
{
    if (program && ask(asking, program))
        note_found_in(asking, program);
}

/* Asks the program first, then the libraries that have a matching symbol, and then the others. */
static void ask_workload(struct asking *asking, const GPtrArray *files)
{
    const struct sought *sought = &asking->inquiry->sought;
    g_autoptr(GPtrArray) others = g_ptr_array_new();

    ask_program(asking, program_at(asking, files, 0));
    if (asking->answers || asking->failure)
        return;
    for (unsigned i = 1; i < files->len; i++) {
        const struct target *library = program_at(asking, files, i);
        if (library && sought->kind == SOUGHT_FUNCTION && has_function_symbol(library, sought))
            ask_program(asking, library);
        else if (library)
            g_ptr_array_add(others, (void *)library);
    }
    FOR_EACH_POINTER (const struct target, library, others) {
        if (!asking->answers && !asking->failure)
            ask_program(asking, library);
    }
}

static void ask_workload_instead(struct asking *asking)
{
    const GPtrArray *files = workload_files(asking->targets);
    if (files->len && asking->inquiry->sought.kind != SOUGHT_ADDRESS)
        ask_workload(asking, files);
}

/* The kernel has thousands of static functions with names such as `handle` and `process`. */
static void note_namesake(struct asking *asking, const struct target *kernel)
{
    const struct inquiry *inquiry = asking->inquiry;
    const struct sought *sought = &inquiry->sought;

    if (sought->kind != SOUGHT_FUNCTION || sought->is_glob || !inquiry->diagnostics ||
        search_for(kernel, sought) == BY_SYMBOLS)
        return;
    const GPtrArray *files = workload_files(asking->targets);
    const struct target *program = files->len ? program_at(asking, files, 0) : NULL;
    if (!program || !has_function_symbol(program, sought))
        return;
    g_autofree char *message = g_strdup_printf(
        "%s is taken from the kernel. For the program's own function of that name, add -x %s.",
        sought->name, program->path);
    diagnostics_add_once(inquiry->diagnostics, (struct diagnostic){.severity = SEVERITY_NOTE,
                                                                   .code = WARNING_OTHER_TARGET,
                                                                   .message = message});
}

static bool has_sought(const struct target *target, const struct sought *sought)
{
    struct point point = {.name = (char *)sought->name, .is_glob = sought->is_glob};
    g_autoptr(GArray) found = NULL;

    if (sought->kind == SOUGHT_FUNCTION)
        found = functions_find(target->image, &point, sought->name, NULL);
    else if (sought->kind == SOUGHT_FILE)
        found = regions_find(target->image, &(struct point){.kind = POINT_FILE, .file = point.name},
                             sought->name, 1, UINT_MAX, NULL);
    return found;
}

/* The most informative error from one group of targets: the kernel's, or the user programs'. */
struct best_absence {
    GError *reason; /* borrowed; NULL if no target in the group was asked */
    bool has_sought;
};

/*
 * A target that has the function or the file gives a better error, such as that a line has no code.
 */
static void consider_absence(const struct asking *asking, const struct absence *absence,
                             struct best_absence *best)
{
    if (best->has_sought)
        return;
    best->has_sought =
        asking->absences->len > 1 && has_sought(absence->target, &asking->inquiry->sought);
    if (!best->reason || best->has_sought)
        best->reason = absence->reason;
}

/*
 * Builds the error for a name that is in neither the kernel nor the program. If the program has no
 * debug information, the kernel's error leads, and the hint mentions that.
 */
static GError *not_found_error(const struct asking *asking, const GError *of_kernel,
                               const GError *of_program)
{
    const struct workload_file *program = workload_files(asking->targets)->pdata[0];
    g_autofree char *where = g_strdup_printf(
        "It was searched for in the kernel, and in %s and its libraries.", program->name);
    bool lacks_debug_info = error_is(of_program, ERROR_NO_DEBUG_INFO);
    GError *error = g_error_copy(lacks_debug_info ? of_kernel : of_program);
    g_autofree char *rest =
        lacks_debug_info ? error_text(of_program) : g_strdup(error_hint(of_kernel));

    error_extend_hint(&error, where);
    if (rest)
        error_extend_hint(&error, rest);
    return error;
}

static bool explain_absence(const struct asking *asking, GError **error)
{
    struct best_absence kernel = {0}, program = {0};

    FOR_EACH (struct absence, absence, asking->absences)
        consider_absence(asking, absence, target_is_program(absence->target) ? &program : &kernel);
    if (!kernel.reason || program.has_sought)
        g_propagate_error(error, g_error_copy(program.reason));
    else if (!program.reason || kernel.has_sought)
        g_propagate_error(error, g_error_copy(kernel.reason));
    else
        g_propagate_error(error, not_found_error(asking, kernel.reason, program.reason));
    return false;
}

static void clear_absence(void *absence)
{
    g_clear_error(&((struct absence *)absence)->reason);
}

static bool finish_search(struct asking *asking, GError **error)
{
    g_autoptr(GError) failure = asking->failure;

    /*
     * With no descriptors to spare, a library or a debug file may only have seemed to be missing.
     */
    if (!open_files_have_spare(FEW_SPARE_FILES, error))
        return false;
    if (!asking->answers)
        return failure ? error_pass(error, &failure) : explain_absence(asking, error);
    if (failure && asking->inquiry->diagnostics) {
        g_autofree char *reason = error_text(failure);
        diagnostics_warn(asking->inquiry->diagnostics, WARNING_MISSED_HITS, reason,
                         "some of %s is left out.", asking->inquiry->sought.name);
    }
    return true;
}

bool targets_ask(struct targets *targets, const struct inquiry *inquiry, GError **error)
{
    const struct target *target = targets_get(targets, inquiry->request, error);
    if (!target)
        return false;
    g_autoptr(GArray) absences = ARRAY_OF(struct absence);
    struct asking asking = {.targets = targets, .inquiry = inquiry, .absences = absences};

    g_array_set_clear_func(absences, clear_absence);
    ask(&asking, target);
    if (is_running_kernel(target) && !asking.failure)
        ask_modules(&asking, target);
    if (is_running_kernel(target) && !asking.answers && !asking.failure)
        ask_workload_instead(&asking);
    else if (is_running_kernel(target))
        note_namesake(&asking, target);
    return finish_search(&asking, error);
}

bool targets_turn_to_dwarf(struct targets *targets, struct target_request request,
                           const GError *cause)
{
    bool may_help = !cause || error_is(cause, ERROR_NO_DEBUG_INFO) ||
                    error_is(cause, ERROR_NOT_FOUND) || error_is(cause, ERROR_NO_VARIABLE);
    if (!may_help || request.kind == BINARY_PROGRAM || targets->options.forces_btf ||
        targets->options.search.local_only || targets->downloads_kernel_dwarf ||
        !debug_files_can_be_downloaded())
        return false;
    targets->downloads_kernel_dwarf = true;
    targets_forget_kernel(targets);
    return true;
}

bool targets_ask_with_dwarf_if_needed(struct targets *targets, const struct inquiry *inquiry,
                                      GError **error)
{
    g_autoptr(GError) cause = NULL;
    if (targets_ask(targets, inquiry, &cause))
        return true;
    if (targets_turn_to_dwarf(targets, inquiry->request, cause))
        return targets_ask(targets, inquiry, error);
    return error_pass(error, &cause);
}

void target_note_no_dwarf(const struct target *target, struct diagnostics *diagnostics)
{
    const struct image *image = target->image;
    if (!image->how_to_get_dwarf || target->set->has_noted_no_dwarf)
        return;
    const char *of_raw_btf =
        "Raw BTF has no symbols either, so a function that the compiler cloned, or that shares its "
        "name, may have its parameters elsewhere. Give the vmlinux with -k.";

    target->set->has_noted_no_dwarf = true;
    diagnostics_add(
        diagnostics,
        (struct diagnostic){.severity = SEVERITY_NOTE,
                            .code = WARNING_MISSED_HITS,
                            .hint = image->has_only_btf ? of_raw_btf : NULL,
                            .message = image->uses_btf
                                           ? "using BTF, so inlined copies are not seen."
                                           : "with no DWARF, inlined copies are not seen."});
}

void targets_forget_notes(struct targets *targets)
{
    targets->has_noted_no_dwarf = false;
}

struct image *target_module_symbols(const struct target *target)
{
    return is_running_kernel(target) ? loaded_module_symbols(target->set) : NULL;
}
