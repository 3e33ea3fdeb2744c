#include "resolve/goroutines.h"

#include "binary/arch.h"
#include "binary/go_code.h"

/* In the runtime's struct g. C code that is linked with Go relies on it, so it stays. */
enum { STACK_TOP_OFFSET = 8 };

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
        expr_load(trees, expr_offset(trees, goroutine, STACK_TOP_OFFSET), sizeof(uint64_t)));
}
