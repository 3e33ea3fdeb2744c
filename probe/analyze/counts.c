#include "analyze/counts.h"

#include "base/buckets.h"

static void clear_row(void *data)
{
    struct count_row *row = data;
    g_clear_pointer(&row->keys, g_rc_box_release);
    stack_unref(row->stack);
    distribution_clear(&row->amounts);
}

struct counts *counts_new(struct arena *arena)
{
    struct counts *counts = arena_allocate(arena, sizeof(*counts));

    counts->rows = ADOPT(arena, table_new(sizeof(struct count_row), clear_row), table_free);
    counts->key = ADOPT(arena, g_byte_array_new(), g_byte_array_unref);
    return counts;
}

void counts_empty(struct counts *counts)
{
    table_empty(counts->rows);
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

/* A long text is cut as in the kernel's table, so that both engines give the same rows. */
static struct datum as_key(struct datum datum)
{
    if (datum.kind == DATUM_STRING && datum.size > MOST_KEY_TEXT_BYTES) {
        datum.size = MOST_KEY_TEXT_BYTES;
        datum.is_cut = true;
    }
    return datum;
}

void counts_append_keys(GByteArray *key, const struct datum *keys, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        struct datum datum = as_key(keys[i]);
        append_datum(key, &datum);
    }
}

struct datum *counts_copy_keys(const struct datum *keys, unsigned count)
{
    struct datum *copy = count ? data_copy(keys, count) : NULL;

    for (unsigned i = 0; i < count; i++)
        copy[i] = as_key(copy[i]);
    return copy;
}

static void fill_new_row(const struct counts *counts, struct count_row *row,
                         const struct event *event, const struct datum *keys)
{
    row->event = event->site->name;
    row->stack = stack_ref(event->stack);
    row->keys = counts_copy_keys(keys, counts->key_count);
}

/* Returns NULL if the table is full. */
static struct count_row *count_in_row(struct counts *counts, const struct event *event,
                                      const struct datum *keys, uint64_t count)
{
    GByteArray *key = g_byte_array_set_size(counts->key, 0);

    append_text(key, event->site->name, strlen(event->site->name));
    counts_append_keys(key, keys, counts->key_count);
    for (unsigned i = 0; event->stack && i < event->stack->frames->len; i++)
        append_word(key, (uintptr_t)g_array_index(event->stack->frames, struct frame, i).code);

    struct count_row *row = table_row(counts->rows, bytes_at(key->data, key->len));
    if (!row->row.count && table_size(counts->rows) > MOST_COUNTED_KEYS) {
        table_remove(counts->rows, &row->row);
        counts->uncounted += count;
        return NULL;
    }
    if (!row->row.count)
        fill_new_row(counts, row, event, keys);
    row->row.count += count;
    return row;
}

bool amount_of_datum(const struct datum *datum, amount *value)
{
    *value = datum->kind == DATUM_SIGNED ? (amount)(int64_t)datum->number : (amount)datum->number;
    return datum_is_integer(datum);
}

static void add_hit(struct counts *counts, const struct event *hit)
{
    unsigned extra_count = counts->key_count + counts->has_amount;
    const struct datum *keys =
        extra_count ? &hit->fields[hit->field_count - extra_count] : hit->fields;
    struct count_row *row = count_in_row(counts, hit, keys, 1);
    amount value;

    if (row && counts->has_amount && amount_of_datum(&keys[counts->key_count], &value))
        distribution_add_one(&row->amounts, value);
}

void counts_add(struct counts *counts, const struct event *event)
{
    if (event->kind == EVENT_HIT)
        return add_hit(counts, event);
    if (!event->site) {
        counts->uncounted += event->count;
        return;
    }
    struct count_row *row = count_in_row(counts, event, event->fields, event->count);
    if (row && event->amounts)
        distribution_add(&row->amounts, *event->amounts);
}

static int compare_frames(const struct frame *a, const struct frame *b)
{
    return g_strcmp0(a->code->function, b->code->function)
               ?: g_strcmp0(a->code->file, b->code->file) ?: COMPARE(a->code->line, b->code->line);
}

static size_t stack_bytes_in_key(const struct count_row *row)
{
    return row->stack ? row->stack->frames->len * sizeof(uint64_t) : 0;
}

/* Ties go by the keys and the source, so the order depends on neither the engine nor an address. */
static int compare_rows(const struct row *a, const struct row *b)
{
    const struct count_row *first = (const void *)a, *second = (const void *)b;
    int order = COMPARE(b->count, a->count)
                    ?: bytes_compare(bytes_at(a->key.data, a->key.size - stack_bytes_in_key(first)),
                                     bytes_at(b->key.data, b->key.size - stack_bytes_in_key(second)))
                    ?: COMPARE(stack_bytes_in_key(first), stack_bytes_in_key(second));

    for (unsigned i = 0; !order && i < stack_bytes_in_key(first) / sizeof(uint64_t); i++)
        order = compare_frames(&g_array_index(first->stack->frames, struct frame, i),
                               &g_array_index(second->stack->frames, struct frame, i));
    return order;
}

static struct row_figures figures_of(const void *data)
{
    const struct count_row *row = data;
    return (struct row_figures){
        .count = row->row.count, .sum = row->amounts.all.sum, .amounts = &row->amounts};
}

GPtrArray *counts_rows(const struct counts *counts, enum row_sort sort)
{
    GPtrArray *rows = table_rows(counts->rows, compare_rows);
    rows_sort(rows, sort, figures_of);
    return rows;
}
