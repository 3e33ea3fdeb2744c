/* The rows that events refer to. */
#include "rows.h"

/* No compiler inlines this deeply, and a view indents a line by its depth. */
enum { MOST_INLINE_DEPTH = 1024 };

void transfer_header(struct codec *codec, struct stream_header *header)
{
    header->command =
        CODEC_CHOICE(codec, header->command, COMMAND_TRACE, COMMAND_CALLS, COMMAND_GRAPH,
                     COMMAND_LINES, COMMAND_LEAKS, COMMAND_WHY, COMMAND_STACK_USAGE, COMMAND_SPAN,
                     COMMAND_SLOW, COMMAND_WATCH, COMMAND_FOLLOW);
    header->workload = codec_names(codec, header->workload);
    header->view_options = codec_names(codec, header->view_options);
    header->only_error = codec_number(codec, header->only_error, MOST_ERRNO);
    header->clock_offset = (int64_t)codec_number(codec, header->clock_offset, UINT64_MAX);
}

static void transfer_enumerator(struct codec *codec, void *item)
{
    struct enumerator *enumerator = item;

    enumerator->name = codec_name(codec, enumerator->name);
    enumerator->value = codec_number(codec, enumerator->value, UINT64_MAX);
    CODEC_REQUIRE(codec, enumerator->name);
}

void transfer_enumeration(struct codec *codec, struct stored_enumeration *enumeration)
{
    enumeration->name = codec_name(codec, enumeration->name);
    CODEC_FLAGS(codec, &enumeration->is_signed);
    enumeration->size = codec_number(codec, enumeration->size, sizeof(uint64_t));
    enumeration->enumerators = codec_array(codec, enumeration->enumerators,
                                           sizeof(struct enumerator), transfer_enumerator);
    CODEC_REQUIRE(codec, enumeration->name && enumeration->size && enumeration->enumerators);
}

void transfer_code(struct codec *codec, struct stored_code *code)
{
    code->code.function = codec_name(codec, code->code.function);
    code->code.file = codec_name(codec, code->code.file);
    code->code.line = codec_number(codec, code->code.line, UINT_MAX);
    CODEC_FLAGS(codec, &code->code.is_inlined);
    code->object = codec_name(codec, code->object);
}

static void transfer_frame(struct codec *codec, void *item)
{
    struct frame *frame = item;
    const struct frame *place = codec_reference(codec, TABLE_CODE, frame);

    CODEC_REQUIRE(codec, place);
    frame->code = place ? place->code : NULL;
    frame->object = place ? place->object : NULL;
    frame->address = codec_number(codec, frame->address, UINT64_MAX);
}

const struct frame *transfer_frames(struct codec *codec, const struct frame *frames,
                                    unsigned *count)
{
    return codec_list(codec, frames, count, sizeof(*frames), transfer_frame);
}

void transfer_task(struct codec *codec, struct origin *task)
{
    task->pid = codec_int(codec, task->pid);
    task->tid = codec_int(codec, task->tid);

    struct bytes comm = codec_bytes(codec, bytes_at(task->comm, strlen(task->comm)));
    CODEC_REQUIRE(codec, comm.size < sizeof(task->comm));
    memmove(task->comm, comm.data, MIN(comm.size, sizeof(task->comm) - 1));
}

static void transfer_source(struct codec *codec, void *item)
{
    struct field_source *source = item;

    source->field = codec_name(codec, source->field);
    source->expression = codec_name(codec, source->expression);
    CODEC_REQUIRE(codec, source->field && source->expression);
}

static bool has_what_its_role_needs(const struct event_site *site)
{
    if (site->name && (site->role == SITE_WATCH || site->role == SITE_FOLLOW))
        return site->role == SITE_WATCH ? site->text : site->function;
    if (!site->name || (site->extra_count && site->role != SITE_PROBE && site->role != SITE_SPAN))
        return false;
    if (site->role == SITE_SPAN || site->role == SITE_OPEN_SPAN)
        return site->opened_by && !site->closed_by == (site->role == SITE_OPEN_SPAN);
    if (site->role == SITE_LINE || site->role == SITE_LISTED_LINE)
        return site->function && site->file;
    if (site_tracks_objects(site))
        return site->key_field;
    return site->role != SITE_FUNCTION || site->function;
}

void transfer_site(struct codec *codec, struct event_site *site)
{
    const char **names[] = {&site->name,      &site->function,       &site->file,
                            &site->text,      &site->labelled_field, &site->label,
                            &site->key_field, &site->size_field};

    site->role =
        CODEC_CHOICE(codec, site->role, SITE_PROBE, SITE_FUNCTION, SITE_LINE, SITE_LISTED_LINE,
                     SITE_ALLOCATION, SITE_FREE, SITE_FAILURE, SITE_VERDICT, SITE_DEEPEST_STACK,
                     SITE_GET, SITE_PUT, SITE_SPAN, SITE_OPEN_SPAN, SITE_WATCH, SITE_FOLLOW);
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        *names[i] = codec_name(codec, *names[i]);
    if (site->role == SITE_SPAN || site->role == SITE_OPEN_SPAN) {
        site->opened_by = codec_name(codec, site->opened_by);
        site->closed_by = codec_name(codec, site->closed_by);
    }
    site->line = codec_number(codec, site->line, UINT_MAX);
    site->sources = codec_list(codec, site->sources, &site->source_count, sizeof(*site->sources),
                               transfer_source);
    site->extra_count = codec_number(codec, site->extra_count, UINT_MAX);
    site->inline_depth = codec_number(codec, site->inline_depth, MOST_INLINE_DEPTH);
    site->listed = codec_reference(codec, TABLE_SITES, site->listed);
    CODEC_FLAGS(codec, &site->is_allocator, &site->is_inlined, &site->is_resumed,
                &site->begins_listing, &site->has_code, &site->is_opening, &site->has_refusal,
                &site->is_whole_task);
    CODEC_REQUIRE(codec, has_what_its_role_needs(site));
}

void transfer_message(struct codec *codec, struct diagnostic *message)
{
    message->severity = CODEC_CHOICE(codec, message->severity, SEVERITY_NOTE, SEVERITY_SKIP,
                                     SEVERITY_WARNING, SEVERITY_ERROR);
    message->message = codec_name(codec, message->message);
    message->hint = codec_name(codec, message->hint);
    CODEC_REQUIRE(codec, message->message);
}
