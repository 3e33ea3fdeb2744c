#include "resolve/listing.h"

#include "dwarf/kernel_tables.h"
#include "dwarf/symbols.h"
#include "dwarf/variables.h"
#include "safe_sites.h"

enum { FARTHEST_MOVE = 64 };

/* What a default event name says was asked for. */
struct request {
    struct image *image;
    uint64_t address;
    char *stem;
    unsigned line; /* relative; 0 if it names none */
};

struct answer {
    const char *function;
    struct position declared;
    unsigned line; /* absolute; 0 for the function's entry */
};

GArray *code_frames_at(struct image *image, uint64_t address)
{
    g_autoptr(GArray) chain = source_frames_at(image, address);
    GArray *frames = ARRAY_OF(struct code_frame);

    FOR_EACH (struct source_frame, level, chain) {
        struct code_frame frame = {instance_qualified_name(image, &level->instance),
                                   level->position.file ? level->position.file->name : NULL,
                                   level->position.line, instance_is_inlined(&level->instance)};
        g_array_append_val(frames, frame);
    }
    if (!frames->len) {
        const struct symbol *symbol = symbol_at(image, address);
        g_autofree char *name = symbol ? symbol_display_name(symbol) : NULL;
        struct position position = source_position_at(image, address);
        struct code_frame frame = {image_keep_string(image, name),
                                   position.file ? position.file->name : NULL, position.line};
        g_array_append_val(frames, frame);
    }
    return frames;
}

static bool locate(struct targets *targets, const struct probe_site *site,
                   struct probe_origin *origin)
{
    struct target_request request = {site->kind == PROBE_USER ? IMAGE_PROGRAM
                                     : site->module           ? IMAGE_MODULE
                                                              : IMAGE_KERNEL,
                                     site->kind == PROBE_USER ? site->base : site->module};
    /* Such a path meant something only to the process that made the probe. */
    if (!site->base || g_str_has_prefix(site->base, "/proc/self/") ||
        (site->kind == PROBE_USER && *site->base != '/'))
        return false;
    struct target *target = targets_get(targets, request, NULL);
    if (target && request.kind == IMAGE_KERNEL && !symbol_named(target->image, site->base, NULL))
        target = targets_module_with(targets, site->base);
    if (!target)
        return false;
    const struct symbol *symbol =
        site->kind == PROBE_KERNEL ? symbol_named(target->image, site->base, NULL) : NULL;
    if (symbol)
        origin->address = symbol->address + site->offset;
    else if (site->kind == PROBE_KERNEL ||
             !image_address_of_offset(target->image, site->offset, &origin->address))
        return false;
    origin->image = target->image;
    return true;
}

/* The name that was typed for this function, if the event is named after it. */
static const char *name_if_requested(const struct request *request, const struct instance *instance)
{
    const char *full = instance_qualified_name(request->image, instance);
    for (const char *tail = full; tail; tail = strstr(tail, "::") ? strstr(tail, "::") + 2 : NULL) {
        g_autofree char *bare =
            g_strndup(tail, strstr(tail, "::") ? strlen(tail) : strcspn(tail, "<"));
        g_autofree char *name = identifier_from(bare, MOST_SPEC_BYTES);
        g_autofree char *with_arguments = identifier_from(tail, MOST_SPEC_BYTES);
        bool is_cut = strlen(request->stem) > MOST_EVENT_NAME - 12 &&
                      g_str_has_prefix(with_arguments, request->stem);
        if (strcmp(name, request->stem) == 0 || strcmp(with_arguments, request->stem) == 0 ||
            is_cut)
            return tail;
    }
    const struct symbol *alias = symbol_named(request->image, request->stem, NULL);
    return alias && !instance_is_inlined(instance) && alias->address == instance_entry(instance)
               ? alias->name
               : NULL;
}

static bool is_probed_here(const struct request *request, uint64_t wanted)
{
    return request->address == wanted ||
           request->address == kernel_jump_label_target(request->image, wanted) ||
           (request->address - wanted + FARTHEST_MOVE <= UINT64_C(2) * FARTHEST_MOVE &&
            instruction_refusal(request->image, wanted));
}

static bool is_entry_of(const struct request *request, const struct instance *instance)
{
    g_autoptr(GArray) places = instance_beginnings(request->image, instance);
    FOR_EACH (struct place, place, places) {
        if (is_probed_here(request, place->address))
            return true;
        place_skip_prologue(request->image, place);
        if (place->address == request->address)
            return true;
    }
    return false;
}

/* The line of this instance that begins at the address: the one named, else the last; or 0. */
static unsigned line_begun_here(const struct request *request, const struct instance *instance,
                                struct position declared)
{
    unsigned wanted = declared.line + request->line, line = 0;
    g_autoptr(GArray) statements = statements_in(request->image, &instance->function, declared.file,
                                                 wanted, request->line ? wanted : UINT_MAX);
    FOR_EACH (struct statement, statement, statements) {
        if (statement->place.instance.die.addr == instance->die.addr &&
            is_probed_here(request, statement->place.address))
            line = statement->place.line;
    }
    return line;
}

/* The line that a level of the inline chain is at, if the instance is one of them. */
static unsigned line_in_chain(GArray *chain, const struct instance *instance,
                              struct position declared)
{
    FOR_EACH (struct source_frame, level, chain) {
        if (level->instance.die.addr == instance->die.addr &&
            level->position.file == declared.file && level->position.line >= declared.line)
            return level->position.line;
    }
    return 0;
}

static bool answer_request(const struct request *request, GArray *chain, struct answer *answer)
{
    g_autoptr(GArray) instances =
        instances_within(&g_array_index(chain, struct source_frame, 0).instance.function);
    /* An entry is the best answer, wherever among the copies it is. */
    for (int by_line = request->line > 0; by_line <= 1; by_line++) {
        FOR_EACH (struct instance, instance, instances) {
            *answer = (struct answer){name_if_requested(request, instance)};
            if (!answer->function)
                continue;
            answer->declared = instance_declaration(request->image, instance);
            if (!by_line && !instance_is_fragment(request->image, instance) &&
                is_entry_of(request, instance))
                return true;
            answer->line = by_line ? line_begun_here(request, instance, answer->declared) : 0;
            /* Other tools choose their own address for a line. */
            unsigned current = by_line ? line_in_chain(chain, instance, answer->declared) : 0;
            if (!answer->line && request->line && current == answer->declared.line + request->line)
                answer->line = current;
            if (answer->line)
                return true;
        }
    }
    return false;
}

static bool cut_number(char *name, const char *lead, unsigned *number)
{
    char *mark = g_strrstr(name, lead);
    uint64_t value;
    if (!mark || !g_ascii_string_to_unsigned(mark + strlen(lead), 10, 0, INT_MAX, &value, NULL))
        return false;
    *mark = '\0';
    *number = value;
    return true;
}

/* FUNC or FUNC_L<line>, either with a suffix from a clash, which a function's name may also seem to
 * have. */
static bool answer_from_name(const struct probe_origin *origin, const char *name, GArray *chain,
                             struct answer *answer)
{
    for (int has_suffix = 0; has_suffix <= 1; has_suffix++) {
        g_autofree char *stem = g_strdup(name);
        struct request request = {origin->image, origin->address, stem};
        unsigned suffix;
        if (has_suffix && !cut_number(stem, "_", &suffix))
            break;
        if (g_str_has_suffix(stem, "__return"))
            stem[strlen(stem) - strlen("__return")] = '\0';
        cut_number(stem, "_L", &request.line);
        if (answer_request(&request, chain, answer))
            return true;
    }
    return false;
}

static struct answer answer_from_address(const struct probe_origin *origin,
                                         const struct probe_site *site, GArray *chain)
{
    const struct source_frame *outer = &g_array_index(chain, struct source_frame, chain->len - 1);
    bool is_entry =
        site->is_return || (chain->len == 1 && instance_entry(&outer->instance) == origin->address);
    const struct source_frame *level =
        is_entry ? outer : &g_array_index(chain, struct source_frame, 0);
    struct answer answer = {instance_qualified_name(origin->image, &level->instance),
                            instance_declaration(origin->image, &level->instance)};

    if (is_entry && !instance_is_fragment(origin->image, &outer->instance))
        return answer;
    answer.line = level->position.line;
    /* A line from elsewhere than the function's text cannot be told relative to it. */
    if (level->position.file != answer.declared.file || answer.line < answer.declared.line)
        answer.declared = (struct position){level->position.file};
    return answer;
}

static void describe_by_source(struct probe_origin *origin, const struct probe_site *site,
                               GArray *chain)
{
    struct answer answer;
    if (!answer_from_name(origin, site->name, chain, &answer))
        answer = answer_from_address(origin, site, chain);

    GString *point = g_string_new(answer.function);
    origin->function = answer.function;
    origin->file = answer.declared.file ? answer.declared.file->name : NULL;
    origin->line = answer.line ?: answer.declared.line;
    if (site->is_return)
        g_string_append(point, "%return");
    else if (answer.declared.line && answer.line > answer.declared.line)
        g_string_append_printf(point, ":%u", answer.line - answer.declared.line);
    if (origin->file && answer.declared.line)
        g_string_append_printf(point, "@%s", origin->file);
    else if (origin->file)
        g_string_printf(point, "%s:%u", origin->file, answer.line);
    origin->point = g_string_free(point, false);
}

struct probe_origin probe_origin_of(struct targets *targets, const struct probe_site *site)
{
    struct probe_origin origin = {0};
    const char *ending = site->is_return ? "%return" : "";

    if (!locate(targets, site, &origin)) {
        origin.point = site->kind == PROBE_USER
                           ? g_strdup_printf("%#" PRIx64 "%s", site->offset, ending)
                           : g_strconcat(site->place, ending, NULL);
        return origin;
    }
    uint64_t probed = origin.address;
    origin.address = entry_past_padding(origin.image, probed);
    g_autoptr(GArray) chain = source_frames_at(origin.image, origin.address);
    if (chain->len) {
        describe_by_source(&origin, site, chain);
        origin.address = probed;
        return origin;
    }
    const struct symbol *symbol = symbol_at(origin.image, origin.address);
    const struct symbol *alias = symbol_named(origin.image, site->name, NULL);
    g_autofree char *name =
        symbol ? symbol_display_name(alias && alias->address == symbol->address ? alias : symbol)
               : NULL;
    g_autofree char *label = site_label(origin.image, origin.address);
    origin.function = image_keep_string(origin.image, name);
    origin.point =
        g_strconcat(symbol && symbol->address == origin.address ? name : label, ending, NULL);
    return origin;
}
