#include "database.h"

#include <libdeflate.h>

static const struct {
    const char *name, *columns, *parameters;
} tables[TABLE_COUNT] = {
    [TABLE_HEADER] = {.name = "cprobe_header"},
    [TABLE_NAMES] = {.name = "cprobe_names", .columns = ", text TEXT", .parameters = ", ?"},
    [TABLE_ENUMERATIONS] = {.name = "cprobe_enumerations"},
    [TABLE_CODE] = {.name = "cprobe_code"},
    [TABLE_STACKS] = {.name = "cprobe_stacks"},
    [TABLE_TASKS] = {.name = "cprobe_tasks",
                     .columns = ", pid INTEGER, tid INTEGER, comm TEXT",
                     .parameters = ", ?, ?, ?"},
    [TABLE_SITES] = {.name = "cprobe_sites"},
    [TABLE_MESSAGES] = {.name = "cprobe_messages"},
    [TABLE_STREAM] = {.name = "cprobe_stream",
                      .columns = ", time INTEGER, task INTEGER, name INTEGER, fields TEXT",
                      .parameters = ", ?, ?, ?, ?"},
};

/*
 * This table has the last rows of the view, and nothing else reads it. Its first row stays unless
 * the run reaches its end, so even a killed run's file says that it is incomplete.
 */
static const char closing_table[] = "CREATE TABLE cprobe_closing (event TEXT, fields TEXT);"
                                    "INSERT INTO cprobe_closing VALUES ('incomplete', '{}');";

/* CROSS JOIN makes SQLite scan the stream, so the rows come in the order of the events. */
static const char events_view[] =
    "CREATE VIEW events AS SELECT time, pid, tid, comm, text AS event, fields FROM cprobe_stream "
    "CROSS JOIN cprobe_names ON cprobe_names.id = name "
    "LEFT JOIN cprobe_tasks ON cprobe_tasks.id = task "
    "UNION ALL SELECT NULL, NULL, NULL, NULL, event, fields FROM cprobe_closing";

const char *store_table_name(enum store_table table)
{
    return tables[table].name;
}

char *store_table_definition(enum store_table table)
{
    return g_strdup_printf("CREATE TABLE %s (id INTEGER PRIMARY KEY, data BLOB%s)",
                           tables[table].name, tables[table].columns ?: "");
}

char *store_table_insertion(enum store_table table)
{
    return g_strdup_printf("INSERT INTO %s VALUES (?, ?%s)", tables[table].name,
                           tables[table].parameters ?: "");
}

int database_create_schema(sqlite3 *database)
{
    g_autoptr(GString) script = g_string_new(NULL);

    g_string_printf(script, "PRAGMA application_id = %d; PRAGMA user_version = %d;",
                    RECORDING_APPLICATION_ID, RECORDING_FORMAT_VERSION);
    for (unsigned table = 0; table != TABLE_COUNT; table++) {
        g_autofree char *definition = store_table_definition(table);
        g_string_append_printf(script, "%s;", definition);
    }
    g_string_append(g_string_append(script, closing_table), events_view);
    return SQLITE(exec)(database, script->str, NULL, NULL, NULL);
}

static void append_loss(GString *script, const char *cause, uint64_t count)
{
    if (count)
        g_string_append_printf(script,
                               "INSERT INTO cprobe_closing VALUES "
                               "('lost', '{\"count\":%" PRIu64 ",\"cause\":\"%s\"}');",
                               count, cause);
}

int database_mark_complete(sqlite3 *database, const struct recording_result *result)
{
    g_autoptr(GString) script = g_string_new("DELETE FROM cprobe_closing;");

    append_loss(script, "missed", result->missed);
    append_loss(script, "full", result_dropped_events(result));
    if (result->skipped)
        g_string_append_printf(
            script, "INSERT INTO cprobe_closing VALUES ('skipped', '{\"count\":%" PRIu64 "}');",
            result->skipped);
    return SQLITE(exec)(database, script->str, NULL, NULL, NULL);
}

int database_open(const char *path, sqlite3 **database)
{
    /* SQLite gives a meaning of its own to names such as ":memory:" and "file:x". */
    g_autofree char *plain = g_strconcat(g_path_is_absolute(path) ? "" : "./", path, NULL);
    return SQLITE(open_v2)(plain, database, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL);
}

uint32_t row_checksum(enum store_table table, uint64_t id, struct bytes content)
{
    uint64_t place[] = {table, id};
    return libdeflate_crc32(libdeflate_crc32(0, place, sizeof(place)), content.data, content.size);
}

int database_open_as_it_is(const char *path, sqlite3 **database)
{
    g_autofree char *escaped = g_uri_escape_string(path, NULL, false);
    g_autofree char *uri =
        g_strconcat("file:", g_path_is_absolute(path) ? "" : "./", escaped, "?immutable=1", NULL);

    return SQLITE(open_v2)(uri, database,
                           SQLITE_OPEN_READONLY | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, NULL);
}
