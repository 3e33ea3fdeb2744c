/* Prints the tables of --by, --hist, --top and --interval. */
#include "view_context.h"

#include "analyze/counts.h"
#include "durations.h"

enum { BAR_WIDTH = 40, COLUMN_WIDTH = 11 };

static const unsigned percents[] = {50, 90, 99};

struct table_view {
    const struct view_context *context;
    struct counts *counts;
};

static void put_amounts(json_object *object, const struct distribution *amounts)
{
    bool has_any = amounts->all.count;
    g_autoptr(GArray) bars =
        has_any ? distribution_histogram(amounts) : ARRAY_OF(struct histogram_bar);
    json_object *buckets = json_object_new_array();

    json_put(object, "sum", json_amount(amounts->all.sum));
    if (exceeds_64_bits(amounts->all.sum))
        json_put(object, "sum_exceeds_64_bits", json_object_new_boolean(true));
    json_put(object, "min", has_any ? json_amount(amounts->all.least) : NULL);
    json_put(object, "max", has_any ? json_amount(amounts->all.most) : NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(percents); i++) {
        g_autofree char *name = g_strdup_printf("p%u", percents[i]);
        json_put(object, g_intern_string(name),
                 has_any ? json_amount(distribution_percentile(amounts, percents[i])) : NULL);
    }
    FOR_EACH (struct histogram_bar, bar, bars) {
        json_object *bucket = json_object_new_object();
        json_put(bucket, "from", json_amount(bar->from));
        json_put(bucket, "to", json_amount(bar->to));
        json_put(bucket, "count", json_object_new_uint64(bar->count));
        json_object_array_add(buckets, bucket);
    }
    json_put(object, "buckets", buckets);
}

static void print_json_row(const struct table_view *view, const struct count_row *row, uint64_t now)
{
    json_object *object = json_object_new_object();

    if (view->context->options->period)
        json_put(object, "time", json_object_new_uint64(now));
    json_put(object, "event", json_text(row->event));
    json_put_fields(object, "key", row->keys, view->counts->key_count);
    json_put(object, "count", json_object_new_uint64(row->row.count));
    if (row->stack)
        json_put(object, "stack", json_stack(row->stack));
    if (view->counts->has_amount)
        put_amounts(object, &row->amounts);
    json_mark_incomplete(object, view->context, row->event);
    print_json(object);
}

/* The result is at least COLUMN_WIDTH wide. */
static char *spell_in_column(const struct table_view *view, amount value)
{
    const struct argument *argument = view->context->options->amount;
    g_autofree char *digits = spell_amount(value);
    GString *text = g_string_new(NULL);

    if (!exceeds_64_bits(value) && argument->syntax &&
        syntax_is(argument->syntax, SYNTAX_NAME, "$duration"))
        append_duration(text, (uint64_t)value);
    else
        g_string_printf(text, "%*s", COLUMN_WIDTH, digits);
    return g_string_free(text, false);
}

static void append_figure(GString *text, const struct table_view *view, const char *name,
                          amount value)
{
    g_autofree char *spelt = spell_in_column(view, value);
    g_string_append_printf(text, "  %s %s", name, g_strchug(spelt));
}

static void append_amounts(GString *text, const struct table_view *view,
                           const struct distribution *amounts)
{
    g_autoptr(GArray) bars = distribution_histogram(amounts);
    uint64_t most = 1;

    append_safe(g_string_append(text, "  "), view->context->options->amount->text);
    append_figure(g_string_append_c(text, ':'), view, "sum", amounts->all.sum);
    if (exceeds_64_bits(amounts->all.sum))
        g_string_append(text, " (exceeds 64 bits)");
    append_figure(text, view, "min", amounts->all.least);
    for (size_t i = 0; i < G_N_ELEMENTS(percents); i++) {
        g_autofree char *name = g_strdup_printf("p%u", percents[i]);
        append_figure(text, view, name, distribution_percentile(amounts, percents[i]));
    }
    append_figure(text, view, "max", amounts->all.most);
    g_string_append_c(text, '\n');
    FOR_EACH (struct histogram_bar, bar, bars)
        most = MAX(most, bar->count);
    FOR_EACH (struct histogram_bar, bar, bars) {
        g_autofree char *from = spell_in_column(view, bar->from),
                        *to = spell_in_column(view, bar->to);
        g_autofree char *marks = g_strnfill((bar->count * BAR_WIDTH + most - 1) / most, '#');
        g_string_append_printf(text, "  %s .. %s %10" PRIu64 " |%s\n", from, to, bar->count, marks);
    }
}

static void print_text_row(const struct table_view *view, const struct count_row *row)
{
    g_autoptr(GString) text = g_string_new(NULL);
    uint64_t unread = view->counts->has_amount ? row->row.count - row->amounts.all.count : 0;

    append_decimal(text, row->row.count, 10, ' ');
    append_coloured(g_string_append(text, "  "), COLOUR_NAME, row->event);
    for (unsigned i = 0; i < view->counts->key_count; i++) {
        append_safe(g_string_append_c(text, ' '), row->keys[i].name);
        append_datum(g_string_append_c(text, '='), &row->keys[i]);
    }
    g_string_append(text, is_incomplete(view->context, row->event) ? "  (incomplete)\n" : "\n");
    if (row->stack)
        append_stack(text, row->stack);
    if (row->amounts.all.count)
        append_amounts(text, view, &row->amounts);
    if (unread)
        g_string_append_printf(text, "  %" PRIu64 " of them had no whole number to sum.\n", unread);
    print_built(g_string_append(text, row->stack || view->counts->has_amount ? "\n" : ""));
}

/* Prints what has been counted until the end of a period or of the stream, and starts afresh. */
static void print_table(const struct table_view *view, const struct event *end)
{
    const struct view_options *options = view->context->options;
    bool is_json = options->format == FORMAT_JSON;
    g_autoptr(GPtrArray) rows = counts_rows(view->counts, options->sort);
    unsigned shown = options->top ? MIN(options->top, rows->len) : rows->len;

    if (options->period && !is_json)
        print_clock(end->local_time);
    for (unsigned i = 0; i < shown; i++) {
        struct count_row *row = rows->pdata[i];
        for (unsigned key = 0; key < view->counts->key_count; key++)
            row->keys[key].name = ((const struct argument *)options->keys->pdata[key])->text;
        if (is_json)
            print_json_row(view, row, end->origin.time);
        else
            print_text_row(view, row);
    }
    if (is_json)
        print_json_loss("full", view->counts->uncounted);
    else if (shown < rows->len)
        print_line("... and %u more row%s", rows->len - shown, plural(rows->len - shown));
    if (view->counts->uncounted)
        say("The table was full, so %" PRIu64
            " events are not counted. Use fewer keys, --where or --interval.",
            view->counts->uncounted);
    counts_empty(view->counts);
}

static bool take_event(void *state, const struct event *event)
{
    const struct table_view *view = state;
    enum format format = view->context->options->format;

    if (event->kind == EVENT_HIT || event->kind == EVENT_TALLY)
        counts_add(view->counts, event);
    else if (event->kind == EVENT_LOST)
        print_loss(format, "overflow", event->count);
    else if (event->kind == EVENT_PERIOD || event->kind == EVENT_END)
        print_table(view, event);
    if (event->kind == EVENT_END && format == FORMAT_JSON)
        print_json_loss("missed", event->outcome->missed);
    return true;
}

struct event_sink *table_view_new(const struct view_context *context)
{
    struct table_view view = {.context = context, .counts = counts_new(context->arena)};

    view.counts->key_count = context->options->keys->len;
    view.counts->has_amount = context->options->amount;
    return sink_new(context->arena, take_event, arena_copy(context->arena, &view, sizeof(view)));
}
