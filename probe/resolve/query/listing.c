#include "resolve/listing.h"

#include "binary/symbols.h"
#include "dwarf/instances.h"
#include "named_points.h"
#include "resolve/code_frames.h"
#include "resolve/inquiry.h"

static bool locate_in_program(struct targets *targets, const struct existing_probe *probe,
                              struct probe_origin *origin)
{
    const char *path = probe->target.name;
    /* A relative or /proc/self path was valid only in the process that created the probe. */
    if (!path || *path != '/' || g_str_has_prefix(path, "/proc/self/"))
        return false;
    const struct target *target = targets_get(targets, probe->target, NULL);
    if (!target ||
        !binary_address_of_offset(target->image->binary, probe->offset, &origin->address))
        return false;
    origin->image = target->image;
    return true;
}

struct kernel_query {
    const struct existing_probe *probe;
    struct probe_origin *origin;
};

static bool find_symbol(const struct target *target, void *data, GError **error)
{
    const struct kernel_query *query = data;
    const struct symbol *symbol = symbol_named(target->image->binary, query->probe->symbol, NULL);
    if (!symbol)
        return FAIL(error, ERROR_NOT_FOUND, "No symbol has that name.");
    query->origin->image = target->image;
    query->origin->address = symbol->address + query->probe->offset;
    return true;
}

static bool locate(struct targets *targets, const struct existing_probe *probe,
                   struct probe_origin *origin)
{
    if (probe->target.kind == BINARY_PROGRAM)
        return locate_in_program(targets, probe, origin);
    struct kernel_query query = {.probe = probe, .origin = origin};
    struct inquiry inquiry = {.request = probe->target,
                              .sought = {.kind = SOUGHT_SYMBOL, .name = probe->symbol},
                              .ask = find_symbol,
                              .data = &query};
    return probe->symbol && targets_ask(targets, &inquiry, NULL);
}

static struct source_point point_from_address(const struct probe_origin *origin,
                                              const struct existing_probe *probe, GArray *chain)
{
    const struct source_frame *outer = &g_array_index(chain, struct source_frame, chain->len - 1);
    bool is_entry =
        probe->is_return || (chain->len == 1 && outer->instance->entry == origin->address);
    const struct source_frame *level =
        is_entry ? outer : &g_array_index(chain, struct source_frame, 0);
    struct source_point answer = {.function = instance_qualified_name(level->instance),
                                  .declared = instance_declaration(level->instance)};

    if (is_entry && !instance_is_fragment(outer->instance))
        return answer;
    answer.line = level->position.line;
    /* A line in another file, or above the function, cannot be given relative to the function. */
    if (level->position.file != answer.declared.file || answer.line < answer.declared.line)
        answer.declared = (struct position){.file = level->position.file};
    return answer;
}

static void describe_by_source(struct probe_origin *origin, const struct existing_probe *probe,
                               GArray *chain)
{
    struct source_point answer;
    if (!point_from_event_name(origin->image, origin->address, chain, probe->event, &answer))
        answer = point_from_address(origin, probe, chain);

    GString *point = g_string_new(answer.function);
    origin->function = answer.function;
    origin->file = answer.declared.file ? answer.declared.file->name : NULL;
    origin->line = answer.line ?: answer.declared.line;
    if (probe->is_return)
        g_string_append(point, "%return");
    else if (answer.declared.line && answer.line > answer.declared.line)
        g_string_append_printf(point, ":%u", answer.line - answer.declared.line);
    if (origin->file && answer.declared.line)
        g_string_append_printf(point, "@%s", origin->file);
    else if (origin->file)
        g_string_printf(point, "%s:%u", origin->file, answer.line);
    origin->point = g_string_free(point, false);
}

struct probe_origin probe_origin_of(struct targets *targets, const struct existing_probe *probe)
{
    struct probe_origin origin = {0};
    const char *ending = probe->is_return ? "%return" : "";

    if (!locate(targets, probe, &origin)) {
        origin.point = probe->target.kind == BINARY_PROGRAM
                           ? g_strdup_printf("%#" PRIx64 "%s", probe->offset, ending)
                           : g_strconcat(probe->text, ending, NULL);
        return origin;
    }
    uint64_t probed = origin.address;
    origin.address = entry_past_padding(origin.image->info, probed);
    g_autoptr(GArray) chain = source_frames_at(origin.image->info, origin.address);
    if (chain->len) {
        describe_by_source(&origin, probe, chain);
        origin.address = probed;
        return origin;
    }
    const struct symbol *symbol = symbol_at(origin.image->binary, origin.address);
    const struct symbol *alias = symbol_named(origin.image->binary, probe->event, NULL);
    g_autofree char *name =
        symbol ? symbol_display_name(alias && alias->address == symbol->address ? alias : symbol)
               : NULL;
    g_autofree char *label = address_label(origin.image, origin.address);
    origin.function = arena_keep_string(origin.image->arena, name);
    origin.point =
        g_strconcat(symbol && symbol->address == origin.address ? name : label, ending, NULL);
    return origin;
}
