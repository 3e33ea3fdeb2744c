#include "watched_globals.h"

#include "../target/workload_files.h"
#include "binary/symbols.h"
#include "resolve/kernel_types.h"
#include "resolve/refusals.h"

#include <gelf.h>

/* Any function's scope has the globals of its whole file. A file without debug information has
 * none. */
static struct site scope_of_globals(const struct target *target)
{
    enum { MOST_TRIES = 200 };
    struct image *image = target->image;
    struct site site = {.target = target, .function = "", .place = {.view = VIEW_LAST}};
    const struct symbol *first = symbol_named(image->binary, "main.main", NULL)
                                     ?: symbol_named(image->binary, "main", NULL)
                                     ?: symbol_named(image->binary, "schedule", NULL);
    size_t count, tries = 0;
    const struct symbol *symbols = symbols_all(image->binary, &count);

    if (!image_load_source(image, NULL))
        return site;
    for (size_t i = 0; i <= count && !site.place.instance && tries < MOST_TRIES; i++) {
        const struct symbol *symbol = i ? &symbols[i - 1] : first;
        if (!symbol || symbol->type != SYMBOL_FUNCTION || !symbol->address)
            continue;
        g_autoptr(GPtrArray) chain = instances_at(image->source, symbol->address);

        site.address = site.place.address = symbol->address;
        site.place.instance = chain->len ? chain->pdata[chain->len - 1] : NULL;
        tries++;
    }
    return site;
}

static bool is_local_name(const struct site *scope, const struct syntax *syntax)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    struct variable variable;

    syntax_list_names(syntax, names);
    FOR_EACH_POINTER (const char, name, names) {
        if (variable_find(&scope->place, name, &variable) && variable.kind != VARIABLE_GLOBAL)
            return true;
    }
    return false;
}

/* The function was chosen by chance, so its own variables must not hide a global. */
static void leave_function_of(struct site *scope, const struct syntax *syntax)
{
    struct image *image = scope->target->image;
    size_t count;
    const struct symbol *symbols = symbols_all(image->binary, &count);

    for (size_t i = 0; i < count && is_local_name(scope, syntax); i++) {
        g_autoptr(GPtrArray) chain = symbols[i].type == SYMBOL_FUNCTION
                                         ? instances_at(image->source, symbols[i].address)
                                         : NULL;

        if (chain && chain->len) {
            scope->address = scope->place.address = symbols[i].address;
            scope->place.instance = chain->pdata[chain->len - 1];
        }
    }
    if (is_local_name(scope, syntax))
        scope->place.instance = NULL;
}

/* A library that only declares a global does not say where it is. */
static bool evaluate_in(const struct object_request *request, struct target_request file,
                        const struct argument *expression, struct site *scope,
                        struct operand *result, GError **error)
{
    const struct target *target = targets_get(request->targets, file, error);
    if (!target)
        return false;
    *scope = scope_of_globals(target);
    leave_function_of(scope, expression->syntax);

    struct evaluation evaluation = evaluation_at_site(scope, request->diagnostics);
    evaluation.source = expression->source;
    if (!evaluate(&evaluation, expression->syntax, result, error))
        return false;
    const struct piece *piece = result->value.location.pieces;
    return !result->value.type || piece->kind != PIECE_MISSING ||
           FAIL(error, ERROR_UNAVAILABLE, "'%s' %s.", expression->text, piece->why_missing);
}

static bool fail_unknown(const struct argument *expression, const GError *cause, GError **error)
{
    g_autofree char *name = missing_name_of(cause);
    g_autofree char *hint = g_strchug(g_strconcat(
        cause->message, " For a local variable or a parameter, say where with --at.", NULL));

    (void)FAIL_WITH_HINT(error, ERROR_NO_VARIABLE, hint, "There is no global named '%s'.", name);
    error_set_span(error, error_span(cause));
    return false;
}

static bool is_absence(const GError *cause)
{
    return error_is(cause, ERROR_NO_VARIABLE) || error_is(cause, ERROR_NO_DEBUG_INFO) ||
           error_is(cause, ERROR_UNAVAILABLE);
}

bool global_find_scope(const struct object_request *request, const struct argument *expression,
                       struct site *scope, struct operand *result, GError **error)
{
    g_autoptr(GArray) files = ARRAY_OF(struct target_request);
    g_autoptr(GError) best = NULL;

    if (!request->target.name) {
        const GPtrArray *lists[] = {workload_files(request->targets),
                                    files_of_launched_programs(request->targets)};

        for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
            FOR_EACH_POINTER (const struct workload_file, file, lists[i]) {
                struct target_request program = {.kind = BINARY_PROGRAM, .name = file->path};
                g_array_append_val(files, program);
            }
        }
    }
    g_array_append_val(files, request->target);
    FOR_EACH (const struct target_request, file, files) {
        g_autoptr(GError) cause = NULL;

        if (evaluate_in(request, *file, expression, scope, result, &cause))
            return true;
        if (!best || (error_is(best, ERROR_NO_VARIABLE) && error_span(cause).text &&
                      !error_is(cause, ERROR_NO_VARIABLE))) {
            g_clear_error(&best);
            best = g_steal_pointer(&cause);
        }
        if (!is_absence(best))
            break;
    }
    return error_is(best, ERROR_NO_VARIABLE) ? fail_unknown(expression, best, error)
                                             : error_pass(error, &best);
}

struct segments {
    uint64_t first_code; /* the link address that the kernel reports as the start of the code */
    bool has_loader;
};

static struct segments segments_of(struct binary *binary)
{
    Elf *elf = binary_file(binary)->elf;
    struct segments segments = {.first_code = UINT64_MAX};
    GElf_Phdr header;

    for (int i = 0; gelf_getphdr(elf, i, &header); i++) {
        segments.has_loader |= header.p_type == PT_INTERP;
        if (header.p_type == PT_LOAD && header.p_flags & PF_X)
            segments.first_code = MIN(segments.first_code, header.p_vaddr);
    }
    return segments;
}

static bool add_beginning(const struct object_planner *planner, struct site site,
                          const struct expr *address, const struct expr *bias)
{
    struct capture of_address = capture_of_address("", address),
                   of_bias = capture_of_address("", bias);

    site.function = planner->watched->text;
    site.place.address = site.address;
    site.is_pinned = true;
    if (!site.address || !address_takes_probe(site.target, site.address))
        return false;
    object_add_probe(planner, WATCH_BEGINS, &site,
                     (const struct capture *[OBJECT_FIELD_COUNT]){
                         [OBJECT_FIELD_ADDRESS] = &of_address, [OBJECT_FIELD_BIAS] = &of_bias});
    return true;
}

/* Returns NULL if the kernel's types are not known. */
static const struct expr *kernel_member(struct targets *targets, struct arena *trees,
                                        const struct expr *object, const char *type,
                                        const char *member)
{
    int64_t offset = object ? kernel_offset_of(targets, type, member) : -1;
    return offset < 0 ? NULL
                      : expr_load_in(trees, SPACE_KERNEL, expr_offset(trees, object, offset),
                                     sizeof(uint64_t));
}

static const struct target *loader_of(struct targets *targets, const struct target *program)
{
    g_autoptr(GPtrArray) files = files_loaded_with(program->path, program->path);

    FOR_EACH_POINTER (const struct workload_file, file, files) {
        if (file_is_loader(file->path))
            return targets_get(
                targets, (struct target_request){.kind = BINARY_PROGRAM, .name = file->path}, NULL);
    }
    return NULL;
}

/*
 * The libraries' constructors run before a program's entry point, and can call into it. So the
 * watch begins at the loader's first instruction, where only the kernel knows the program's
 * addresses.
 */
static void add_beginning_in_loader(const struct object_planner *planner, uint64_t link_address)
{
    struct targets *targets = planner->request->targets;
    struct binary *binary = planner->home->image->binary;
    struct arena *trees = planner->home->image->trees;
    const struct target *loader = loader_of(targets, planner->home);
    const struct expr *memory =
        kernel_member(targets, trees, expr_context(trees, CONTEXT_TASK), "task_struct", "mm");
    const struct expr *code = kernel_member(targets, trees, memory, "mm_struct", "start_code");
    const struct expr *file = kernel_member(targets, trees, memory, "mm_struct", "exe_file");
    const struct expr *inode = kernel_member(
        targets, trees, kernel_member(targets, trees, file, "file", "f_inode"), "inode", "i_ino");

    if (!loader || !code || !inode)
        return;
    const struct expr *is_program = expr_binary(
        trees, EXPR_EQUAL, inode, expr_constant(trees, binary_file(binary)->status.st_ino));
    const struct expr *bias = expr_offset(trees, code, -segments_of(binary).first_code);
    add_beginning(planner,
                  (struct site){.target = loader,
                                .address = binary_entry_point(loader->image->binary),
                                .test = is_program},
                  expr_offset(trees, bias, link_address), bias);
}

/* The loader runs a library's .init section first, and then its constructors. */
static uint64_t first_code_of_library(struct binary *binary)
{
    const struct section *start = binary_section_named(binary, ".init");
    const struct section *constructors = binary_section_named(binary, ".init_array");

    if (start)
        return start->address;
    return constructors && constructors->size ? binary_pointer_at(binary, constructors->address)
                                              : 0;
}

bool global_add_beginnings(const struct object_planner *planner, const struct expr *address,
                           GError **error)
{
    const struct target *target = planner->home;
    struct binary *binary = target->image->binary;
    bool is_library = !binary_entry_point(binary) || strstr(target->path, ".so.") ||
                      g_str_has_suffix(target->path, ".so");
    int64_t offset;
    const struct expr *base = expr_base(address, &offset);

    if (!is_library && segments_of(binary).has_loader && base->op == EXPR_ADDRESS)
        add_beginning_in_loader(planner, base->value + offset);
    struct site first = {.target = target,
                         .address = is_library ? first_code_of_library(binary)
                                               : binary_entry_point(binary)};
    return add_beginning(planner, first, address, expr_address(target->image->trees, 0)) ||
           FAIL(error, ERROR_FAILED,
                "The first instruction of %s cannot be probed. Say where to begin with --at.",
                target->path);
}
