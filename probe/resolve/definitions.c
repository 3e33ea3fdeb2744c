/* A plan in tracefs's terms: places and definition lines, and writing them. */
#include "safe_sites.h"

#include "dwarf/kernel_tables.h"
#include "dwarf/symbols.h"

char *site_label(struct image *image, uint64_t address)
{
    const struct symbol *symbol = symbol_at(image, address);
    if (!symbol)
        return g_strdup_printf("%#" PRIx64, address);
    g_autofree char *name = symbol_display_name(symbol);
    return g_strdup_printf("%s+%" PRIu64, name, address - symbol->address);
}

static char *kernel_place(const struct target *target, uint64_t address)
{
    struct image *image = target->image;
    const struct symbol *symbol =
        target->module ? module_anchor(image, address) : symbol_at(image, address);
    const struct symbol *text = kernel_text_symbol(image);
    unsigned count;

    symbol_named(image, symbol->name, &count);
    /* A running kernel's modules may repeat any name; without its vmlinux, though, names are all
     * there is. */
    if (text && (count != 1 || !tracefs_can_name(symbol->name) ||
                 (target->is_running && image_build_id(image))))
        symbol = text;
    g_autofree char *name =
        g_strcanon(g_strdup(symbol->name), G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_.", '_');
    return g_strdup_printf("%s%s%s+%" PRIu64, target->module ?: "", target->module ? ":" : "", name,
                           address - symbol->address);
}

char *site_place(const struct target *target, uint64_t address, uint64_t semaphore)
{
    uint64_t offset = 0, semaphore_offset;
    if (target->probe_kind == PROBE_KERNEL)
        return kernel_place(target, address);
    image_file_offset(target->image, address, &offset);
    if (semaphore && image_file_offset(target->image, semaphore, &semaphore_offset))
        return g_strdup_printf("%s:0x%" PRIx64 "(0x%" PRIx64 ")", target->probe_path, offset,
                               semaphore_offset);
    return g_strdup_printf("%s:0x%" PRIx64, target->probe_path, offset);
}

char *site_definition(const struct plan *plan, const struct plan_event *event,
                      const struct site *site)
{
    struct fetch_site where = {plan->target, &plan->options.features, site->address,
                               plan->spec->point.detail == ON_RETURN};
    g_autofree char *place = site_place(plan->target, site->address, site->semaphore);
    GString *line = g_string_new(NULL);

    g_string_printf(line, "%c:%s/%s %s", where.is_return ? 'r' : 'p', event->group, event->name,
                    place);
    FOR_EACH (struct field, field, site->fields) {
        g_autofree char *fetch = field_fetch(field, &where, NULL);
        if (fetch)
            g_string_append_printf(line, " %s=%s", field->name, fetch);
    }
    return g_string_free(line, false);
}

bool plan_uses_file_offsets(const struct plan *plan)
{
    if (plan->target->probe_kind != PROBE_USER || plan->spec->point.detail != ON_RETURN ||
        !image_is_position_independent(plan->target->image))
        return false;
    FOR_EACH_POINTER (struct plan_event, event, plan->events) {
        FOR_EACH (struct site, site, event->sites) {
            FOR_EACH (struct field, field, site->fields) {
                if (!field->is_from_entry && expr_contains(field->expr, EXPR_ADDRESS))
                    return true;
            }
        }
    }
    return false;
}

static bool apply_event(const struct plan *plan, const struct plan_event *event,
                        const struct tracefs *tracefs, struct undo *undo, bool (*interrupted)(void),
                        GError **error)
{
    enum probe_kind kind = plan->target->probe_kind;
    if (!probe_note_event(undo, kind, event->group, event->name, error))
        return false;
    FOR_EACH (struct site, site, event->sites) {
        g_autofree char *definition = site_definition(plan, event, site);
        if (!probe_define(tracefs, kind, definition, error))
            return false;
        if (interrupted())
            return FAIL(error, ERROR_FAILED, "Interrupted; nothing was added.");
    }
    return true;
}

bool plans_apply(GPtrArray *plans, const struct tracefs *tracefs, bool (*interrupted)(void),
                 GError **error)
{
    g_autoptr(Undo) undo = undo_begin(tracefs, -1, error);
    if (!undo)
        return false;
    FOR_EACH_POINTER (struct plan, plan, plans) {
        FOR_EACH_POINTER (struct plan_event, event, plan->events) {
            if (!apply_event(plan, event, tracefs, undo, interrupted, error))
                return false;
        }
    }
    undo_commit(undo);
    return true;
}
