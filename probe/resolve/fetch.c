/*
 * The kernel can fetch a register, a constant, or memory at a fixed distance from something that
 * it can fetch, and cut out unsigned bits. Anything else is split into such inputs.
 */
#include "resolve/fields.h"

#include "dwarf/arch.h"
#include "dwarf/kernel_tables.h"
#include "dwarf/symbols.h"

enum { MOST_DEREFERENCES = 12 };

struct lowering {
    const struct fetch_site *site;
    struct image *image;
    const char *obstacle; /* why nothing at all can be done, once that is known */
};

static bool append_fetch(struct lowering *lowering, GString *text, const struct expr *expr,
                         bool is_user, unsigned depth);

static bool can_anchor(const struct target *module, const struct symbol *symbol)
{
    unsigned count = 0;
    symbol_named(module->image, symbol->name, &count);
    return count == 1 && tracefs_can_name(symbol->name) && target_owns_name(module, symbol->name);
}

/* The data's own symbol, or else a neighbour: a section is loaded in one piece. */
static const struct symbol *data_anchor(const struct target *module, uint64_t address)
{
    const struct symbol *own = symbol_at(module->image, address);
    if (own && can_anchor(module, own))
        return own;
    const struct section *section = image_section_at(module->image, address);
    size_t count;
    const struct symbol *symbols = symbols_all(module->image, &count);
    for (size_t i = 0; section && i < count; i++) {
        if (symbols[i].type == SYMBOL_DATA &&
            symbols[i].address - section->address < section->size &&
            can_anchor(module, &symbols[i]))
            return &symbols[i];
    }
    return NULL;
}

static bool append_kernel_global(struct lowering *lowering, GString *text, uint64_t address)
{
    /* The kernel's data symbols may be missing from kallsyms, or repeated; this one is neither. */
    const struct symbol *anchor = kernel_text_symbol(lowering->image);
    if (!anchor && lowering->site->target->module)
        anchor = data_anchor(lowering->site->target, address);
    if (anchor)
        g_string_append_printf(text, "@%s%+" PRId64, anchor->name,
                               (int64_t)(address - anchor->address));
    else
        lowering->obstacle = "is module data that has no unique symbol in the running kernel";
    return anchor;
}

static bool append_global(struct lowering *lowering, GString *text, uint64_t address)
{
    const struct fetch_site *site = lowering->site;
    const struct arch *arch = image_arch(lowering->image);
    if (site->target->probe_kind == PROBE_KERNEL)
        return append_kernel_global(lowering, text, address);

    /* At a return the program counter is the caller's; @+ counts from the probe less its offset. */
    uint64_t file_offset = 0;
    image_file_offset(lowering->image, site->address, &file_offset);
    int64_t distance = (int64_t)(address - site->address + file_offset),
            factor = site->features->file_offset_factor;
    if (!image_is_position_independent(lowering->image))
        g_string_append_printf(text, "@%#" PRIx64, address);
    else if (!site->is_return)
        g_string_append_printf(text, "%+" PRId64 "(%%%s)", (int64_t)(address - site->address),
                               arch->register_names[arch->program_counter]);
    else if (factor && distance % factor == 0)
        g_string_append_printf(text, "@+%" PRId64, distance / factor);
    else
        lowering->obstacle = "is a global that this kernel's return probes cannot address; probe "
                             "the function's last line instead";
    return !lowering->obstacle;
}

static bool append_memory(struct lowering *lowering, GString *text, const struct expr *address,
                          bool is_user, unsigned depth)
{
    int64_t offset;
    const struct expr *base = expr_base(address, &offset);
    if (base->op == EXPR_ADDRESS)
        return append_global(lowering, text, base->value + offset);
    if (offset != (int32_t)offset) /* the kernel keeps offsets in 32 bits */
        return false;
    if (depth == MOST_DEREFERENCES) {
        lowering->obstacle = "is behind more pointers than the kernel will follow";
        return false;
    }
    g_string_append_printf(text, "%c%s%" PRId64 "(", offset < 0 ? '-' : '+', is_user ? "u" : "",
                           ABS(offset));
    bool is_whole_pointer = base->op != EXPR_LOAD || base->value == 8;
    bool is_done = is_whole_pointer && append_fetch(lowering, text, base, false, depth + 1);
    g_string_append_c(text, ')');
    return is_done;
}

static bool append_fetch(struct lowering *lowering, GString *text, const struct expr *expr,
                         bool is_user, unsigned depth)
{
    bool is_fixed_address =
        expr->op == EXPR_ADDRESS && !image_is_position_independent(lowering->image);
    if (expr->op == EXPR_LOAD)
        return append_memory(lowering, text, expr->a, is_user, depth);
    if (expr->op == EXPR_REGISTER) {
        g_string_append_printf(text, "%%%s",
                               image_arch(lowering->image)->register_names[expr->value]);
        return true;
    }
    if ((expr->op != EXPR_CONSTANT && !is_fixed_address) ||
        !lowering->site->features->has_constants)
        return false;
    g_string_append_printf(text, "\\%" PRId64, (int64_t)expr->value);
    return true;
}

static char *fetch_with_type(struct lowering *lowering, const struct expr *expr, const char *type,
                             bool is_user)
{
    g_autoptr(GString) text = g_string_new(NULL);
    if (!append_fetch(lowering, text, expr, is_user && lowering->site->features->has_user_access,
                      0))
        return NULL;
    g_string_append_printf(text, ":%s", type);
    if (text->len <= MOST_ARGUMENT_TEXT)
        return g_string_free(g_steal_pointer(&text), false);
    lowering->obstacle = "takes a longer fetch than the kernel's 63 characters";
    return NULL;
}

static char *fetch_number(struct lowering *lowering, const struct field *field)
{
    const struct expr *expr = expr_low_bits(field->expr, field->size * 8);
    bool is_cut = expr->op == EXPR_BITS || (expr->op == EXPR_LOAD && expr->value < field->size);
    if (!is_cut)
        return fetch_with_type(lowering, expr, field->type, field->is_user);

    const struct expr *whole = expr->op == EXPR_BITS ? expr->a : expr;
    unsigned container = whole->op == EXPR_LOAD ? whole->value * 8 : 64;
    unsigned from = expr->op == EXPR_BITS ? expr->value : 0;
    unsigned width = MIN(expr->op == EXPR_BITS ? expr->width : container, field->size * 8);
    /* The kernel's bitfields are unsigned, which is only right if the sign bit is not among them.
     */
    if ((container & (container - 1)) || from + width > container || field->form == FIELD_OTHER ||
        (field->form == FIELD_SIGNED && width == field->size * 8))
        return NULL;
    g_autofree char *type = g_strdup_printf("b%u@%u/%u", width, from, container);
    return fetch_with_type(lowering, whole, type, field->is_user);
}

static bool is_number(const struct field *field)
{
    return field->size;
}

static bool fail_unavailable(const struct lowering *lowering, GError **error)
{
    return FAIL(error, ERROR_UNAVAILABLE, "%s",
                lowering->obstacle ?: "is at a computed address, which probes cannot follow");
}

char *field_fetch(const struct field *field, const struct fetch_site *site, GError **error)
{
    struct recipe recipe;

    if (field->raw) {
        g_autofree char *text = g_strjoin(":", field->raw, field->type, NULL);
        if (strlen(text) > MOST_ARGUMENT_TEXT)
            return FAIL_NULL(error, ERROR_UNAVAILABLE, "is longer than the kernel's 63 characters");
        return g_steal_pointer(&text);
    }
    struct lowering lowering = {site, site->target->image};
    char *text = field->form == FIELD_FLOAT ? NULL
                 : is_number(field)
                     ? fetch_number(&lowering, field)
                     : fetch_with_type(&lowering, field->expr, field->type, field->is_user);
    if (text)
        return text;
    if (!is_number(field) || field->form == FIELD_OTHER
            ? !fail_unavailable(&lowering, error)
            : !field_recipe(field, site, &recipe, error))
        return NULL;
    g_ptr_array_unref(recipe.inputs);
    return FAIL_NULL(error, ERROR_NEEDS_TRACE, "%s",
                     field->form == FIELD_FLOAT ? "is a floating-point number"
                     : field->expr->op == EXPR_SIGNED && field->expr->a->op == EXPR_BITS
                         ? "needs its sign extended"
                         : "has to be computed");
}

static const struct expr *take_input(struct lowering *lowering, const struct field *field,
                                     const struct expr *expr, GPtrArray *inputs)
{
    unsigned size = expr->op == EXPR_LOAD ? expr->value : 8;
    unsigned fetched = size == 3 ? 4 : size > 4 ? 8 : size, index;
    g_autofree char *type = g_strdup_printf("x%u", fetched * 8);
    g_autofree char *text = fetch_with_type(lowering, expr, type, field->is_user);
    if (!text || inputs->len == MOST_INPUTS)
        return NULL;
    if (!g_ptr_array_find_with_equal_func(inputs, text, g_str_equal, &index)) {
        index = inputs->len;
        g_ptr_array_add(inputs, g_steal_pointer(&text));
    }
    return expr_bits(lowering->image, expr_register(lowering->image, index), 0, size * 8);
}

/* A kernel's slide is left for the recorder to add; a program's is seen in its program counter. */
static const struct expr *split_address(struct lowering *lowering, const struct field *field,
                                        const struct expr *expr, GPtrArray *inputs)
{
    struct image *image = lowering->image;
    if (image_kind(image) == IMAGE_KERNEL)
        return expr;
    if (!image_is_position_independent(image))
        return expr_constant(image, expr->value);
    if (image_kind(image) == IMAGE_MODULE || lowering->site->is_return) {
        lowering->obstacle = "is an address that depends on where the code was loaded";
        return NULL;
    }
    const struct expr *here = take_input(
        lowering, field, expr_register(image, image_arch(image)->program_counter), inputs);
    return here ? expr_offset(image, here, expr->value - lowering->site->address) : NULL;
}

static const struct expr *split(struct lowering *lowering, const struct field *field,
                                const struct expr *expr, GPtrArray *inputs)
{
    if (expr->op == EXPR_CONSTANT)
        return expr;
    if (expr->op == EXPR_ADDRESS)
        return split_address(lowering, field, expr, inputs);
    if (expr->op == EXPR_REGISTER || expr->op == EXPR_LOAD)
        return take_input(lowering, field, expr, inputs);

    const struct expr *operands[] = {expr->a, expr->b, expr->c};
    for (size_t i = 0; i < G_N_ELEMENTS(operands) && operands[i]; i++) {
        if (!(operands[i] = split(lowering, field, operands[i], inputs)))
            return NULL;
    }
    return expr_rebuild(lowering->image, expr, operands[0], operands[1], operands[2]);
}

bool field_recipe(const struct field *field, const struct fetch_site *site, struct recipe *recipe,
                  GError **error)
{
    struct lowering lowering = {site, site->target->image};
    g_autoptr(GPtrArray) inputs = g_ptr_array_new_with_free_func(g_free);

    recipe->expr = split(&lowering, field, field->expr, inputs);
    if (!recipe->expr)
        return fail_unavailable(&lowering, error);
    recipe->inputs = g_steal_pointer(&inputs);
    return true;
}
