/* Creates and frees a binary's debug information, and implements the binary's guide with it. */
#include "files/compile_units.h"

#include "dwarf/frames.h"
#include "types/dynamic_types.h"
#include "variables/operations.h"

enum { MOST_FRAME_ROWS = 256 };

static const struct elf_file *debug_file(void *info)
{
    return debug_info_file(info);
}

static GArray *function_ranges(void *info, uint64_t address)
{
    struct unit *unit = unit_at(info, address);
    Dwarf_Die *function = unit ? unit_function_at(info, unit, address) : NULL;
    return function ? die_ranges(function) : NULL;
}

/* In stripped code, each row of the unwinding table starts at an instruction. */
static bool unwound_range(void *info, uint64_t address, struct range *range)
{
    struct range next;
    if (!frame_row_at(info, address, range))
        return false;
    for (int i = 0; i < MOST_FRAME_ROWS && frame_row_at(info, range->end, &next) &&
                    !frame_is_entry(info, range->end);
         i++)
        range->end = next.end;
    return true;
}

static bool is_entry(void *info, uint64_t address)
{
    return frame_is_entry(info, address);
}

static const char *trouble_anywhere(struct debug_source *source, uint64_t address)
{
    return debug_info_trouble((struct debug_info *)source);
}

static GPtrArray *find_types(struct debug_source *source, const struct type_query *query,
                             GError **error)
{
    struct debug_info *info = (struct debug_info *)source;
    return debug_info_load(info, error) ? debug_types_named(info, query) : NULL;
}

static const GArray *find_dynamic_types(struct debug_source *source, enum language language,
                                        const struct type *declared)
{
    struct debug_info *info = (struct debug_info *)source;
    return debug_info_load(info, NULL) ? debug_dynamic_types(source, language, declared)
                                       : arena_array(info->arena, sizeof(struct dynamic_type));
}

static const struct debug_operations operations = {
    .find_instances = debug_find_instances,
    .instances_at = debug_instances_at,
    .each_function_name = debug_each_function_name,
    .types_named = find_types,
    .dynamic_types = find_dynamic_types,
    .why_undescribed = trouble_anywhere,
    .qualified_name = debug_qualified_name,
    .language = debug_language,
    .declaration = debug_declaration,
    .prototype = debug_prototype,
    .is_fragment = debug_is_fragment,
    .has_same_origin = debug_has_same_origin,
    .code_shared_with = debug_code_shared_with,
    .list_variables = debug_list_variables,
    .find_variable = debug_find_variable,
    .look_up = debug_look_up,
    .variable_type = debug_variable_type,
    .variable_location = debug_variable_location,
    .variable_ranges = debug_variable_ranges,
    .skip_prologue = debug_skip_prologue,
};

struct debug_info *debug_info_new(struct binary *binary, struct arena *trees,
                                  const struct debug_search *search)
{
    struct debug_info *info = g_new(struct debug_info, 1);
    *info = (struct debug_info){.source = {.operations = &operations, .trees = trees},
                                .instances = g_hash_table_new(NULL, NULL),
                                .types = g_hash_table_new(NULL, NULL),
                                .binary = binary,
                                .arch = binary_arch(binary),
                                .arena = arena_new(),
                                .trees = trees};
    if (search)
        info->search = *search;
    info->search.root = arena_keep_string(info->arena, info->search.root);
    info->search.debug_file = arena_keep_string(info->arena, info->search.debug_file);
    binary_set_guide(binary, (struct binary_guide){.debug_file = debug_file,
                                                   .function_ranges = function_ranges,
                                                   .unwound_range = unwound_range,
                                                   .is_entry = is_entry,
                                                   .state = info});
    return info;
}

void debug_info_rule_out(struct debug_info *info, const char *why)
{
    info->debug_sought = true;
    g_clear_error(&info->debug_error);
    g_set_error(&info->debug_error, CPROBE_ERROR, ERROR_NO_DEBUG_INFO, "%s", why);
}

void debug_info_free(struct debug_info *info)
{
    arena_free(info->arena);
    elf_file_close(&info->alternate);
    elf_file_close(&info->debug);
    g_clear_error(&info->debug_error);
    g_hash_table_unref(info->instances);
    g_hash_table_unref(info->types);
    g_free(info->trouble);
    g_free(info);
}

struct debug_source *debug_info_source(struct debug_info *info)
{
    return &info->source;
}

bool debug_info_load(struct debug_info *info, GError **error)
{
    return debug_info_dwarf(info, error);
}

bool debug_info_is_at_hand(struct debug_info *info)
{
    return !info->debug_error && debug_info_file(info);
}

void debug_info_stop_downloads(struct debug_info *info)
{
    info->search.local_only = true;
}

void debug_info_pin(struct debug_info *info)
{
    if (info->is_pinned)
        return;
    info->is_pinned = true;
    elf_file_pin(binary_file(info->binary));
    elf_file_pin(&info->debug);
    elf_file_pin(&info->alternate);
}

bool debug_info_has_changed(const struct debug_info *info)
{
    return elf_file_has_changed(binary_file(info->binary)) || elf_file_has_changed(&info->debug) ||
           elf_file_has_changed(&info->alternate);
}
