/*
 * The kernel can fetch a register, a constant, or memory at a fixed offset from another fetch, and
 * it can extract an unsigned bitfield. Any other expression is split into such inputs.
 */
#include "fetch.h"

#include "binary/arch.h"
#include "binary/kernel_tables.h"
#include "binary/symbols.h"

enum { MOST_DEREFERENCES = 12 };

struct lowering {
    const struct kernel_features *features;
    const struct site *site;
    struct image *image;
    bool is_return; /* The fetch runs after the function has returned. */
    /* Why the value cannot be fetched even in parts, once that is known. */
    const char *obstacle;
};

static bool append_fetch(struct lowering *lowering, GString *text, const struct expr *expr,
                         unsigned depth);

static bool can_anchor(const struct target *module, const struct symbol *symbol)
{
    unsigned count = 0;
    symbol_named(module->image->binary, symbol->name, &count);
    return count == 1 && symbol_name_is_plain(symbol->name) &&
           target_owns_name(module, symbol->name);
}

/*
 * Returns the data's own symbol, or else another in its section, since a section is loaded in one
 * piece.
 */
static const struct symbol *data_anchor(const struct target *module, uint64_t address)
{
    const struct symbol *own = symbol_at(module->image->binary, address);
    if (own && can_anchor(module, own))
        return own;
    const struct section *section = binary_section_at(module->image->binary, address);
    size_t count;
    const struct symbol *symbols = symbols_all(module->image->binary, &count);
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
    /*
     * Data symbols may be missing from kallsyms or appear twice. The text symbol is always there,
     * once.
     */
    const struct symbol *anchor = kernel_text_symbol(lowering->image->binary);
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
    const struct site *site = lowering->site;
    const struct arch *arch = binary_arch(lowering->image->binary);
    if (!target_is_program(site->target))
        return append_kernel_global(lowering, text, address);

    /*
     * At a return, the program counter is the caller's. `@+OFFSET` is relative to the probe's
     * address minus its file offset.
     */
    uint64_t file_offset = 0;
    binary_file_offset(lowering->image->binary, site->address, &file_offset);
    int64_t distance = (int64_t)(address - site->address + file_offset),
            factor = lowering->features->file_offset_factor;
    if (!binary_is_position_independent(lowering->image->binary))
        g_string_append_printf(text, "@%#" PRIx64, address);
    else if (!lowering->is_return)
        g_string_append_printf(text, "%+" PRId64 "(%%%s)", (int64_t)(address - site->address),
                               arch->register_names[arch->program_counter]);
    else if (factor && distance % factor == 0)
        g_string_append_printf(text, "@+%" PRId64, distance / factor);
    else
        lowering->obstacle = "is a global that this kernel's return probes cannot address; probe "
                             "the function's last line instead";
    return !lowering->obstacle;
}

static bool append_memory(struct lowering *lowering, GString *text, const struct expr *load,
                          unsigned depth)
{
    int64_t offset;
    const struct expr *base = expr_base(load->a, &offset);
    bool is_user = load->space == SPACE_USER && lowering->features->has_user_access;
    if (base->op == EXPR_ADDRESS)
        return append_global(lowering, text, base->value + offset);
    if (offset != (int32_t)offset) /* The kernel's offsets have 32 bits. */
        return false;
    if (depth == MOST_DEREFERENCES) {
        lowering->obstacle = "is behind more pointers than the kernel will follow";
        return false;
    }
    g_string_append_printf(text, "%c%s%" PRId64 "(", offset < 0 ? '-' : '+', is_user ? "u" : "",
                           ABS(offset));
    bool is_whole_pointer = base->op != EXPR_LOAD || base->value == 8;
    bool is_done = is_whole_pointer && append_fetch(lowering, text, base, depth + 1);
    g_string_append_c(text, ')');
    return is_done;
}

static bool append_fetch(struct lowering *lowering, GString *text, const struct expr *expr,
                         unsigned depth)
{
    bool is_fixed_address =
        expr->op == EXPR_ADDRESS && !binary_is_position_independent(lowering->image->binary);
    if (expr->op == EXPR_LOAD)
        return append_memory(lowering, text, expr, depth);
    if (expr->op == EXPR_REGISTER) {
        g_string_append_printf(text, "%%%s",
                               binary_arch(lowering->image->binary)->register_names[expr->value]);
        return true;
    }
    if ((expr->op != EXPR_CONSTANT && !is_fixed_address) || !lowering->features->has_constants)
        return false;
    g_string_append_printf(text, "\\%" PRId64, (int64_t)expr->value);
    return true;
}

static char *fetch_with_type(struct lowering *lowering, const struct expr *expr, const char *type)
{
    g_autoptr(GString) text = g_string_new(NULL);
    if (!append_fetch(lowering, text, expr, 0))
        return NULL;
    g_string_append_printf(text, ":%s", type);
    if (text->len <= MOST_FETCH_BYTES)
        return g_string_free(g_steal_pointer(&text), false);
    lowering->obstacle = "needs a longer fetch than the kernel's 63 characters";
    return NULL;
}

static char *fetch_in_form(struct lowering *lowering, const struct expr *expr, struct form form)
{
    g_autofree char *type = form_name(form);
    return fetch_with_type(lowering, expr, type);
}

static unsigned bytes_fetched(struct form form)
{
    if (form_is_number(form))
        return form.size;
    return form.kind == FORM_CHARACTER ? 1 : sizeof(uint64_t);
}

static char *fetch_number(struct lowering *lowering, const struct capture *capture)
{
    unsigned size = bytes_fetched(capture->form);
    const struct expr *expr = expr_low_bits(capture->expr, size * 8);
    bool is_cut = expr->op == EXPR_BITS || (expr->op == EXPR_LOAD && expr->value < size);
    if (!is_cut)
        return fetch_in_form(lowering, expr, capture->form);

    const struct expr *whole = expr->op == EXPR_BITS ? expr->a : expr;
    unsigned container = whole->op == EXPR_LOAD ? whole->value * 8 : 64;
    unsigned from = expr->op == EXPR_BITS ? expr->value : 0;
    unsigned width = MIN(expr->op == EXPR_BITS ? expr->width : container, size * 8);
    bool is_in_container = !(container & (container - 1)) && from + width <= container;
    /* The kernel's bitfields are unsigned, so they must not include the sign bit. */
    bool has_sign_bit = capture->form.kind == FORM_SIGNED && width == size * 8;
    if (!is_in_container || has_sign_bit || !form_is_number(capture->form))
        return NULL;
    return fetch_in_form(
        lowering, whole,
        (struct form){
            .kind = FORM_BITS, .size = container / 8, .first_bit = from, .bit_count = width});
}

static bool fail_unavailable(const struct lowering *lowering, GError **error)
{
    return FAIL(error, ERROR_NEEDS_BPF, "%s",
                lowering->obstacle
                    ?: "is at a computed address, which the kernel's fetches cannot follow");
}

static char *fetch_verbatim(const struct capture *capture, GError **error)
{
    const char *source = capture->verbatim;
    /* The kernel reads a string only from a memory operand. */
    bool is_in_register =
        strcmp(source, "$retval") == 0 || *source == '%' || g_str_has_prefix(source, "$arg");
    g_autofree char *type = form_name(capture->form);
    g_autoptr(GString) text = g_string_new(NULL);

    g_string_printf(text, is_in_register && form_is_string(capture->form) ? "+0(%s)" : "%s",
                    source);
    if (*type)
        g_string_append_printf(text, ":%s", type);
    if (text->len > MOST_FETCH_BYTES)
        return FAIL_NULL(error, ERROR_UNAVAILABLE, "is longer than the kernel's 63 characters");
    return g_string_free(g_steal_pointer(&text), false);
}

static struct lowering lowering_for(const struct kernel_features *features, const struct site *site,
                                    const struct capture *capture)
{
    return (struct lowering){.features = features,
                             .site = site,
                             .image = site->target->image,
                             .is_return = site_has_return_probe(site) && !capture->is_from_entry};
}

static const char *why_computed(const struct capture *capture)
{
    if (capture->form.kind == FORM_FLOAT)
        return "is a floating-point number";
    if (capture->expr->op == EXPR_SIGNED && capture->expr->a->op == EXPR_BITS)
        return "needs its sign extended";
    return "has to be computed";
}

char *capture_fetch(const struct kernel_features *features, const struct site *site,
                    const struct capture *capture, GError **error)
{
    if (capture->verbatim)
        return fetch_verbatim(capture, error);

    struct lowering lowering = lowering_for(features, site, capture);
    char *text = NULL;
    if (form_is_sequence(capture->form))
        text = fetch_in_form(&lowering, capture->expr, capture->form);
    else if (capture->form.kind != FORM_FLOAT)
        text = fetch_number(&lowering, capture);
    if (text)
        return text;

    struct split_capture parts;
    if (!form_is_number(capture->form)) {
        fail_unavailable(&lowering, error);
    } else if (capture_split(features, site, capture, &parts, error)) {
        g_ptr_array_unref(parts.inputs);
        g_set_error(error, CPROBE_ERROR, ERROR_NEEDS_TRACE, "%s", why_computed(capture));
    }
    return NULL;
}

static const struct expr *take_input(struct lowering *lowering, const struct expr *expr,
                                     GPtrArray *inputs)
{
    unsigned size = expr->op == EXPR_LOAD ? expr->value : 8;
    unsigned index;
    g_autofree char *text = fetch_in_form(lowering, expr, form_of_number(FORM_HEX, size));
    if (!text || inputs->len == MOST_INPUTS)
        return NULL;
    if (!g_ptr_array_find_with_equal_func(inputs, text, g_str_equal, &index)) {
        index = inputs->len;
        g_ptr_array_add(inputs, g_steal_pointer(&text));
    }
    return expr_bits(lowering->image->trees, expr_register(lowering->image->trees, index), 0,
                     size * 8);
}

/*
 * The decoder adds the kernel's KASLR offset later. A program's load address is computed from its
 * program counter.
 */
static const struct expr *split_address(struct lowering *lowering, const struct expr *expr,
                                        GPtrArray *inputs)
{
    struct image *image = lowering->image;
    if (binary_kind(image->binary) == BINARY_KERNEL)
        return expr;
    if (!binary_is_position_independent(image->binary))
        return expr_constant(image->trees, expr->value);
    if (binary_kind(image->binary) == BINARY_MODULE || lowering->is_return) {
        lowering->obstacle = "is an address that depends on where the code was loaded";
        return NULL;
    }
    const struct expr *here = take_input(
        lowering, expr_register(image->trees, binary_arch(image->binary)->program_counter), inputs);
    return here ? expr_offset(image->trees, here, expr->value - lowering->site->address) : NULL;
}

static const struct expr *split(struct lowering *lowering, const struct expr *expr,
                                GPtrArray *inputs)
{
    if (expr->op == EXPR_CONSTANT)
        return expr;
    if (expr->op == EXPR_ADDRESS)
        return split_address(lowering, expr, inputs);
    if (expr->op == EXPR_REGISTER || expr->op == EXPR_LOAD)
        return take_input(lowering, expr, inputs);

    const struct expr *operands[] = {expr->a, expr->b, expr->c};
    for (size_t i = 0; i < G_N_ELEMENTS(operands) && operands[i]; i++) {
        if (!(operands[i] = split(lowering, operands[i], inputs)))
            return NULL;
    }
    return expr_rebuild(lowering->image->trees, expr, operands[0], operands[1], operands[2]);
}

bool capture_split(const struct kernel_features *features, const struct site *site,
                   const struct capture *capture, struct split_capture *parts, GError **error)
{
    struct lowering lowering = lowering_for(features, site, capture);
    g_autoptr(GPtrArray) inputs = g_ptr_array_new_with_free_func(g_free);

    parts->expr = split(&lowering, capture->expr, inputs);
    if (!parts->expr)
        return fail_unavailable(&lowering, error);
    parts->inputs = g_steal_pointer(&inputs);
    return true;
}
