#include "probe_definitions.h"

#include "binary/kernel_tables.h"
#include "resolve/inquiry.h"
#include "resolve/refusals.h"
#include "tracefs_engine_private.h"

/*
 * A loaded module may have a symbol of the same name. Modules' symbols are slow to read, so they
 * are checked only without a vmlinux, when they have been read already.
 */
static bool can_use_symbol_name(const struct target *kernel, const struct symbol *symbol)
{
    struct binary *binary = kernel->image->binary;
    unsigned count;

    symbol_named(binary, symbol->name, &count);
    if (count != 1 || !symbol_name_is_plain(symbol->name))
        return false;
    if (!kernel->is_running || binary_hides_addresses(binary))
        return true;
    return !binary_build_id(binary) &&
           !symbol_named(target_module_symbols(kernel)->binary, symbol->name, NULL);
}

static char *kernel_address_text(const struct target *target, uint64_t address)
{
    struct image *image = target->image;
    const struct symbol *symbol =
        target->module ? module_anchor(image, address) : symbol_at(image->binary, address);
    const struct symbol *text = kernel_text_symbol(image->binary);

    if (text && !target->module && !can_use_symbol_name(target, symbol))
        symbol = text;
    g_autofree char *name =
        g_strcanon(g_strdup(symbol->name), G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_.", '_');
    return g_strdup_printf("%s%s%s+%" PRIu64, target->module ?: "", target->module ? ":" : "", name,
                           address - symbol->address);
}

char *site_address_text(const struct site *site)
{
    const struct target *target = site->target;
    uint64_t offset = 0, semaphore_offset;

    if (!target_is_program(target))
        return kernel_address_text(target, site->address);
    binary_file_offset(target->image->binary, site->address, &offset);
    if (site->marker.semaphore &&
        binary_file_offset(target->image->binary, site->marker.semaphore, &semaphore_offset))
        return g_strdup_printf("%s:0x%" PRIx64 "(0x%" PRIx64 ")", target->probe_path, offset,
                               semaphore_offset);
    return g_strdup_printf("%s:0x%" PRIx64, target->probe_path, offset);
}

char *site_arguments_text(const struct kernel_features *features, const struct site *site)
{
    GString *text = g_string_new(NULL);
    FOR_EACH (struct capture, capture, site->captures) {
        g_autofree char *fetch = capture_fetch(features, site, capture, NULL);
        if (fetch)
            g_string_append_printf(text, " %s=%s", capture->name, fetch);
    }
    return g_string_free(text, false);
}

char *site_definition(const struct engine *engine, const struct probe_event *event,
                      const struct site *site)
{
    g_autofree char *address = site_address_text(site);
    g_autofree char *arguments = site_arguments_text(&tracefs_engine_of(engine)->features, site);
    return g_strdup_printf("%c:%s/%s %s%s", site->is_return ? 'r' : 'p', event->group, event->name,
                           address, arguments);
}

char *site_boot_definition(const struct engine *engine, const struct site *site)
{
    g_autofree char *address = site_address_text(site);
    g_autofree char *arguments = site_arguments_text(&tracefs_engine_of(engine)->features, site);
    return g_strconcat(address, site->is_return ? "%return" : "", arguments, NULL);
}

bool plan_uses_file_offsets(const struct plan *plan)
{
    if (!target_is_program(plan->target) || plan->spec->point.detail != ON_RETURN ||
        !binary_is_position_independent(plan->target->image->binary))
        return false;
    FOR_EACH (struct site, site, plan->sites) {
        FOR_EACH (struct capture, capture, site->captures) {
            if (!capture->is_from_entry && expr_contains(capture->expr, EXPR_ADDRESS))
                return true;
        }
    }
    return false;
}

void definitions_warn(const struct plan *plan, struct diagnostics *diagnostics)
{
    const struct target *target = plan->target;
    if (target->descriptor >= 0) {
        g_autofree char *hint = g_strdup_printf(
            "Open it as descriptor %d in the process that writes these lines.", target->descriptor);
        diagnostics_warn(diagnostics, WARNING_MISSED_HITS, hint,
                         "tracefs does not accept the path %s.", target->path);
    }
    if (plan_uses_file_offsets(plan))
        diagnostics_warn(diagnostics, WARNING_WRONG_BUILD,
                         "--add and trace test for that; -D cannot.",
                         "some kernels, such as 6.1, add the offset in @+OFFSET twice.");
}
