#include "analyze/counts.h"

#include "engine/buckets.h"

static void clear_row(void *data)
{
    struct count_row *row = data;
    g_clear_pointer(&row->keys, g_rc_box_release);
    g_clear_pointer(&row->stack, g_array_unref);
    distribution_clear(&row->amounts);
}

struct counts *counts_new(void)
{
    struct counts *counts = g_new(struct counts, 1);
    *counts = (struct counts){.rows = table_new(sizeof(struct count_row), clear_row),
                              .key = g_byte_array_new()};
    return counts;
}

void counts_free(struct counts *counts)
{
    table_free(counts->rows);
    g_byte_array_unref(counts->key);
    g_free(counts);
}

void counts_empty(struct counts *counts)
{
    table_free(counts->rows);
    counts->rows = table_new(sizeof(struct count_row), clear_row);
    counts->row_count = 0;
    counts->uncounted = 0;
}

static void append_word(GByteArray *key, uint64_t word)
{
    g_byte_array_append(key, (const uint8_t *)&word, sizeof(word));
}

static void append_text(GByteArray *key, const char *text, size_t size)
{
    append_word(key, size);
    g_byte_array_append(key, (const uint8_t *)text, size);
}

static void append_datum(GByteArray *key, const struct datum *datum)
{
    append_word(key, datum->kind << 1 | datum->is_cut);
    if (datum->kind == DATUM_STRING)
        return append_text(key, datum->text, datum->size);
    if (datum->kind == DATUM_VARIANT)
        append_text(key, datum->label, strlen(datum->label));
    append_word(key, datum->elements ? datum->size : datum->number);
    for (unsigned i = 0; i < datum_element_count(datum); i++)
        append_datum(key, &datum->elements[i]);
}

/* As the kernel's table has it, so that both engines give the same rows. */
static struct datum as_key(struct datum datum)
{
    if (datum.kind == DATUM_STRING && datum.size > MOST_KEY_TEXT_BYTES) {
        datum.size = MOST_KEY_TEXT_BYTES;
        datum.is_cut = true;
    }
    return datum;
}

static void fill_new_row(const struct counts *counts, struct count_row *row,
                         const struct event *event, const struct datum *keys)
{
    row->event = event->name;
    row->stack = event->stack ? g_array_copy((GArray *)event->stack) : NULL;
    row->keys = counts->key_count ? data_copy(keys, counts->key_count) : NULL;
    for (unsigned i = 0; i < counts->key_count; i++)
        row->keys[i] = as_key(row->keys[i]);
}

/* NULL if the table is full. */
static struct count_row *count_in_row(struct counts *counts, const struct event *event,
                                      const struct datum *keys, uint64_t count)
{
    GByteArray *key = g_byte_array_set_size(counts->key, 0);

    append_text(key, event->name, strlen(event->name));
    for (unsigned i = 0; i < counts->key_count; i++) {
        struct datum datum = as_key(keys[i]);
        append_datum(key, &datum);
    }
    for (unsigned i = 0; event->stack && i < event->stack->len; i++)
        append_word(key, (uintptr_t)g_array_index(event->stack, struct frame, i).code);

    struct count_row *row = table_row(counts->rows, bytes_at(key->data, key->len));
    if (!row->row.count && counts->row_count == MOST_COUNTED_KEYS) {
        table_remove(counts->rows, &row->row);
        counts->uncounted += count;
        return NULL;
    }
    if (!row->row.count) {
        fill_new_row(counts, row, event, keys);
        counts->row_count++;
    }
    row->row.count += count;
    return row;
}

void counts_add_event(struct counts *counts, const struct event *event)
{
    const struct datum *keys =
        event->fields + event->field_count - counts->key_count - counts->has_amount;
    const struct datum *value = counts->has_amount ? keys + counts->key_count : NULL;
    struct count_row *row = count_in_row(counts, event, keys, 1);

    if (row && value && datum_is_integer(value))
        distribution_add_one(&row->amounts, value->kind == DATUM_SIGNED
                                                ? (amount)(int64_t)value->number
                                                : (amount)value->number);
}

static amount amount_of(const struct tally *tally, uint64_t bits)
{
    return tally->is_signed ? (amount)(int64_t)bits : (amount)bits;
}

void counts_add_tally(struct counts *counts, const struct event *keys, const struct tally *tally)
{
    struct count_row *row = count_in_row(counts, keys, keys->fields, tally->count);
    if (row && tally->has_amount)
        distribution_add(&row->amounts, (struct amounts){.count = tally->count,
                                                         .sum = tally->sum,
                                                         .least = amount_of(tally, tally->least),
                                                         .most = amount_of(tally, tally->most)});
}

/* Equal counts go by their keys, so that the order does not depend on the engine. */
static int compare_rows(const struct row *a, const struct row *b)
{
    return COMPARE(b->count, a->count) ?: rows_by_key(a, b);
}

GPtrArray *counts_rows(const struct counts *counts)
{
    return table_rows(counts->rows, compare_rows);
}
