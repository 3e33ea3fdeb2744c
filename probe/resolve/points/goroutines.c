#include "resolve/goroutines.h"

#include "../target/workload_files.h"
#include "binary/arch.h"
#include "binary/go_code.h"

static const struct expr *running_goroutine(const struct site *site)
{
    struct image *image = site_home(site)->image;
    bool is_go = site->place.instance ? instance_language(site->place.instance) == LANGUAGE_GO
                                      : target_is_program(site->target);

    if (!is_go || !go_code_has_goroutine(image->binary, site->place.address))
        return NULL;
    return expr_register(image->trees, binary_arch(image->binary)->go.goroutine_register);
}

struct capture capture_of_goroutine(const struct site *site)
{
    struct image *image = site_home(site)->image;
    struct capture capture = capture_of_address("cprobe_goroutine", running_goroutine(site));
    g_autoptr(GPtrArray) types =
        capture.expr && site->place.instance
            ? types_named(image->source,
                          &(struct type_query){.keyword = "struct", .name = "runtime.g"}, NULL)
            : NULL;
    int64_t offset =
        types && types->len ? type_offset_of(image->trees, types->pdata[0], "goid") : -1;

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

static struct binary *go_binary_among(struct targets *targets, const GPtrArray *files)
{
    FOR_EACH_POINTER (const struct workload_file, file, files) {
        const struct target *target =
            file->is_program
                ? targets_get(targets,
                              (struct target_request){.kind = BINARY_PROGRAM, .name = file->path},
                              NULL)
                : NULL;
        if (target && binary_has_go_code(target->image->binary))
            return target->image->binary;
    }
    return NULL;
}

static void *find_go_threads(struct targets *targets, const struct target *target)
{
    struct go_thread_layout layout;
    struct binary *binary =
        target && binary_has_go_code(target->image->binary) ? target->image->binary : NULL;

    binary = binary ?: go_binary_among(targets, workload_files(targets));
    binary = binary ?: go_binary_among(targets, files_of_launched_programs(targets));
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
