/*
 * errno is a thread-local variable of glibc, but the probed code is usually in another file. So the
 * probe finds libc's load bias through the GOT, and checks libc's build ID before it reads.
 */
#include "program_errno.h"

#include "binary/symbols.h"
#include "binary/thread_storage.h"

enum { BUILD_ID_IN_NOTE = 16 };

static const struct expr *own_errno(struct binary *binary, struct arena *trees)
{
    uint64_t offset;
    const struct expr *block = thread_storage_offset(binary, "errno", &offset)
                                   ? thread_storage_block(binary, trees)
                                   : NULL;
    return block ? expr_offset(trees, block, offset) : NULL;
}

/* Finds a symbol in libc, where its name may have a version suffix. Returns 0 if there is none. */
static uint64_t address_in(struct binary *libc, const char *name)
{
    size_t count;
    const struct symbol *symbols = symbols_all(libc, &count);
    for (const struct symbol *symbol = symbols; symbol < symbols + count; symbol++) {
        if (g_str_has_prefix(symbol->name, name) && strchr("@", symbol->name[strlen(name)]))
            return symbol->address;
    }
    return 0;
}

/*
 * Computes libc's load bias from a GOT slot. Every program and library imports one of these two
 * functions, and the loader fills that slot at startup.
 */
static const struct expr *bias_of_libc(struct image *image, struct binary *libc)
{
    static const char *const anchors[] = {"__libc_start_main", "__cxa_finalize"};
    for (size_t i = 0; i < G_N_ELEMENTS(anchors); i++) {
        uint64_t slot = binary_import_slot(image->binary, anchors[i]);
        uint64_t address = address_in(libc, anchors[i]);
        if (slot && address)
            return expr_offset(
                image->trees,
                expr_load(image->trees, expr_address(image->trees, slot), sizeof(slot)), -address);
    }
    return NULL;
}

static const struct expr *with_bias(struct arena *trees, const struct expr *expr,
                                    const struct expr *bias)
{
    if (!expr || expr->op == EXPR_ADDRESS)
        return expr ? expr_offset(trees, bias, expr->value) : NULL;
    return expr_rebuild(trees, expr, with_bias(trees, expr->a, bias),
                        with_bias(trees, expr->b, bias), with_bias(trees, expr->c, bias));
}

/*
 * Builds a run-time check of the build ID, because the process may use a different libc from the
 * one that cprobe has read.
 */
static const struct expr *has_build_of(struct arena *trees, struct binary *libc,
                                       const struct expr *bias)
{
    const struct section *note = binary_section_named(libc, ".note.gnu.build-id");
    if (!note || !note->bytes)
        return NULL;
    uint64_t id = bytes_number(bytes_at(note->bytes, note->size), BUILD_ID_IN_NOTE, sizeof(id));
    const struct expr *loaded =
        expr_load(trees, expr_offset(trees, bias, note->address + BUILD_ID_IN_NOTE), sizeof(id));
    return expr_binary(trees, EXPR_EQUAL, loaded, expr_constant(trees, id));
}

const struct expr *errno_address(const struct target *target)
{
    struct arena *trees = target->image->trees;
    const struct expr *own = own_errno(target->image->binary, trees);
    const struct target *libc =
        own ? NULL
            : targets_get(target->set,
                          (struct target_request){.kind = BINARY_PROGRAM, .name = "libc.so.6"},
                          NULL);
    if (!libc)
        return own;

    const struct expr *in_libc = own_errno(libc->image->binary, trees);
    const struct expr *bias = in_libc ? bias_of_libc(target->image, libc->image->binary) : NULL;
    const struct expr *is_same = bias ? has_build_of(trees, libc->image->binary, bias) : NULL;
    return is_same
               ? expr_choose(trees, is_same, with_bias(trees, in_libc, bias), expr_unknown(trees))
               : NULL;
}
