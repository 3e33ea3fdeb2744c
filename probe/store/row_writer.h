/* Inserts a stream's rows into a database, each definition before the first row that needs it. */
#pragma once

#include "database.h"
#include "stream/event_stream.h"

struct row_writer *row_writer_new(const struct event_stream *stream);
/* It must have been detached. */
void row_writer_free(struct row_writer *writer);
/* This comes before the database is closed. The writer can then go on in a new connection. */
void row_writer_detach(struct row_writer *writer);

/* These return an SQLite result code. After a failure the writer inserts nothing more. */
int row_writer_attach(struct row_writer *writer, sqlite3 *database);
int row_writer_add_header(struct row_writer *writer);
/* Also inserts the sites and messages that the stream has gained. */
int row_writer_add_event(struct row_writer *writer, const struct event *event);
/* How many bytes it has inserted so far. */
uint64_t row_writer_size(const struct row_writer *writer);
