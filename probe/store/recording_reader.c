#include "store/recording_reader.h"

#include "base/units.h"
#include "rows.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

/* Past this many, stacks and tasks are read from the file again when they are next needed. */
enum { MOST_CACHED_ROWS = 16384 };

struct recording_reader {
    struct event_stream *stream;
    const char *path;
    unsigned version; /* of the format */
    sqlite3 *database;
    sqlite3_stmt *queries[TABLE_COUNT]; /* Each selects the rows from an id on. */
    GHashTable *cached[TABLE_COUNT];    /* by id */
    GPtrArray *scratch;
    int status; /* SQLite's first failure; or SQLITE_OK */
};

static void clear_reader(void *data)
{
    struct recording_reader *reader = data;

    for (unsigned table = 0; table != TABLE_COUNT; table++) {
        SQLITE(finalize)(reader->queries[table]);
        g_hash_table_unref(reader->cached[table]);
    }
    SQLITE(close)(reader->database);
    g_ptr_array_unref(reader->scratch);
}

static bool fail_to_read(const struct recording_reader *reader, GError **error)
{
    const char *path = reader->path;

    switch (reader->status) {
    case SQLITE_BUSY:
        return FAIL(error, ERROR_FAILED, "%s is still being written. End its run first.", path);
    case SQLITE_READONLY:
    case SQLITE_CANTOPEN:
    case SQLITE_IOERR:
    case SQLITE_NOMEM:
        return FAIL(error, ERROR_FAILED, "Cannot read %s: %s.", path,
                    SQLITE(errstr)(reader->status));
    default:
        return FAIL(error, ERROR_FAILED, "%s is damaged, and cannot be read any further.", path);
    }
}

static const void *object_at(void *state, enum store_table table, uint64_t number);

/*
 * Starts on the table's next row, which should have this id. Returns false at the table's end. The
 * codec has failed if the row cannot be used.
 */
static bool next_row(struct recording_reader *reader, enum store_table table, uint64_t id,
                     struct codec *codec)
{
    sqlite3_stmt *query = reader->queries[table];
    int status = SQLITE(step)(query);

    *codec = (struct codec){.version = reader->version,
                            .input = {.failed = true},
                            .object_at = object_at,
                            .arena = reader->stream->arena,
                            .scratch = reader->scratch,
                            .state = reader};
    if (status != SQLITE_ROW) {
        reader->status = reader->status ?: status == SQLITE_DONE ? SQLITE_OK : status;
        return status != SQLITE_DONE;
    }
    const uint8_t *start = SQLITE(column_blob)(query, 0);
    struct bytes data = bytes_at(start, SQLITE(column_bytes)(query, 0));
    struct bytes content = bytes_at(start, data.size - MIN(data.size, CHECKSUM_BYTES));

    if (data.size >= CHECKSUM_BYTES &&
        bytes_number(data, content.size, CHECKSUM_BYTES) == row_checksum(table, id, content))
        codec->input = cursor_at(content, 0);
    return true;
}

static void seek(struct recording_reader *reader, enum store_table table, uint64_t id)
{
    SQLITE(reset)(reader->queries[table]);
    SQLITE(bind_int64)(reader->queries[table], 1, (int64_t)id);
}

static bool is_intact(const struct codec *codec)
{
    return !codec->input.failed && !cursor_left(&codec->input);
}

static const char *read_name(struct codec *codec)
{
    g_autofree char *name = g_strndup((const char *)codec->input.at, cursor_left(&codec->input));

    cursor_skip(&codec->input, cursor_left(&codec->input));
    return arena_keep_string(codec->arena, name);
}

static const struct type *read_enumeration(struct codec *codec)
{
    struct stored_enumeration stored = {0};

    transfer_enumeration(codec, &stored);
    return type_of_enumeration(
        codec->arena, stored.name,
        type_of_integer(stored.is_signed ? TYPE_SIGNED : TYPE_UNSIGNED, stored.size),
        stored.enumerators);
}

static const struct frame *read_code(struct codec *codec)
{
    struct stored_code *stored = arena_allocate(codec->arena, sizeof(*stored));

    transfer_code(codec, stored);
    struct frame frame = {.code = &stored->code, .object = stored->object};
    return arena_copy(codec->arena, &frame, sizeof(frame));
}

static const struct stack *read_stack(struct codec *codec, struct stack_table *stacks)
{
    unsigned count = 0;
    const struct frame *read = transfer_frames(codec, NULL, &count);
    g_autoptr(GArray) frames = g_array_append_vals(ARRAY_OF(struct frame), read, count);

    return is_intact(codec) ? stack_ref(stack_table_add(stacks, frames)) : NULL;
}

static const struct origin *read_task(struct codec *codec)
{
    struct origin task = {0};

    transfer_task(codec, &task);
    return is_intact(codec) ? g_memdup2(&task, sizeof(task)) : NULL;
}

static const void *read_definition(struct recording_reader *reader, enum store_table table,
                                   struct codec *codec)
{
    switch (table) {
    case TABLE_NAMES:
        return read_name(codec);
    case TABLE_ENUMERATIONS:
        return read_enumeration(codec);
    case TABLE_CODE:
        return read_code(codec);
    case TABLE_STACKS:
        return read_stack(codec, reader->stream->stacks);
    default:
        return read_task(codec);
    }
}

static const void *object_at(void *state, enum store_table table, uint64_t number)
{
    struct recording_reader *reader = state;
    const GPtrArray *sites = reader->stream->sites;
    struct codec codec;

    if (table == TABLE_SITES)
        return number <= sites->len ? sites->pdata[number - 1] : NULL;
    const void *object = g_hash_table_lookup(reader->cached[table], KEY(number));
    if (object)
        return object;

    seek(reader, table, number);
    if (!next_row(reader, table, number, &codec) || codec.input.failed)
        return NULL;
    object = read_definition(reader, table, &codec);
    if (!is_intact(&codec))
        return NULL;
    g_hash_table_insert(reader->cached[table], KEY(number), (void *)object);
    return object;
}

static void read_listed_row(struct event_stream *stream, enum store_table table,
                            struct codec *codec)
{
    struct event_site site = {0};
    struct diagnostic message = {0};

    if (table == TABLE_HEADER) {
        transfer_header(codec, &stream->header);
    } else if (table == TABLE_SITES) {
        transfer_site(codec, &site);
        if (is_intact(codec))
            event_stream_add_site(stream, site);
    } else {
        transfer_message(codec, &message);
        if (is_intact(codec))
            diagnostics_add(stream->messages, message);
    }
}

static bool read_whole_table(struct recording_reader *reader, enum store_table table)
{
    struct codec codec;
    uint64_t id = 1;

    for (seek(reader, table, id); next_row(reader, table, id, &codec); id++) {
        read_listed_row(reader->stream, table, &codec);
        g_ptr_array_set_size(reader->scratch, 0);
        if (!is_intact(&codec))
            return false;
    }
    return table != TABLE_HEADER || id > 1;
}

/* A view or a computed column in a table's place could run any query, for any length of time. */
static bool prepare_query(struct recording_reader *reader, enum store_table table)
{
    static const char check[] = "SELECT 1 FROM sqlite_master WHERE name = ?1 AND sql = ?2";
    g_autofree char *definition = store_table_definition(table);
    g_autofree char *sql = g_strdup_printf(
        "SELECT data FROM %s NOT INDEXED WHERE id >= ?1 ORDER BY id", store_table_name(table));
    sqlite3_stmt *query = NULL;

    reader->status = SQLITE(prepare_v2)(reader->database, check, -1, &query, NULL);
    if (reader->status)
        return false;
    SQLITE(bind_text)(query, 1, store_table_name(table), -1, SQLITE_STATIC);
    SQLITE(bind_text)(query, 2, definition, -1, SQLITE_STATIC);
    bool is_ours = SQLITE(step)(query) == SQLITE_ROW;

    reader->status = SQLITE(finalize)(query);
    reader->status =
        reader->status
            ?: SQLITE(prepare_v2)(reader->database, sql, -1, &reader->queries[table], NULL);
    return is_ours && !reader->status;
}

/* The header is read here, because SQLite may change another program's database as it opens it. */
static bool check_file_header(const char *path, unsigned *format_version, GError **error)
{
    static const char magic[] = "SQLite format 3";
    enum { VERSION_WORD = 15, APPLICATION_WORD = 17 };
    uint32_t header[APPLICATION_WORD + 1] = {0};
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct stat status;

    if (fd < 0 || fstat(fd, &status) != 0)
        return FAIL(error, ERROR_FAILED, "Cannot read %s: %s.", path, g_strerror(errno));
    if (!S_ISREG(status.st_mode))
        return FAIL(error, ERROR_FAILED, "Cannot read %s: it is not a regular file.", path);
    ssize_t size = read(fd, header, sizeof(header));
    uint32_t version = GUINT32_FROM_BE(header[VERSION_WORD]);

    *format_version = version;
    if (memcmp(header, magic, sizeof(magic)) != 0)
        return FAIL(error, ERROR_FAILED, "%s is not a recording that cprobe --save has written.",
                    path);
    if (size == sizeof(header) &&
        GUINT32_FROM_BE(header[APPLICATION_WORD]) != RECORDING_APPLICATION_ID)
        return FAIL(error, ERROR_FAILED,
                    "%s is another program's SQLite database, not a recording of cprobe's.", path);
    if (version > RECORDING_FORMAT_VERSION)
        return FAIL(error, ERROR_FAILED,
                    "%s is from a newer cprobe: its format has version %u, and this one reads up "
                    "to version %d.",
                    path, version, RECORDING_FORMAT_VERSION);
    return (version && size == sizeof(header)) ||
           FAIL(error, ERROR_FAILED, "%s is damaged: its header is not valid.", path);
}

/*
 * Only someone who can write may apply a killed run's journal. The file is valid without that
 * unless the run was killed during a commit, and the checksums then show the damage.
 */
static bool can_apply_journal(const char *path)
{
    g_autofree char *journal = g_strconcat(path, "-journal", NULL),
                    *folder = g_path_get_dirname(path);

    return access(journal, F_OK) != 0 || (access(journal, R_OK | W_OK) == 0 &&
                                          access(path, W_OK) == 0 && access(folder, W_OK) == 0);
}

static bool open_tables(struct recording_reader *reader)
{
    static const char settings[] =
        "PRAGMA trusted_schema = OFF; PRAGMA cell_size_check = ON; BEGIN";

    reader->status = (can_apply_journal(reader->path) ? database_open : database_open_as_it_is)(
        reader->path, &reader->database);
    reader->status = reader->status ?: SQLITE(exec)(reader->database, settings, NULL, NULL, NULL);
    for (unsigned table = 0; table != TABLE_COUNT; table++) {
        if (reader->status || !prepare_query(reader, table))
            return false;
    }
    return read_whole_table(reader, TABLE_HEADER) && read_whole_table(reader, TABLE_SITES) &&
           read_whole_table(reader, TABLE_MESSAGES);
}

struct recording_reader *recording_reader_open(struct event_stream *stream, const char *path,
                                               GError **error)
{
    static const GDestroyNotify releases[TABLE_COUNT] = {
        [TABLE_STACKS] = (GDestroyNotify)stack_unref, [TABLE_TASKS] = g_free};
    unsigned version;

    if (!check_file_header(path, &version, error) || !lazy_load(SQLITE_LIBRARY, error))
        return NULL;
    struct recording_reader *reader = arena_allocate(stream->arena, sizeof(*reader));

    reader->stream = stream;
    reader->path = path;
    reader->version = version;
    reader->scratch = g_ptr_array_new_with_free_func(g_free);
    for (unsigned table = 0; table != TABLE_COUNT; table++)
        reader->cached[table] = g_hash_table_new_full(NULL, NULL, NULL, releases[table]);
    arena_adopt(stream->arena, reader, clear_reader);
    return open_tables(reader) || fail_to_read(reader, error) ? reader : NULL;
}

static void forget_last_event(struct recording_reader *reader)
{
    GHashTable *bounded[] = {reader->cached[TABLE_STACKS], reader->cached[TABLE_TASKS]};

    g_ptr_array_set_size(reader->scratch, 0);
    for (size_t i = 0; i < G_N_ELEMENTS(bounded); i++) {
        if (g_hash_table_size(bounded[i]) >= MOST_CACHED_ROWS)
            g_hash_table_remove_all(bounded[i]);
    }
}

bool recording_reader_replay(struct recording_reader *reader, struct event_sink *sink,
                             GError **error)
{
    struct recording_result result = {.is_truncated = true};
    struct event end = {.kind = EVENT_END, .outcome = &result};
    struct codec codec;
    uint64_t id = 1;

    for (seek(reader, TABLE_STREAM, id); next_row(reader, TABLE_STREAM, id, &codec); id++) {
        struct event event = {0};

        forget_last_event(reader);
        transfer_event(&codec, &event);
        if (!is_intact(&codec))
            return fail_to_read(reader, error);
        if (!sink_take(sink, &event) || event.kind == EVENT_END)
            return true;
        result.lost += event.kind == EVENT_LOST ? event.count : 0;
        end.origin.time = MAX(end.origin.time, event.origin.time);
    }
    end.local_time =
        (int64_t)((end.origin.time + reader->stream->header.clock_offset) / NANOSECONDS_PER_SECOND);
    sink_take(sink, &end);
    return true;
}
