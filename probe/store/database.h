/* The SQLite database of a saved recording. SQLite is loaded only when one is opened. */
#pragma once

#include "base/bytes.h"
#include "base/lazy.h"
#include "stream/result.h"

#include <sqlite3.h>

#define SQLITE_LIBRARY "libsqlite3.so.0"
#define SQLITE(function) LAZY(SQLITE_LIBRARY, sqlite3_##function)

/* SQLite keeps both in the file's header. The first spells "cprb". */
enum { RECORDING_APPLICATION_ID = 0x63707262, RECORDING_FORMAT_VERSION = 3 };

/*
 * Each row has an `id` from 1, and all of its content in `data`, which ends with a checksum. The
 * further columns of some tables repeat a part of that for the `events` view.
 */
enum store_table {
    TABLE_HEADER,
    TABLE_NAMES,
    TABLE_ENUMERATIONS,
    TABLE_CODE,
    TABLE_STACKS,
    TABLE_TASKS,
    TABLE_SITES,
    TABLE_MESSAGES,
    TABLE_STREAM,
    TABLE_COUNT,
};

const char *store_table_name(enum store_table table);
/* These two return SQL statements, for the caller to free. */
char *store_table_definition(enum store_table table);
/* Its parameters are the id, the data and then the further columns. */
char *store_table_insertion(enum store_table table);
/* Creates every table and the view in an empty database. Returns an SQLite result code. */
int database_create_schema(sqlite3 *database);
/*
 * Replaces the view's `incomplete` row with the losses that only the end of a stream counts.
 * Returns an SQLite result code.
 */
int database_mark_complete(sqlite3 *database, const struct recording_result *result);
/* Returns an SQLite result code, and a handle that has to be closed whatever that is. */
int database_open(const char *path, sqlite3 **database);
/* The same for reading only. It ignores the journal and the locks. */
int database_open_as_it_is(const char *path, sqlite3 **database);

enum { CHECKSUM_BYTES = 4 };

/* It covers the row's place too, so a row that has moved counts as damage. */
uint32_t row_checksum(enum store_table table, uint64_t id, struct bytes content);
