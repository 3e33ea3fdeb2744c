/* Prints the deepest kernel stack, for `stack-usage`. */
#include "view_context.h"

struct level {
    const struct frame *frame;
    uint64_t depth, size; /* in bytes */
    const char *location;
};

/* The arena gets the array of struct level. */
static GArray *levels_of(const struct event *hit, struct arena *arena)
{
    const struct datum *records = event_field(hit, "levels");
    GArray *levels = arena_array(arena, sizeof(struct level));
    unsigned count = records ? MIN(datum_element_count(records), hit->stack->frames->len) : 0;

    for (unsigned i = 0; i < count && records->elements[i].kind == DATUM_RECORD; i++) {
        struct event record = {.fields = records->elements[i].elements,
                               .field_count = datum_element_count(&records->elements[i])};
        const uint64_t *depth = event_number(&record, "depth"),
                       *size = event_number(&record, "size");
        const struct datum *location = event_field(&record, "location");

        if (!depth || !size || !location || location->kind != DATUM_STRING)
            break;
        struct level level = {
            .frame = &g_array_index(hit->stack->frames, struct frame, i),
            .depth = *depth,
            .size = *size,
            .location = arena_adopt(arena, g_strndup(location->text, location->size), g_free)};
        g_array_append_val(levels, level);
    }
    return levels;
}

/*
 * The kernel lists the frames that it could unwind, and gives the last one all the bytes that are
 * left. A whole stack ends in entry code, which has little more than the saved registers.
 */
static uint64_t bytes_not_unwound(const GArray *levels, uint64_t most_bytes)
{
    enum { MOST_ENTRY_FRAME_BYTES = 1024 };
    if (levels->len <= 1)
        return most_bytes;
    uint64_t rest = g_array_index(levels, struct level, levels->len - 1).depth;
    return rest > MOST_ENTRY_FRAME_BYTES ? rest : 0;
}

static void print_json_stack(const GArray *levels, uint64_t most_bytes)
{
    json_object *object = json_object_new_object(), *stack = json_object_new_array();

    FOR_EACH (const struct level, level, levels) {
        json_object *frame = json_frame(level->frame->code, level->frame->object, 0);
        json_object_object_del(frame, "address");
        json_put(frame, "depth", json_object_new_uint64(level->depth));
        json_put(frame, "size", json_object_new_uint64(level->size));
        json_put(frame, "location", json_text(level->location));
        json_object_array_add(stack, frame);
    }
    json_put(object, "max", json_object_new_uint64(most_bytes));
    json_put(object, "stack", stack);
    if (bytes_not_unwound(levels, most_bytes))
        json_put(object, "incomplete", json_object_new_boolean(true));
    print_json(object);
}

static void print_text(const GArray *levels, uint64_t most_bytes)
{
    unsigned index = 0;

    print_line("        Depth    Size   Location    (%u entries)", levels->len);
    print_line("        -----    ----   --------");
    FOR_EACH (const struct level, level, levels) {
        const struct code_frame *code = level->frame->code;
        g_autofree char *position =
            code->file ? g_strdup_printf("%-40s %s:%u", level->location, code->file, code->line)
                       : NULL;
        print_line("%3u) %8" PRIu64 "   %5" PRIu64 "   %s", index++, level->depth, level->size,
                   position ?: level->location);
    }
    print_line("Maximum: %" PRIu64 " bytes", most_bytes);
}

static bool take_event(void *state, const struct event *event)
{
    const struct view_context *context = state;
    const uint64_t *most_bytes = event->stack ? event_number(event, "max") : NULL;
    if (!most_bytes)
        return true;
    const GArray *levels = levels_of(event, context->arena);
    uint64_t rest = bytes_not_unwound(levels, *most_bytes);

    (context->options->format == FORMAT_JSON ? print_json_stack : print_text)(levels, *most_bytes);
    output_flush();
    if (rest)
        say("Warning: the stack is incomplete. The kernel could unwind only %u frame%s, so %" PRIu64
            " bytes belong to functions that it does not tell apart. The maximum is right.",
            levels->len, plural(levels->len), rest);
    return true;
}

struct event_sink *stack_usage_view_new(const struct view_context *context)
{
    return sink_new(context->arena, take_event, (void *)context);
}
