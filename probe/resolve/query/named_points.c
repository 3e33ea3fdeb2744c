#include "named_points.h"

#include "binary/kernel_tables.h"
#include "dwarf/statements.h"
#include "resolve/refusals.h"
#include "spec/spec.h"

/* A probe on an instruction that the kernel refuses may have been moved by this many bytes. */
enum { FARTHEST_MOVE = 64 };
/* A stem within this many characters of the longest event name may have been truncated. */
enum { TRUNCATION_MARGIN = 12 };

/* The point that the user asked for, as parsed from an event's name. */
struct request {
    struct image *image;
    uint64_t address;
    const GArray *chain; /* struct source_frame */
    char *stem;
    unsigned line; /* relative to the function; 0 if the name has no line */
};

/* Returns the function's name as the user typed it, or NULL if the event is not named after it. */
static const char *name_if_requested(const struct request *request, const struct instance *instance)
{
    const char *full = instance_qualified_name(instance);
    for (const char *tail = full; tail; tail = strstr(tail, "::") ? strstr(tail, "::") + 2 : NULL) {
        g_autofree char *bare =
            g_strndup(tail, strstr(tail, "::") ? strlen(tail) : strcspn(tail, "<"));
        g_autofree char *name = identifier_from(bare, MOST_SPEC_BYTES);
        g_autofree char *with_arguments = identifier_from(tail, MOST_SPEC_BYTES);
        bool is_truncated = strlen(request->stem) > MOST_EVENT_NAME - TRUNCATION_MARGIN &&
                            g_str_has_prefix(with_arguments, request->stem);
        if (strcmp(name, request->stem) == 0 || strcmp(with_arguments, request->stem) == 0 ||
            is_truncated)
            return tail;
    }
    const struct symbol *alias = symbol_named(request->image->binary, request->stem, NULL);
    return alias && !instance_is_inlined(instance) && alias->address == instance->entry
               ? alias->name
               : NULL;
}

static bool is_probed_here(const struct request *request, uint64_t wanted)
{
    return request->address == wanted ||
           request->address == kernel_jump_label_target(request->image->binary, wanted) ||
           (request->address - wanted + FARTHEST_MOVE <= UINT64_C(2) * FARTHEST_MOVE &&
            instruction_refusal(request->image, wanted));
}

static bool is_entry_of(const struct request *request, const struct instance *instance)
{
    g_autoptr(GArray) places = instance_beginnings(instance);
    FOR_EACH (struct place, place, places) {
        if (is_probed_here(request, place->address))
            return true;
        place_skip_prologue(place);
        if (place->address == request->address)
            return true;
    }
    return false;
}

/*
 * Returns the line of this instance that begins at the address, or 0. If the event's name has a
 * line, only that line counts. Otherwise the last match wins.
 */
static unsigned line_begun_here(const struct request *request, const struct instance *instance,
                                struct position declared)
{
    unsigned wanted = declared.line + request->line, line = 0;
    g_autoptr(GArray) statements =
        statements_in(instance->function, declared.file, wanted, request->line ? wanted : UINT_MAX);
    FOR_EACH (struct statement, statement, statements) {
        if (statement->place.instance == instance &&
            is_probed_here(request, statement->place.address))
            line = statement->place.line;
    }
    return line;
}

/* Returns the instance's current line in the inline chain, or 0 if it is not in the chain. */
static unsigned line_in_chain(const GArray *chain, const struct instance *instance,
                              struct position declared)
{
    FOR_EACH (struct source_frame, level, chain) {
        if (level->instance == instance && level->position.file == declared.file &&
            level->position.line >= declared.line)
            return level->position.line;
    }
    return 0;
}

static bool is_entry_asked_for(const struct request *request, const struct instance *instance,
                               struct source_point *point)
{
    return !request->line && !instance_is_fragment(instance) && is_entry_of(request, instance);
}

static bool is_line_asked_for(const struct request *request, const struct instance *instance,
                              struct source_point *point)
{
    point->line = line_begun_here(request, instance, point->declared);
    /* Other tools may choose a different address within the line. */
    unsigned current = line_in_chain(request->chain, instance, point->declared);
    if (!point->line && request->line && current == point->declared.line + request->line)
        point->line = current;
    return point->line;
}

static bool find_in_instances(const struct request *request,
                              typeof(is_line_asked_for) *is_asked_for, struct source_point *point)
{
    const struct instance *innermost =
        g_array_index(request->chain, struct source_frame, 0).instance;
    g_autoptr(GPtrArray) instances = instances_within(innermost->function);

    FOR_EACH_POINTER (const struct instance, instance, instances) {
        const char *function = name_if_requested(request, instance);
        if (!function)
            continue;
        *point =
            (struct source_point){.function = function, .declared = instance_declaration(instance)};
        if (is_asked_for(request, instance, point))
            return true;
    }
    return false;
}

static bool strip_number(char *name, const char *separator, unsigned *number)
{
    char *mark = g_strrstr(name, separator);
    uint64_t value;
    if (!mark ||
        !g_ascii_string_to_unsigned(mark + strlen(separator), 10, 0, INT_MAX, &value, NULL))
        return false;
    *mark = '\0';
    *number = value;
    return true;
}

/* `name` has the form FUNC, FUNC__return or FUNC_L<line>. */
static bool find_by_name(struct request request, const char *name, struct source_point *point)
{
    g_autofree char *stem = g_strdup(name);
    request.stem = stem;
    if (g_str_has_suffix(stem, "__return"))
        stem[strlen(stem) - strlen("__return")] = '\0';
    strip_number(stem, "_L", &request.line);
    /* The entry of any instance is a better answer than a line. */
    return find_in_instances(&request, is_entry_asked_for, point) ||
           find_in_instances(&request, is_line_asked_for, point);
}

bool point_from_event_name(struct image *image, uint64_t address, const GArray *chain,
                           const char *event, struct source_point *point)
{
    struct request request = {.image = image, .address = address, .chain = chain};
    g_autofree char *without_suffix = g_strdup(event);
    unsigned suffix;

    /* A name clash adds a suffix such as "_1", but a function's own name may end that way too. */
    return find_by_name(request, event, point) || (strip_number(without_suffix, "_", &suffix) &&
                                                   find_by_name(request, without_suffix, point));
}
