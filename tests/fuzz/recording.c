/*
 * Saved recordings, as `report` reads and prints them.
 *
 * An input's first byte chooses the options. Rows follow, each with a byte for its table and two
 * for its size. They are put in a database with valid checksums, so that mutations reach the
 * decoder, the queries and the views.
 */
#include "../../probe/cli/options/options.h"
#include "../../probe/store/database.h"
#include "../unit/made_up_references.h"
#include "../unit/made_up_spans.h"
#include "../unit/made_up_streams.h"
#include "../unit/made_up_waits.h"
#include "fuzz.h"
#include "store/recording_writer.h"

#include <fcntl.h>
#include <getopt.h>
#include <glib/gstdio.h>

enum { ROW_HEAD_BYTES = 3, MOST_OPTION_WORDS = 6 };

static const char *const reports[][MOST_OPTION_WORDS + 1] = {
    {NULL},
    {"--json"},
    {"--format", "chrome"},
    {"--format", "pprof"},
    {"--summary"},
    {"--format", "folded", "--hist", "size"},
    {"--where", "n > 1 || $retval < 0"},
    {"--where", "size / 2 != 4", "--json"},
    {"--by", "fd,c == BLUE,t == \"a\",r.x + a[1],v", "--interval", "1"},
    {"--by", "$comm", "--hist", "$duration", "--sort", "p99"},
    {"--older-than", "1us", "--interval", "1000000", "--top", "2"},
};

static char *folder, *path;

static void remove_files(void)
{
    g_unlink(path);
    g_rmdir(folder);
}

static void append_rows(GByteArray *seed, sqlite3 *database, enum store_table table)
{
    g_autofree char *sql =
        g_strdup_printf("SELECT data FROM %s ORDER BY id", store_table_name(table));
    sqlite3_stmt *query = NULL;

    SQLITE(prepare_v2)(database, sql, -1, &query, NULL);
    while (SQLITE(step)(query) == SQLITE_ROW) {
        const uint8_t *data = SQLITE(column_blob)(query, 0);
        unsigned size = SQLITE(column_bytes)(query, 0) - CHECKSUM_BYTES;
        uint8_t head[ROW_HEAD_BYTES] = {table, size & UINT8_MAX, size >> CHAR_BIT};

        g_byte_array_append(g_byte_array_append(seed, head, sizeof(head)), data, size);
    }
    SQLITE(finalize)(query);
}

struct seed {
    stream_script *script;
    enum command_kind command;
};

/* Writes one file for each set of options. */
static void write_seed(const struct seed *seed, const char *prefix)
{
    g_autoptr(EventStream) stream = event_stream_new();
    g_autoptr(GByteArray) rows = g_byte_array_set_size(g_byte_array_new(), 1);
    struct recording_writer *writer = recording_writer_new(stream, path, NULL);
    sqlite3 *database;

    stream->header.command = seed->command;
    seed->script(&(struct made_up){.stream = stream,
                                   .sink = sink_new(stream->arena, recording_writer_take, writer)});
    g_assert_true(recording_writer_finish(writer, NULL));
    g_assert_cmpint(database_open(path, &database), ==, SQLITE_OK);
    for (unsigned table = 0; table != TABLE_COUNT; table++)
        append_rows(rows, database, table);
    SQLITE(close)(database);
    for (size_t i = 0; i < G_N_ELEMENTS(reports); i++) {
        g_autofree char *name = g_strdup_printf("%s-%zu", prefix, i);

        rows->data[0] = i;
        g_assert_true(g_file_set_contents(name, (const char *)rows->data, rows->len, NULL));
    }
}

static void write_seeds(const char *corpus)
{
    static const struct seed seeds[] = {
        {.script = script_of_kinds},
        {.script = script_of_meanings},
        {.script = script_of_one_return},
        {.script = script_of_reads},
        {.script = script_of_periods},
        {.script = script_of_stacks},
        {.script = script_of_no_hits},
        {.script = script_of_losses},
        {.script = script_of_throttling},
        {.script = script_of_spans, .command = COMMAND_SPAN},
        {.script = script_of_waits, .command = COMMAND_SLOW},
        {.script = script_of_timed_lines, .command = COMMAND_LINES},
        {.script = script_of_calls, .command = COMMAND_CALLS},
        {.script = script_of_crash, .command = COMMAND_CALLS},
        {.script = script_of_slow_call, .command = COMMAND_GRAPH},
        {.script = script_of_lines, .command = COMMAND_LINES},
        {.script = script_of_leaks, .command = COMMAND_LEAKS},
        {.script = script_of_imbalances, .command = COMMAND_LEAKS},
        {.script = script_of_lives, .command = COMMAND_LEAKS},
        {.script = script_of_failures, .command = COMMAND_WHY},
        {.script = script_of_rerun, .command = COMMAND_WHY},
        {.script = script_of_deepest_stack, .command = COMMAND_STACK_USAGE}};

    for (size_t i = 0; i < G_N_ELEMENTS(seeds); i++) {
        g_autofree char *prefix = g_strdup_printf("%s/seed-%zu", corpus, i);
        write_seed(&seeds[i], prefix);
    }
}

int LLVMFuzzerInitialize(int *count, char ***words);

int LLVMFuzzerInitialize(int *count, char ***words)
{
    const char *corpus = g_getenv("SEED_CORPUS");

    g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
    g_assert_true(lazy_load(SQLITE_LIBRARY, NULL));
    folder = g_dir_make_tmp("cprobe-fuzz-XXXXXX", NULL);
    path = g_build_filename(folder, "run.db", NULL);
    atexit(remove_files);
    if (corpus)
        write_seeds(corpus);
    return 0;
}

static void insert_row(sqlite3 *database, enum store_table table, uint64_t id, struct bytes content)
{
    g_autofree char *sql = store_table_insertion(table);
    g_autoptr(GByteArray) row = g_byte_array_append(g_byte_array_new(), content.data, content.size);
    uint32_t checksum = row_checksum(table, id, content);
    sqlite3_stmt *insertion = NULL;

    g_byte_array_append(row, (const uint8_t *)&checksum, CHECKSUM_BYTES);
    SQLITE(prepare_v2)(database, sql, -1, &insertion, NULL);
    SQLITE(bind_int64)(insertion, 1, (int64_t)id);
    SQLITE(bind_blob)(insertion, 2, row->data, (int)row->len, SQLITE_STATIC);
    g_assert_cmpint(SQLITE(step)(insertion), ==, SQLITE_DONE);
    SQLITE(finalize)(insertion);
}

static void write_database(const uint8_t *data, size_t size)
{
    uint64_t row_counts[TABLE_COUNT] = {0};
    sqlite3 *database;

    g_unlink(path);
    close(creat(path, S_IRUSR | S_IWUSR));
    g_assert_cmpint(database_open(path, &database), ==, SQLITE_OK);
    SQLITE(exec)
    (database, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN", NULL, NULL, NULL);
    g_assert_cmpint(database_create_schema(database), ==, SQLITE_OK);
    for (size_t at = 0; at + ROW_HEAD_BYTES <= size;) {
        enum store_table table = data[at] % TABLE_COUNT;
        size_t length = data[at + 1] | data[at + 2] << CHAR_BIT;

        at += ROW_HEAD_BYTES;
        insert_row(database, table, ++row_counts[table],
                   bytes_at(data + at, MIN(length, size - at)));
        at += length;
    }
    SQLITE(exec)(database, "COMMIT", NULL, NULL, NULL);
    SQLITE(close)(database);
}

static void run_report(const char *const *options)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

    g_strv_builder_add_many(builder, "report", path, "-q", "-o", "/dev/null", NULL);
    g_strv_builder_addv(builder, (const char **)options);
    g_auto(GStrv) words = g_strv_builder_end(builder);

    optind = 0;
    output_close(report_command.run(&report_command, (int)g_strv_length(words), words));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;
    write_database(data + 1, size - 1);
    run_report(reports[*data % G_N_ELEMENTS(reports)]);
    return 0;
}
