#include "resolve/goroutines.h"

#include "../target/workload_files.h"
#include "binary/arch.h"
#include "binary/code.h"
#include "binary/go_code.h"
#include "binary/symbols.h"
#include "resolve/refusals.h"

static const struct expr *running_goroutine(const struct site *site)
{
    struct image *image = site_home(site)->image;
    bool is_go = site->place.instance ? instance_language(site->place.instance) == LANGUAGE_GO
                                      : target_is_program(site->target);

    if (!is_go || !go_code_has_goroutine(image->binary, site->place.address))
        return NULL;
    return expr_register(image->trees, binary_arch(image->binary)->go.goroutine_register);
}

static int64_t offset_of_goroutine_id(struct image *image)
{
    g_autoptr(GPtrArray) types = types_named(
        image->source, &(struct type_query){.keyword = "struct", .name = "runtime.g"}, NULL);
    return types && types->len ? type_offset_of(image->trees, types->pdata[0], "goid") : -1;
}

struct capture capture_of_goroutine(const struct site *site)
{
    struct image *image = site_home(site)->image;
    struct capture capture = capture_of_address("cprobe_goroutine", running_goroutine(site));
    int64_t offset = capture.expr && site->place.instance ? offset_of_goroutine_id(image) : -1;

    if (offset >= 0) {
        capture.expr = expr_load(image->trees, expr_offset(image->trees, capture.expr, offset),
                                 sizeof(uint64_t));
        capture.form.kind = FORM_UNSIGNED;
    }
    return capture;
}

const struct expr *steady_frame(const struct site *site, const struct expr *frame)
{
    struct arena *trees = site->target->image->trees;
    const struct expr *goroutine = running_goroutine(site);

    if (!goroutine || !frame)
        return frame;
    return expr_binary(
        trees, EXPR_SUBTRACT, frame,
        expr_load(trees, expr_offset(trees, goroutine, GO_STACK_TOP), sizeof(uint64_t)));
}

const struct expr *is_on_goroutine_stack(const struct site *site, const struct expr *address)
{
    struct arena *trees = site->target->image->trees;
    const struct expr *goroutine = running_goroutine(site);

    if (!goroutine)
        return NULL;
    const struct expr *bottom = expr_load(trees, goroutine, sizeof(uint64_t));
    const struct expr *top =
        expr_load(trees, expr_offset(trees, goroutine, GO_STACK_TOP), sizeof(uint64_t));

    return expr_binary(trees, EXPR_LESS_UNSIGNED,
                       expr_binary(trees, EXPR_SUBTRACT, address, bottom),
                       expr_binary(trees, EXPR_SUBTRACT, top, bottom));
}

static const struct target *go_program_among(struct targets *targets, const GPtrArray *files)
{
    FOR_EACH_POINTER (const struct workload_file, file, files) {
        const struct target *target =
            file->is_program
                ? targets_get(targets,
                              (struct target_request){.kind = BINARY_PROGRAM, .name = file->path},
                              NULL)
                : NULL;
        if (target && binary_has_go_code(target->image->binary))
            return target;
    }
    return NULL;
}

const struct target *go_program_of_workload(struct targets *targets)
{
    return go_program_among(targets, workload_files(targets))
               ?: go_program_among(targets, files_of_launched_programs(targets));
}

static void *find_go_threads(struct targets *targets, const struct target *target)
{
    struct go_thread_layout layout;
    const struct target *program = target && binary_has_go_code(target->image->binary)
                                       ? target
                                       : go_program_of_workload(targets);
    struct binary *binary = program ? program->image->binary : NULL;

    if (!binary || !go_thread_layout_of(binary, &layout))
        return NULL;
    /* If the Go code is in a library, only a probe in that library knows its load address. */
    bool is_reachable = !layout.offset_slot || (target && target->image->binary == binary);
    return is_reachable ? arena_copy(targets->arena, &layout, sizeof(layout)) : NULL;
}

const struct go_thread_layout *go_threads_at(struct targets *targets, const struct target *target)
{
    if (!targets->go_threads)
        targets->go_threads = arena_adopt(targets->arena, g_hash_table_new(NULL, NULL),
                                          (GDestroyNotify)g_hash_table_unref);
    if (!g_hash_table_contains(targets->go_threads, target))
        g_hash_table_insert(targets->go_threads, (void *)target, find_go_threads(targets, target));
    return g_hash_table_lookup(targets->go_threads, target);
}

bool go_runtime_of(const struct target *target, const char *follower, struct go_runtime *runtime,
                   GError **error)
{
    struct image *image = target->image;

    if (!go_thread_layout_of(image->binary, &runtime->layout) || runtime->layout.offset_slot)
        return FAIL(error, ERROR_REFUSED,
                    "%s cannot follow the goroutines of %s. That needs an executable from "
                    "Go 1.18 or later.",
                    follower, target->path);
    runtime->target = target;
    runtime->id_offset = image_load_source(image, NULL) ? offset_of_goroutine_id(image) : -1;
    return true;
}

static const struct expr *user_word_at(const struct go_runtime *runtime, const struct expr *base,
                                       int64_t offset)
{
    struct arena *trees = runtime->target->image->trees;
    return expr_load_in(trees, SPACE_USER, expr_offset(trees, base, offset), sizeof(uint64_t));
}

static const struct expr *goroutine_or_system_stack(const struct go_runtime *runtime)
{
    struct image *image = runtime->target->image;
    const struct arch *arch = binary_arch(image->binary);

    if (!runtime->layout.is_in_register)
        return user_word_at(runtime, expr_context(image->trees, CONTEXT_THREAD_POINTER),
                            runtime->layout.running_goroutine);
    return expr_load_in(image->trees, SPACE_KERNEL,
                        expr_offset(image->trees,
                                    expr_context(image->trees, CONTEXT_USER_REGISTERS),
                                    saved_goroutine_offset(arch)),
                        sizeof(uint64_t));
}

const struct expr *goroutine_of_thread(const struct go_runtime *runtime)
{
    const struct expr *running = goroutine_or_system_stack(runtime);

    return user_word_at(runtime, user_word_at(runtime, running, GO_THREAD),
                        runtime->layout.user_goroutine);
}

const struct expr *goroutine_identity(const struct go_runtime *runtime, const struct expr *address)
{
    struct arena *trees = runtime->target->image->trees;

    if (runtime->id_offset < 0)
        return address;
    return expr_choose(trees, address, user_word_at(runtime, address, runtime->id_offset),
                       expr_constant(trees, 0));
}

GArray *go_runtime_calls(const struct target *target, const char *caller, const char *callee)
{
    struct binary *binary = target->image->binary;
    uint64_t entry = symbol_address(binary, caller);
    g_autoptr(Code) code = entry ? code_around(binary, entry, NULL) : NULL;
    GArray *addresses = ARRAY_OF(uint64_t);

    for (unsigned i = 0; code && i < code->instructions->len; i++) {
        const struct instruction *at = &g_array_index(code->instructions, struct instruction, i);
        const struct symbol *called = at->flow == FLOW_CALL ? symbol_at(binary, at->target) : NULL;

        if (called && g_str_has_prefix(called->name, callee) &&
            address_takes_probe(target, at->address))
            g_array_append_val(addresses, at->address);
    }
    return addresses;
}
