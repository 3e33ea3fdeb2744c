#include "landings.h"

#include "../target/workload_files.h"
#include "binary/jumps.h"
#include "dwarf/frames.h"
#include "resolve/goroutines.h"
#include "resolve/refusals.h"

/* glibc's longjmp switches the stack in a function that it calls, and which has no symbol. */
static const char *const long_jumps[] = {"longjmp", "_longjmp", "siglongjmp", "__longjmp_chk",
                                         NULL};
/* LLVM's unwinder also switches in a hidden function, so the start of each catch is probed too. */
static const char *const unwinders[] = {"_Unwind_RaiseException",    "_Unwind_Resume",
                                        "_Unwind_Resume_or_Rethrow", "_Unwind_ForcedUnwind",
                                        "__cxa_begin_catch",         NULL};

static void add_landing(GArray *landings, struct landing landing)
{
    if (address_takes_probe(landing.target, landing.address))
        g_array_append_val(landings, landing);
}

static bool has_return(const struct code *code)
{
    FOR_EACH (struct instruction, at, code->instructions) {
        if (at->flow == FLOW_RETURN)
            return true;
    }
    return false;
}

/* One of the function's returns and indirect jumps comes just after the stack has been switched. */
static void add_transfers(GArray *landings, const struct target *target, const struct code *code)
{
    struct image *image = target->image;
    const struct expr *top = expr_register(image->trees, binary_arch(image->binary)->stack_pointer);

    FOR_EACH (struct instruction, at, code->instructions) {
        bool is_return = at->flow == FLOW_RETURN;
        if (is_return || (at->flow == FLOW_JUMP && !at->target))
            add_landing(landings, (struct landing){
                                      .target = target,
                                      .address = at->address,
                                      .stack_pointer =
                                          is_return ? frame_address_at_entry(image->info) : top});
    }
}

static void add_callees(GArray *landings, const struct target *target, const struct code *code)
{
    struct binary *binary = target->image->binary;

    FOR_EACH (struct instruction, at, code->instructions) {
        if (at->flow != FLOW_CALL || !at->target || plt_stub_got_slot(binary, at->target))
            continue;
        g_autoptr(Code) callee = code_around(binary, at->target, NULL);
        if (callee && callee->is_complete && !has_return(callee))
            add_transfers(landings, target, callee);
    }
}

/* Only a program is searched for symbols that it does not export, as when it is linked statically.
 */
static const struct code *code_named(const struct workload_file *file, struct binary *binary,
                                     const char *name)
{
    g_autoptr(GArray) exported = exported_functions_named(binary, name);
    uint64_t address = exported->len      ? g_array_index(exported, struct symbol, 0).address
                       : file->is_program ? symbol_address(binary, name)
                                          : 0;
    return address && binary_is_code(binary, address) ? code_around(binary, address, NULL) : NULL;
}

static const struct target *target_of(struct targets *targets, const struct workload_file *file)
{
    return targets_get(targets, (struct target_request){.kind = BINARY_PROGRAM, .name = file->path},
                       NULL);
}

static void add_functions(GArray *landings, struct targets *targets,
                          const struct workload_file *file, const char *const *names)
{
    const struct target *target = target_of(targets, file);

    for (const char *const *name = names; target && *name; name++) {
        g_autoptr(Code) code = code_named(file, target->image->binary, *name);
        if (!code || !code->is_complete)
            continue;
        add_transfers(landings, target, code);
        if (names == long_jumps)
            add_callees(landings, target, code);
    }
}

/* The C library needs no probes unless another file calls its longjmp. */
static bool imports_long_jump(struct targets *targets, const GPtrArray *files)
{
    FOR_EACH_POINTER (const struct workload_file, file, files) {
        const struct target *target = target_of(targets, file);
        struct binary *binary = target ? target->image->binary : NULL;
        const struct section *names = binary ? binary_section_named(binary, ".dynstr") : NULL;
        if (!names || !names->bytes ||
            !memmem(names->bytes, names->size, "longjmp", strlen("longjmp")))
            continue;
        g_autoptr(GArray) own = exported_functions_named(binary, "longjmp");
        if (!own->len)
            return true;
    }
    return false;
}

static bool has_target(const GPtrArray *files, const struct target *target)
{
    FOR_EACH_POINTER (const struct workload_file, file, files) {
        if (target_of(target->set, file) == target)
            return true;
    }
    return false;
}

GArray *landings_of_threads(const struct target *target)
{
    struct targets *targets = target->set;
    GArray *landings = ARRAY_OF(struct landing);
    const GPtrArray *files = workload_files(targets);
    g_autoptr(GPtrArray) others =
        has_target(files, target) ? NULL : files_loaded_with(target->path, target->path);

    files = others ?: files;
    bool has_long_jumps = imports_long_jump(targets, files);
    FOR_EACH_POINTER (const struct workload_file, file, files) {
        if (has_long_jumps || file->is_program)
            add_functions(landings, targets, file, long_jumps);
        add_functions(landings, targets, file, unwinders);
    }
    return landings;
}

/* Adds the landing at each call of a function whose name begins with `callee`. */
static void add_runtime_calls(GArray *landings, struct landing landing, const char *caller,
                              const char *callee)
{
    g_autoptr(GArray) calls = go_runtime_calls(landing.target, caller, callee);

    FOR_EACH (uint64_t, address, calls) {
        landing.address = *address;
        g_array_append_val(landings, landing);
    }
}

static const struct expr *word_at(struct arena *trees, const struct expr *base, int32_t offset)
{
    return expr_load(trees, expr_offset(trees, base, offset), sizeof(uint64_t));
}

GArray *landings_of_goroutines(const struct target *target, const struct go_thread_layout *layout)
{
    struct arena *trees = target->image->trees;
    GArray *landings = ARRAY_OF(struct landing);
    /* A recovery runs on the system stack. It saves where the goroutine resumes, and calls gogo. */
    const struct expr *system =
        expr_register(trees, binary_arch(target->image->binary)->go.goroutine_register);
    const struct expr *goroutine =
        word_at(trees, word_at(trees, system, GO_THREAD), layout->user_goroutine);
    struct landing recovery = {.target = target,
                               .stack_pointer =
                                   expr_binary(trees, EXPR_SUBTRACT,
                                               word_at(trees, goroutine, GO_SAVED_STACK_POINTER),
                                               word_at(trees, goroutine, GO_STACK_TOP))};
    struct landing end = {.target = target, .stack_pointer = expr_constant(trees, UINT64_MAX)};

    add_runtime_calls(landings, recovery, "runtime.recovery", "runtime.gogo");
    add_runtime_calls(landings, end, "runtime.Goexit", "runtime.goexit1");
    add_runtime_calls(landings, end, "runtime.Goexit", "runtime.mcall");
    return landings;
}
