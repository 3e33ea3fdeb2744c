/* Counts and sums by key, where a key is any bytes. */
#pragma once

#include "base/bytes.h"

/* A table's rows may be larger, and then begin with this. */
struct row {
    struct bytes key; /* the table's own copy, with a zero byte after it */
    uint64_t count, sum;
    uint64_t age; /* how many rows were made before it */
};

typedef struct table Table;

/* `clear`, which may be NULL, frees what the rest of a row holds. */
struct table *table_new(size_t row_size, GDestroyNotify clear);
void table_free(struct table *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Table, table_free)

/* The row of a key, made with zeros if it is new. It stays where it is until it is removed. */
void *table_row(struct table *table, struct bytes key);
void table_remove(struct table *table, struct row *row);
size_t table_size(const struct table *table);
/* Removes every row. The ages of later rows continue from those of the earlier ones. */
void table_empty(struct table *table);

typedef int row_order(const struct row *a, const struct row *b);
/* An array that borrows the rows: in the order given, which may be NULL, and else oldest first. */
GPtrArray *table_rows(const struct table *table, row_order *order);
/* As strcmp() has texts. */
row_order rows_by_key;
/* By sum and then count, largest first. */
row_order rows_by_size;
