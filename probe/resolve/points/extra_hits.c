#include "extra_hits.h"

#include "../names/names.h"
#include "binary/code.h"
#include "binary/go_code.h"
#include "binary/symbols.h"
#include "dwarf/instances.h"

enum { MOST_NAMES_LISTED = 4 };

/* A set of names that remembers the first few in order, for use in a message. */
typedef struct name_list {
    GPtrArray *first;
    GHashTable *all;
} NameList;

static struct name_list name_list_new(void)
{
    return (struct name_list){.first = g_ptr_array_new(),
                              .all = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
}

static void name_list_clear(struct name_list *list)
{
    g_ptr_array_unref(list->first);
    g_hash_table_unref(list->all);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(NameList, name_list_clear)

static void name_list_add(struct name_list *list, const char *name)
{
    if (g_hash_table_contains(list->all, name))
        return;
    char *own = g_strdup(name);
    g_hash_table_add(list->all, own);
    if (list->first->len < MOST_NAMES_LISTED)
        g_ptr_array_add(list->first, own);
}

/* Returns "a, b and c", or "a, b, c, d and 9 more". */
static char *name_list_text(const struct name_list *list)
{
    GString *text = g_string_new(NULL);
    unsigned count = g_hash_table_size(list->all);

    for (unsigned i = 0; i < list->first->len; i++)
        g_string_append_printf(text, "%s%s",
                               !i               ? ""
                               : i + 1 == count ? " and "
                                                : ", ",
                               (const char *)list->first->pdata[i]);
    if (count > list->first->len)
        g_string_append_printf(text, " and %u more", count - list->first->len);
    return g_string_free(text, false);
}

/*
 * Rust's v0 symbols demangle to "<a::S>::f::<u8>". This returns "a::S::f<u8>", as a spec spells it.
 * The generic arguments are dropped if the spec's `name` has none, since it then means all of them.
 */
static char *rust_name_as_in_spec(const char *demangled, const char *name)
{
    g_autoptr(GString) path = g_string_new(demangled);
    bool keeps_arguments = strchr(name, '<');
    bool is_in_self_type = *demangled == '<';
    GString *result = g_string_new(NULL);
    unsigned depth = 0;

    g_string_replace(path, "::<", "<", 0);
    for (const char *at = path->str + is_in_self_type; *at; at++) {
        bool closes = *at == '>' && at > path->str && at[-1] != '-';
        if (closes && !depth)
            continue;
        depth += *at == '<';
        if (keeps_arguments || !depth)
            g_string_append_c(result, *at);
        depth -= closes;
    }
    return g_string_free(result, false);
}

/* Returns the name of another function whose symbol starts at `entry`, or NULL. The variants of a
 * constructor demangle to the same name; names that demangle differently are different
 * functions. */
static char *other_mangled_name(struct binary *binary, uint64_t entry, const char *name)
{
    g_autoptr(GPtrArray) symbols = symbols_starting_at(binary, entry);
    g_autofree char *first = NULL, *first_key = NULL;

    for (unsigned i = 0; symbols->len > 1 && i < symbols->len; i++) {
        const char *raw = ((const struct symbol *)symbols->pdata[i])->name;
        /* A clone for transactional memory is an alias of its function. */
        g_autofree char *own = g_str_has_prefix(raw, "_ZGT") ? NULL : demangle_with_parameters(raw);
        if (!own)
            continue;
        bool is_rust_v0 = g_str_has_prefix(raw, "_R");
        g_autofree char *key = is_rust_v0 ? rust_name_as_in_spec(own, name) : g_strdup(own);
        if (!first) {
            first = g_steal_pointer(&own);
            first_key = g_steal_pointer(&key);
        } else if (strcmp(key, first_key) != 0) {
            g_autofree char *plain = is_rust_v0 ? g_strdup(key) : demangle(raw);
            bool is_wanted = qualified_name_matches((struct wanted_name){.text = name}, plain);
            return is_wanted ? g_steal_pointer(&first) : g_steal_pointer(&own);
        }
    }
    return NULL;
}

/* Returns a function other than `name` that has the code at `entry`, or NULL. The caller frees
 * it. */
static char *other_function_at(struct image *image, const struct instance *function, uint64_t entry,
                               const char *name)
{
    const char *other = function ? instance_code_shared_with(function) : NULL;
    g_autofree char *last_part = other ? name_last_part(name) : NULL;

    /* The debug information may know the code only by the other function's name. */
    if (other)
        return g_strdup(g_str_has_prefix(function->name, last_part) && strcmp(other, last_part) != 0
                            ? other
                            : function->name);
    return binary_kind(image->binary) == BINARY_PROGRAM
               ? other_mangled_name(image->binary, entry, name)
               : NULL;
}

void warn_of_shared_code(struct image *image, const GArray *sites, struct diagnostics *diagnostics)
{
    g_autoptr(GHashTable) entries = g_hash_table_new(NULL, NULL);
    g_auto(NameList) probed = name_list_new(), others = name_list_new();

    FOR_EACH (struct site, site, sites) {
        const struct instance *instance = site->place.instance;
        uint64_t entry = instance ? instance->entry : site->address;
        if (instance_is_inlined(instance) || !g_hash_table_add(entries, KEY(entry)))
            continue;
        g_autofree char *other = other_function_at(image, instance, entry, site->function);
        if (other) {
            name_list_add(&probed, site->function);
            name_list_add(&others, other);
        }
    }
    g_autofree char *subject = name_list_text(&probed), *object = name_list_text(&others);
    if (probed.first->len)
        diagnostics_warn(diagnostics, WARNING_EXTRA_HITS, NULL,
                         "%s %s code with the identical %s, whose calls fire the probe too.",
                         subject, probed.first->len == 1 ? "shares its" : "share their", object);
}

/* Returns whether an inlined copy has a loop of its own that begins at `start`. A loop that leaves
 * the copy's code may be the caller's, and each of its iterations is then a separate call. */
static bool copy_loops_to(struct binary *binary, const struct instance *copy, uint64_t start)
{
    g_autoptr(GArray) ranges = instance_ranges(copy);
    uint64_t end = start;
    size_t size;
    const uint8_t *bytes = binary_bytes(binary, start, &size);

    FOR_EACH (struct range, range, ranges)
        end = range->start <= end && end < range->end ? range->end : end;
    bool is_suspect =
        bytes && binary_arch(binary)->may_jump_to_start(bytes, MIN(size, end - start));
    g_autoptr(Code) code = is_suspect ? code_around(binary, start, NULL) : NULL;
    if (!code)
        return false;
    /* A loop with no exit also belongs to the caller, as in "for (;;) relax();". */
    bool can_end = false;
    FOR_EACH (struct instruction, at, code->instructions) {
        if (at->address < start || at->address >= end)
            continue;
        can_end |= at->flow == FLOW_BRANCH;
        if (can_end && at->target == start && at->flow != FLOW_CALL)
            return true;
    }
    return false;
}

static bool begins_with_loop(struct binary *binary, const struct place *place)
{
    /* A later statement at that address is inside the loop, so it does run on each iteration. */
    if (place->line && place->view)
        return false;
    if (instance_is_inlined(place->instance))
        return !place->line && copy_loops_to(binary, place->instance, place->address);
    /* A kernel function begins with ftrace's call, so no loop can start at its entry. */
    return binary_kind(binary) == BINARY_PROGRAM && code_loops_to_entry(binary, place->address) &&
           go_entry_past_stack_check(binary, place->address) == place->address;
}

void warn_of_loops_at_entry(struct image *image, const GArray *sites,
                            struct diagnostics *diagnostics)
{
    g_auto(NameList) looping = name_list_new();
    bool is_inlined = false;

    FOR_EACH (struct site, site, sites) {
        if (!begins_with_loop(image->binary, &site->place))
            continue;
        name_list_add(&looping, site->function);
        is_inlined |= instance_is_inlined(site->place.instance);
    }
    g_autofree char *names = name_list_text(&looping);
    if (looping.first->len)
        diagnostics_warn(
            diagnostics, WARNING_EXTRA_HITS,
            is_inlined ? "To count an inlined copy's calls, probe a line before the call."
                       : "'cprobe calls' counts calls.",
            "a loop in %s begins at its first instruction, so the probe fires on each turn.",
            names);
}
