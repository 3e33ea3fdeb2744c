#include "base/table.h"

struct table {
    GHashTable *rows; /* a set */
    size_t row_size;
    GDestroyNotify clear;
    uint64_t rows_made;
};

static unsigned hash_row(const void *row)
{
    return bytes_hash(((const struct row *)row)->key);
}

int rows_by_key(const struct row *a, const struct row *b)
{
    return bytes_compare(a->key, b->key);
}

int rows_by_size(const struct row *a, const struct row *b)
{
    return COMPARE(b->sum, a->sum) ?: COMPARE(b->count, a->count);
}

static int have_same_key(const void *a, const void *b)
{
    return rows_by_key(a, b) == 0;
}

struct table *table_new(size_t row_size, GDestroyNotify clear)
{
    struct table *table = g_new(struct table, 1);
    *table = (struct table){.rows = g_hash_table_new_full(hash_row, have_same_key, g_free, NULL),
                            .row_size = row_size,
                            .clear = clear};
    return table;
}

static void clear_row(void *row, void *same_row, void *table)
{
    ((struct table *)table)->clear(row);
}

void table_free(struct table *table)
{
    table_empty(table);
    g_hash_table_unref(table->rows);
    g_free(table);
}

void *table_row(struct table *table, struct bytes key)
{
    struct row *row = g_hash_table_lookup(table->rows, &(struct row){.key = key});
    if (row)
        return row;

    row = g_malloc0(table->row_size + key.size + 1);
    uint8_t *own_key = (uint8_t *)row + table->row_size;
    if (key.size)
        memcpy(own_key, key.data, key.size);
    row->key = (struct bytes){.data = own_key, .size = key.size};
    row->age = table->rows_made++;
    g_hash_table_add(table->rows, row);
    return row;
}

void table_remove(struct table *table, struct row *row)
{
    if (table->clear)
        table->clear(row);
    g_hash_table_remove(table->rows, row);
}

static int compare_rows(const void *a, const void *b, void *data)
{
    const struct row *first = *(struct row *const *)a, *second = *(struct row *const *)b;
    row_order *order = *(row_order **)data;
    return (order ? order(first, second) : 0) ?: COMPARE(first->age, second->age);
}

GPtrArray *table_rows(const struct table *table, row_order *order)
{
    GPtrArray *rows = g_ptr_array_sized_new(g_hash_table_size(table->rows));
    GHashTableIter iterator;
    void *row;

    g_hash_table_iter_init(&iterator, table->rows);
    while (g_hash_table_iter_next(&iterator, &row, NULL))
        g_ptr_array_add(rows, row);
    g_ptr_array_sort_with_data(rows, compare_rows, (void *)&order);
    return rows;
}

size_t table_size(const struct table *table)
{
    return g_hash_table_size(table->rows);
}

void table_empty(struct table *table)
{
    if (table->clear)
        g_hash_table_foreach(table->rows, clear_row, table);
    g_hash_table_remove_all(table->rows);
}
