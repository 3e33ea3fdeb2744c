#include "table_view.h"

#include "../output/durations.h"
#include "../output/show.h"
#include "overhead_view.h"
#include "spec/literal.h"

enum { BY = FIRST_OWN_OPTION + 20, HIST, TOP, INTERVAL };
enum { MOST_KEYS = 8, BAR_WIDTH = 40, COLUMN_WIDTH = 11 };

const struct option_entry table_options[] = {
    {.name = "by",
     .id = BY,
     .value = "EXPR[,EXPR]",
     .help = "count events by these, and by stack with -g"},
    {.name = "hist",
     .id = HIST,
     .value = "EXPR",
     .help = "sum this number, and draw how it is spread"},
    {.name = "top", .id = TOP, .value = "N", .help = "show only the N most frequent rows"},
    {.name = "interval",
     .id = INTERVAL,
     .value = "SECONDS",
     .help = "print a table for each such period"},
    {0},
};

static const unsigned percents[] = {50, 90, 99};

struct table_view *table_view_new(void)
{
    struct table_view *view = g_new(struct table_view, 1);
    *view = (struct table_view){.arguments = g_ptr_array_new_with_free_func(argument_free),
                                .counts = counts_new()};
    return view;
}

void table_view_free(struct table_view *view)
{
    g_clear_pointer(&view->amount, argument_free);
    g_ptr_array_unref(view->arguments);
    counts_free(view->counts);
    g_free(view);
}

static struct argument *parse_argument(const char *text, size_t length, GError **error)
{
    g_autofree char *own = g_strstrip(g_strndup(text, length));
    struct argument *argument = argument_of_text(own, error);

    if (!argument || (argument->kind != ARGUMENT_VARS && argument->kind != ARGUMENT_PARAMS))
        return argument;
    argument_free(argument);
    return FAIL_NULL(error, ERROR_USAGE, "Error: a table takes single values, not %s.", own);
}

/* Commas part the keys, except inside brackets or quotes. */
static bool add_keys(struct table_view *view, const char *list, GError **error)
{
    int depth = 0;

    for (const char *start = list, *at = list;; at++) {
        if (literal_length(at)) {
            at += literal_length(at) - 1;
            continue;
        }
        depth += (*at == '(' || *at == '[') - (*at == ')' || *at == ']');
        if (*at && (*at != ',' || depth))
            continue;
        if (view->arguments->len == MOST_KEYS)
            return FAIL(error, ERROR_USAGE, "Error: --by takes at most %d keys.", MOST_KEYS);
        struct argument *key = parse_argument(start, at - start, error);
        if (key)
            g_ptr_array_add(view->arguments, key);
        if (!key || !*at)
            return key;
        start = at + 1;
    }
}

static bool take_interval(struct table_view *view, const char *value, GError **error)
{
    char *end;
    double seconds = g_ascii_strtod(value, &end);

    if (*end || !(seconds >= 0.1 && seconds <= INT_MAX))
        return FAIL(error, ERROR_USAGE,
                    "Error: --interval takes a number of seconds, 0.1 or more, not '%s'.", value);
    view->period = (int64_t)(seconds * G_USEC_PER_SEC);
    return true;
}

static bool take_amount(struct table_view *view, const char *value, GError **error)
{
    if (view->amount)
        return FAIL(error, ERROR_USAGE, "Error: --hist can be given only once.");
    view->amount = parse_argument(value, strlen(value), error);
    if (view->amount)
        view->amount->is_summed = true;
    return view->amount;
}

bool table_view_take_option(struct table_view *view, int id, const char *value, GError **error)
{
    view->is_wanted |= id == BY || id == HIST || id == TOP || id == INTERVAL;
    if (id == HIST)
        return take_amount(view, value, error);
    if (id == TOP)
        return option_number("--top", value, 1, INT_MAX, &view->top, error);
    return (id != BY || add_keys(view, value, error)) &&
           (id != INTERVAL || take_interval(view, value, error));
}

const GPtrArray *table_view_extras(struct table_view *view)
{
    if (view->amount) {
        g_ptr_array_add(view->arguments, g_steal_pointer(&view->amount));
        view->counts->has_amount = true;
    }
    view->counts->key_count = view->arguments->len - view->counts->has_amount;
    return view->arguments;
}

static const char *name_of_argument(const struct table_view *view, unsigned index)
{
    return ((const struct argument *)view->arguments->pdata[index])->text;
}

static bool exceeds_64_bits(amount value)
{
    return value < INT64_MIN || value > UINT64_MAX;
}

/* For the caller to free. */
static char *digits_of(amount value)
{
    GString *digits = g_string_new(NULL);
    for (amount rest = ABS(value); rest || !digits->len; rest /= 10)
        g_string_prepend_c(digits, (char)('0' + rest % 10));
    return g_string_free(g_string_prepend(digits, value < 0 ? "-" : ""), false);
}

static json_object *json_amount(amount value)
{
    g_autofree char *digits = exceeds_64_bits(value) ? digits_of(value) : NULL;
    if (digits)
        return json_object_new_double_s((double)value, digits);
    return value < 0 ? json_object_new_int64((int64_t)value)
                     : json_object_new_uint64((uint64_t)value);
}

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

static void print_json_row(const struct table_view *view, const struct count_row *row, int64_t now)
{
    json_object *object = json_object_new_object();

    if (view->period)
        json_put(object, "time", json_object_new_int64(now));
    json_put(object, "event", json_text(row->event));
    json_put_fields(object, "key", row->keys, view->counts->key_count);
    json_put(object, "count", json_object_new_uint64(row->row.count));
    if (row->stack)
        json_put(object, "stack", json_stack(row->stack));
    if (view->counts->has_amount)
        put_amounts(object, &row->amounts);
    json_mark_incomplete(object, view->result, row->event);
    print_json(object);
}

/* In COLUMN_WIDTH or more. */
static char *spell_amount(const struct table_view *view, amount value)
{
    const struct argument *argument = view->arguments->pdata[view->counts->key_count];
    g_autofree char *digits = digits_of(value);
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
    g_autofree char *spelt = spell_amount(view, value);
    g_string_append_printf(text, "  %s %s", name, g_strchug(spelt));
}

static void append_amounts(GString *text, const struct table_view *view,
                           const struct distribution *amounts)
{
    g_autoptr(GArray) bars = distribution_histogram(amounts);
    uint64_t most = 1;

    append_safe(g_string_append(text, "  "), name_of_argument(view, view->counts->key_count));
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
        g_autofree char *from = spell_amount(view, bar->from), *to = spell_amount(view, bar->to);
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
    g_string_append(text,
                    recording_is_incomplete(view->result, row->event) ? "  (incomplete)\n" : "\n");
    if (row->stack)
        append_stack(text, row->stack);
    if (row->amounts.all.count)
        append_amounts(text, view, &row->amounts);
    if (unread)
        g_string_append_printf(text, "  %" PRIu64 " of them had no whole number to sum.\n", unread);
    print_built(g_string_append(text, row->stack || view->counts->has_amount ? "\n" : ""));
}

void table_view_print(struct table_view *view)
{
    g_autoptr(GPtrArray) rows = counts_rows(view->counts);
    g_autoptr(GDateTime) date = g_date_time_new_now_local();
    g_autofree char *clock = g_date_time_format(date, "%T");
    unsigned shown = view->top ? MIN(view->top, rows->len) : rows->len;
    int64_t now = g_get_monotonic_time() * 1000;

    if (view->period && !view->is_json)
        print_line("--- %s ---", clock);
    for (unsigned i = 0; i < shown; i++) {
        struct count_row *row = rows->pdata[i];
        for (unsigned key = 0; key < view->counts->key_count; key++)
            row->keys[key].name = name_of_argument(view, key);
        if (view->is_json)
            print_json_row(view, row, now);
        else
            print_text_row(view, row);
    }
    if (view->is_json)
        print_json_loss("full", view->counts->uncounted);
    else if (shown < rows->len)
        print_line("... and %u more row%s", rows->len - shown, rows->len - shown == 1 ? "" : "s");
    if (view->counts->uncounted)
        say("The table was full, so %" PRIu64
            " events are not counted. Use fewer keys, --where or --interval.",
            view->counts->uncounted);
    counts_empty(view->counts);
}
