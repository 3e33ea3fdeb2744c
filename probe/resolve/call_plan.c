#include "resolve/call_plan.h"

#include "arguments.h"
#include "dwarf/code.h"
#include "dwarf/frames.h"
#include "dwarf/symbols.h"
#include "safe_sites.h"

enum { MOST_PARAMETERS = 24, MOST_FRAGMENTS = 16, MOST_NAMES_LISTED = 8 };

struct planner {
    struct plan_options options;
    GPtrArray *functions, *warnings;
    GHashTable *inlined; /* the names of functions that have inlined copies */
};

static void free_function(void *data)
{
    struct traced_function *function = data;
    g_array_unref(function->start.fields);
    g_array_unref(function->exits);
    g_array_unref(function->tail_callees);
    g_free(function);
}

/* A parameter that cannot be read keeps its place, with no `expr`. */
static void add_parameters(const struct argument_site *site, GArray *fields)
{
    struct image *image = site->fetch.target->image;
    g_autoptr(GArray) variables = variables_at(image, &site->place, false);
    FOR_EACH (struct variable, variable, variables) {
        if (variable->kind != VARIABLE_PARAMETER || fields->len == MOST_PARAMETERS)
            continue;
        struct value value = value_of_variable(image, &site->place, variable);
        struct field field = {.name = variable->name};
        const char *why;
        if (value.is_reference) {
            field = field_of_address(value_address(image, &value, &why));
            field.name = variable->name;
        } else if (value_shape(image, &value).kind >= SHAPE_ARRAY ||
                   !field_from_value(site, value, NULL, &field, NULL)) {
            field.expr = NULL;
        }
        if (field.expr && !field_is_deliverable(site, &field, NULL))
            field.expr = NULL;
        g_array_append_val(fields, field);
    }
}

static void add_function(struct planner *planner, const struct target *target,
                         const struct spec *spec, const struct spot *spot)
{
    struct image *image = target->image;
    struct argument_site site = argument_site_for(target, spec, spot, &planner->options, true);
    g_autoptr(GArray) fields = ARRAY_OF(struct field);
    struct site start = {site.fetch.address, site.place, .fields = fields};
    bool has_dwarf = spot->place.instance.die.addr;

    add_parameters(&site, fields);
    char *refusal = site_make_safe(target, &start, true, &(uint64_t){0});
    if (refusal) {
        g_ptr_array_add(planner->warnings, refusal);
        return;
    }
    struct traced_function *function = g_new(struct traced_function, 1);
    *function = (struct traced_function){
        .target = target,
        .name =
            g_intern_string(has_dwarf && qualified_name_matches(
                                             spec->point.name, spec->point.is_glob,
                                             instance_qualified_name(image, &spot->place.instance))
                                ? instance_qualified_name(image, &spot->place.instance)
                                : spot->function),
        .entry = spot->called,
        .start = start,
        .exits = ARRAY_OF(struct function_exit),
        .tail_callees = ARRAY_OF(uint64_t),
    };
    g_array_ref(fields);
    if (has_dwarf) {
        struct value result = value_of_result(image, &spot->place.instance);
        function->has_result = value_shape(image, &result).kind != SHAPE_VOID;
        if (!field_from_value(&site, result, NULL, &function->result, NULL))
            function->result.expr = NULL;
    }
    g_ptr_array_add(planner->functions, function);
}

static bool add_matches(struct planner *planner, const struct target *target, const char *pattern,
                        GHashTable *entries, GError **error)
{
    struct image *image = target->image;
    g_autoptr(Spec) spec = spec_parse(pattern ?: "*", error);
    if (spec && (spec->point.kind != POINT_FUNCTION || spec->point.detail != ON_ENTRY ||
                 spec->arguments->len))
        return FAIL(error, ERROR_USAGE, "Semantic error: '%s' is not a function's name or a glob.",
                    pattern);
    g_autoptr(GArray) spots = spec ? spots_find(image, spec,
                                                &(struct spot_options){true, planner->warnings,
                                                                       planner->inlined, !pattern},
                                                error)
                                   : NULL;
    if (!spots)
        return false;
    /* A static program's own functions are those that it has debug information for. */
    bool needs_dwarf =
        !pattern && !image_section_named(image, ".dynsym") && image_dwarf(image, NULL);
    FOR_EACH (struct spot, spot, spots) {
        if (spot->is_call && !frame_denies_call(image, spot->place.address) &&
            (!needs_dwarf || spot->place.instance.die.addr) &&
            g_hash_table_add(entries, KEY(spot->called)))
            add_function(planner, target, spec, spot);
    }
    return true;
}

static void note_jump_out(struct traced_function *function, const struct instruction *jump,
                          GHashTable *entries, GArray *bodies)
{
    const struct symbol *symbol = symbol_at(function->target->image, jump->target);
    if (g_hash_table_contains(entries, KEY(jump->target))) {
        g_array_append_val(function->tail_callees, jump->target);
    } else if (symbol && symbol_is_fragment(symbol)) {
        bool is_known = false;
        FOR_EACH (uint64_t, body, bodies)
            is_known |= *body == symbol->address;
        if (!is_known)
            g_array_append_val(bodies, symbol->address);
    } else if (jump->flow == FLOW_JUMP) {
        g_array_append_val(function->exits, ((struct function_exit){jump->address, true}));
    }
}

static bool is_got(struct image *image, uint64_t address)
{
    const struct section *section = image_section_at(image, address);
    return section && g_str_has_prefix(section->name, ".got");
}

/* The call may end in a fragment that the function jumps to. */
static void find_exits(struct traced_function *function, GHashTable *entries)
{
    struct image *image = function->target->image;
    g_autoptr(GArray) bodies = g_array_append_val(ARRAY_OF(uint64_t), function->entry);

    for (unsigned i = 0; i < MIN(bodies->len, MOST_FRAGMENTS); i++) {
        const struct code *code = code_around(image, g_array_index(bodies, uint64_t, i), NULL);
        if (!code || (i && code_at(code, function->entry)))
            continue;
        function->jumps_indirectly |= code->has_indirect_jump;
        FOR_EACH (struct instruction, at, code->instructions) {
            bool jumps = (at->flow == FLOW_JUMP || at->flow == FLOW_BRANCH) && at->target;
            bool jumps_through_got = at->flow == FLOW_JUMP && at->loads_reference;
            function->loops_to_start |=
                jumps && at->target >= function->entry && at->target <= function->start.address;
            if ((at->flow == FLOW_RETURN || (jumps_through_got && is_got(image, at->reference))) &&
                !instruction_refusal(image, at->address))
                g_array_append_val(function->exits,
                                   ((struct function_exit){at->address, jumps_through_got}));
            else if (jumps && !code_at(code, at->target) &&
                     !instruction_refusal(image, at->address))
                note_jump_out(function, at, entries, bodies);
        }
    }
}

static void warn_of_inlining(const struct planner *planner)
{
    unsigned count;
    g_autofree const char **names =
        (const char **)g_hash_table_get_keys_as_array(planner->inlined, &count);
    if (!count)
        return;
    GString *text = g_string_new("Note: inlined copies hide some or all calls of");
    qsort(names, count, sizeof(*names), compare_strings);
    for (unsigned i = 0; i < MIN(count, MOST_NAMES_LISTED); i++)
        g_string_append_printf(text, "%s %s", i ? "," : "", names[i]);
    if (count > MOST_NAMES_LISTED)
        g_string_append_printf(text, " and %u more", count - MOST_NAMES_LISTED);
    g_ptr_array_add(
        planner->warnings,
        g_string_free(g_string_append(text, ". 'cprobe trace' shows those too."), false));
}

/* A pattern has to match in one of the targets. */
static bool add_pattern(struct planner *planner, const GPtrArray *targets, const char *pattern,
                        const GPtrArray *entry_sets, GError **error)
{
    g_autoptr(GError) first = NULL;
    bool has_matched = false;
    for (unsigned i = 0; i < targets->len; i++) {
        g_autoptr(GError) cause = NULL;
        has_matched |=
            add_matches(planner, targets->pdata[i], pattern, entry_sets->pdata[i], &cause);
        if (cause && !error_is(cause, ERROR_NOT_FOUND))
            return error_pass(error, &cause);
        first = first ?: g_steal_pointer(&cause);
    }
    if (!has_matched && !pattern)
        return FAIL(error, ERROR_FAILED,
                    "%s has no function symbols to trace: it is stripped. Install its debug "
                    "package, or add a library with -x.",
                    ((struct target *)targets->pdata[0])->path);
    return has_matched || error_pass(error, &first);
}

GPtrArray *call_plan_new(const GPtrArray *targets, const struct call_plan_options *options,
                         GPtrArray *warnings, GError **error)
{
    g_autoptr(GPtrArray) functions = g_ptr_array_new_with_free_func(free_function);
    g_autoptr(GPtrArray) entry_sets =
        g_ptr_array_new_with_free_func((GDestroyNotify)g_hash_table_unref);
    g_autoptr(GHashTable) inlined = g_hash_table_new(g_str_hash, g_str_equal);
    struct planner planner = {
        {options->features, .is_recorded = true}, functions, warnings, inlined};

    FOR_EACH_POINTER (struct target, target, targets) {
        if (!image_has_code(target->image))
            return FAIL_NULL(error, ERROR_FAILED, "%s is a debug file, and holds no code to probe.",
                             target->path);
        g_ptr_array_add(entry_sets, g_hash_table_new(NULL, NULL));
    }
    for (unsigned i = 0; i < MAX(options->patterns->len, 1); i++) {
        if (!add_pattern(&planner, targets,
                         options->patterns->len ? options->patterns->pdata[i] : NULL, entry_sets,
                         error))
            return NULL;
    }
    if (!functions->len)
        return FAIL_NULL(error, ERROR_FAILED, "None of the functions that match can be probed.");
    FOR_EACH_POINTER (struct traced_function, function, functions) {
        unsigned index = 0;
        g_ptr_array_find((GPtrArray *)targets, function->target, &index);
        find_exits(function, entry_sets->pdata[index]);
        if (!code_was_readable(function->target->image, error))
            return NULL;
    }
    warn_of_inlining(&planner);
    return g_steal_pointer(&functions);
}
