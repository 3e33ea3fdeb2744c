#include "row_writer.h"

#include "base/table.h"
#include "public_fields.h"
#include "rows.h"

/* Past this many, the writer forgets which names, stacks or tasks it has stored, and stores anew.
 */
enum { MOST_REMEMBERED_ROWS = 16384 };
enum { ID_PARAMETER = 1, DATA_PARAMETER, FIRST_COLUMN };

/* No table's rows refer to the same table's unwritten rows, so each can have one buffer. */
struct written_table {
    sqlite3_stmt *insertion;
    GString *data;
    uint64_t row_count;
    struct table *known; /* Each row's count is the id under which its key was stored. */
};

struct row_writer {
    const struct event_stream *stream;
    struct written_table tables[TABLE_COUNT];
    GString *fields;
    GArray *distinct_fields;
    uint64_t size;
    int status;
};

struct row_writer *row_writer_new(const struct event_stream *stream)
{
    struct row_writer *writer = g_new0(struct row_writer, 1);

    writer->stream = stream;
    writer->fields = g_string_new(NULL);
    writer->distinct_fields = ARRAY_OF(struct datum);
    for (unsigned i = 0; i != TABLE_COUNT; i++) {
        writer->tables[i].data = g_string_new(NULL);
        writer->tables[i].known = table_new(sizeof(struct row), NULL);
    }
    return writer;
}

void row_writer_free(struct row_writer *writer)
{
    for (unsigned i = 0; i != TABLE_COUNT; i++) {
        g_string_free(writer->tables[i].data, true);
        table_free(writer->tables[i].known);
    }
    g_string_free(writer->fields, true);
    g_array_unref(writer->distinct_fields);
    g_free(writer);
}

int row_writer_attach(struct row_writer *writer, sqlite3 *database)
{
    for (unsigned i = 0; i != TABLE_COUNT && !writer->status; i++) {
        g_autofree char *sql = store_table_insertion(i);
        writer->status = SQLITE(prepare_v2)(database, sql, -1, &writer->tables[i].insertion, NULL);
    }
    return writer->status;
}

void row_writer_detach(struct row_writer *writer)
{
    for (unsigned i = 0; i != TABLE_COUNT; i++)
        SQLITE(finalize)(g_steal_pointer(&writer->tables[i].insertion));
}

uint64_t row_writer_size(const struct row_writer *writer)
{
    return writer->size;
}

static uint64_t number_of(void *state, enum store_table table, const void *object);

static struct codec codec_for(struct row_writer *writer, enum store_table table)
{
    return (struct codec){.version = RECORDING_FORMAT_VERSION,
                          .output = g_string_truncate(writer->tables[table].data, 0),
                          .number_of = number_of,
                          .state = writer};
}

/* Inserts what the table's codec has written, and returns its id. Other columns must be bound. */
static uint64_t insert(struct row_writer *writer, enum store_table index)
{
    struct written_table *table = &writer->tables[index];
    uint64_t id = ++table->row_count;
    uint32_t checksum = row_checksum(index, id, bytes_at(table->data->str, table->data->len));

    if (writer->status)
        return id;
    g_string_append_len(table->data, (const char *)&checksum, CHECKSUM_BYTES);
    writer->size += table->data->len;
    SQLITE(bind_int64)(table->insertion, ID_PARAMETER, (int64_t)id);
    SQLITE(bind_blob)
    (table->insertion, DATA_PARAMETER, table->data->str, (int)table->data->len, SQLITE_STATIC);
    SQLITE(step)(table->insertion);
    writer->status = SQLITE(reset)(table->insertion);
    return id;
}

static void bind_text(sqlite3_stmt *insertion, int column, const char *text)
{
    SQLITE(bind_text)(insertion, column, g_utf8_make_valid(text, -1), -1, g_free);
}

static void write_enumeration(struct codec *codec, const struct type *type)
{
    struct stored_enumeration stored = {.name = type_plain_name(type),
                                        .is_signed = type_kind(type) == TYPE_SIGNED,
                                        .size = CLAMP(type_size(type), 1, sizeof(uint64_t)),
                                        .enumerators = (GArray *)type_enumerators(type)};
    transfer_enumeration(codec, &stored);
}

static void write_task(struct codec *codec, sqlite3_stmt *insertion, struct origin task)
{
    transfer_task(codec, &task);
    SQLITE(bind_int)(insertion, FIRST_COLUMN, task.pid);
    SQLITE(bind_int)(insertion, FIRST_COLUMN + 1, task.tid);
    bind_text(insertion, FIRST_COLUMN + 2, task.comm);
}

static uint64_t define(struct row_writer *writer, enum store_table table, const void *object)
{
    sqlite3_stmt *insertion = writer->tables[table].insertion;
    struct codec codec = codec_for(writer, table);

    if (table == TABLE_NAMES) {
        g_string_append(codec.output, object);
        bind_text(insertion, FIRST_COLUMN, object);
    } else if (table == TABLE_ENUMERATIONS) {
        write_enumeration(&codec, object);
    } else if (table == TABLE_CODE) {
        const struct frame *frame = object;
        transfer_code(&codec, &(struct stored_code){.code = *frame->code, .object = frame->object});
    } else if (table == TABLE_STACKS) {
        const GArray *frames = ((const struct stack *)object)->frames;
        transfer_frames(&codec, (const void *)frames->data, &(unsigned){frames->len});
    } else {
        write_task(&codec, insertion, *(const struct origin *)object);
    }
    return insert(writer, table);
}

static struct row *known_row(struct table *known, enum store_table table, const void *object)
{
    if (table == TABLE_NAMES)
        return table_row(known, bytes_at(object, strlen(object)));
    if (table == TABLE_ENUMERATIONS)
        return table_row(known, bytes_at(&object, sizeof(object)));
    if (table == TABLE_CODE)
        return table_row(known, bytes_at(object, offsetof(struct frame, address)));
    if (table == TABLE_STACKS)
        return table_row(known,
                         bytes_at(&((const struct stack *)object)->number, sizeof(uint64_t)));

    const struct origin *origin = object;
    struct {
        int pid, tid;
        char comm[COMM_SIZE];
    } task = {.pid = origin->pid, .tid = origin->tid};
    g_strlcpy(task.comm, origin->comm, sizeof(task.comm));
    return table_row(known, bytes_at(&task, sizeof(task)));
}

/* Views tell frames apart by the identity of their code, so each piece of code is stored once. */
static uint64_t number_of(void *state, enum store_table table, const void *object)
{
    struct row_writer *writer = state;
    struct table *known = writer->tables[table].known;

    if (table == TABLE_SITES)
        return ((const struct event_site *)object)->number;
    if (table != TABLE_CODE && table_size(known) >= MOST_REMEMBERED_ROWS)
        table_empty(known);
    struct row *row = known_row(known, table, object);

    row->count = row->count ?: define(writer, table, object);
    return row->count;
}

int row_writer_add_header(struct row_writer *writer)
{
    struct codec codec = codec_for(writer, TABLE_HEADER);
    struct stream_header header = writer->stream->header;

    transfer_header(&codec, &header);
    insert(writer, TABLE_HEADER);
    return writer->status;
}

static void add_new_sites_and_messages(struct row_writer *writer)
{
    const GPtrArray *sites = writer->stream->sites;
    const GArray *messages = writer->stream->messages->list;

    for (uint64_t i = writer->tables[TABLE_SITES].row_count; i < sites->len; i++) {
        struct codec codec = codec_for(writer, TABLE_SITES);
        struct event_site site = *(const struct event_site *)sites->pdata[i];

        transfer_site(&codec, &site);
        insert(writer, TABLE_SITES);
    }
    for (uint64_t i = writer->tables[TABLE_MESSAGES].row_count; i < messages->len; i++) {
        struct codec codec = codec_for(writer, TABLE_MESSAGES);
        struct diagnostic message = g_array_index(messages, struct diagnostic, i);

        transfer_message(&codec, &message);
        insert(writer, TABLE_MESSAGES);
    }
}

static void bind_public_columns(struct row_writer *writer, const struct event *event,
                                const char *name)
{
    sqlite3_stmt *insertion = writer->tables[TABLE_STREAM].insertion;

    append_public_fields(g_string_truncate(writer->fields, 0), event, writer->distinct_fields);
    writer->size += writer->fields->len;
    if (event->site) {
        SQLITE(bind_int64)(insertion, FIRST_COLUMN, (int64_t)event->origin.time);
        SQLITE(bind_int64)
        (insertion, FIRST_COLUMN + 1, (int64_t)number_of(writer, TABLE_TASKS, &event->origin));
    }
    SQLITE(bind_int64)(insertion, FIRST_COLUMN + 2, (int64_t)number_of(writer, TABLE_NAMES, name));
    SQLITE(bind_text)
    (insertion, FIRST_COLUMN + 3, writer->fields->str, (int)writer->fields->len, SQLITE_STATIC);
}

int row_writer_add_event(struct row_writer *writer, const struct event *event)
{
    struct codec codec = codec_for(writer, TABLE_STREAM);
    struct event own = *event;
    const char *name = public_name_of(event);

    if (writer->status)
        return writer->status;
    add_new_sites_and_messages(writer);
    transfer_event(&codec, &own);
    if (!event->site)
        SQLITE(clear_bindings)(writer->tables[TABLE_STREAM].insertion);
    if (name)
        bind_public_columns(writer, event, name);
    insert(writer, TABLE_STREAM);
    return writer->status;
}
