#include "line_summary.h"

#include "durations.h"

enum { COUNT_WIDTH = 10, TIME_WIDTH = 11 };

struct line_count {
    uint64_t count;
    uint64_t ambiguous; /* the part of the count that may have been for other lines */
    uint64_t calls;     /* of the function whose listing begins at this line */
    bool has_times;
    uint64_t duration, blocked;
};

struct line_summary {
    const struct view_context *context;
    struct line_count *counts; /* by the number of a listed line's site */
    bool has_times;
};

struct line_summary *line_summary_new(const struct view_context *context)
{
    struct line_summary *summary = arena_allocate(context->arena, sizeof(*summary));

    summary->context = context;
    summary->counts = arena_allocate(context->arena,
                                     (context->stream->sites->len + 1) * sizeof(struct line_count));
    return summary;
}

void line_summary_count(struct line_summary *summary, const struct event *event)
{
    if (!event->site->listed)
        return;
    struct line_count *line = &summary->counts[event->site->listed->number];

    bool is_new_line = event->kind == EVENT_LINE && !event->is_continued;

    summary->has_times |= event->is_timed;
    if (event->is_timed) {
        line->has_times = true;
        line->duration += event->duration;
        line->blocked += event->blocked;
    }
    line->count += is_new_line;
    line->ambiguous += is_new_line && event->is_ambiguous;
    line->calls += event->kind == EVENT_CALL && !event->missed_entry && !event->site->is_resumed;
}

void print_heading_of_times(void)
{
    print_line("%*s %*s", TIME_WIDTH, "time", TIME_WIDTH, "blocked");
}

void append_line_times(GString *text, const struct event *line)
{
    if (line && !line->is_running)
        append_duration(text, line->duration);
    else
        g_string_append_printf(text, "%*s", TIME_WIDTH, line ? "..." : "");
    g_string_append_c(text, ' ');
    if (line && line->blocked)
        append_duration(text, line->blocked);
    else
        append_blanks(text, TIME_WIDTH);
    g_string_append_c(text, ' ');
}

void json_put_line_times(json_object *object, const struct event *line)
{
    bool is_known = line && !line->is_running;

    json_put(object, "duration", is_known ? json_object_new_uint64(line->duration) : NULL);
    json_put(object, "blocked", is_known ? json_object_new_uint64(line->blocked) : NULL);
}

void json_put_source_line(json_object *object, const struct event_site *site)
{
    json_put(object, "function", json_text(site->function));
    json_put(object, "file", json_text(site->file));
    json_put(object, "line", json_object_new_int64(site->line));
    json_put(object, "text", json_text(site->text));
}

static bool has_count(const struct event_site *site, struct line_count line)
{
    return site->has_code && (line.count || !site->has_refusal);
}

/* `times` has the line's totals, or is NULL if it has none. */
static void print_json_count(const struct line_summary *summary, const struct event_site *site,
                             struct line_count line, const struct event *times)
{
    json_object *object = json_object_new_object();

    json_put_source_line(object, site);
    json_put(object, "count", has_count(site, line) ? json_object_new_uint64(line.count) : NULL);
    if (summary->has_times)
        json_put_line_times(object, times);
    if (site->has_refusal)
        json_put(object, "unprobed", json_object_new_boolean(true));
    if (line.ambiguous) {
        json_put(object, "ambiguous", json_object_new_boolean(true));
        json_put(object, "certain_count", json_object_new_uint64(line.count - line.ambiguous));
    }
    json_mark_incomplete(object, summary->context, NULL);
    print_json(object);
}

static void print_text_count(const struct line_summary *summary, const struct event_site *site,
                             struct line_count line, const struct event *times)
{
    GString *text = summary->context->line;
    g_autofree char *count = has_count(site, line)
                                 ? g_strdup_printf("%s%" PRIu64 "%s", line.ambiguous ? "~" : "",
                                                   line.count, site->has_refusal ? "+" : "")
                                 : g_strdup(site->has_refusal ? "?" : "-");

    if (site->begins_listing)
        print_line("<%s@%s:%u>", site->function, site->file, site->line);
    if (site->begins_listing && summary->has_times)
        print_heading_of_times();
    if (summary->has_times)
        append_line_times(text, times);
    g_string_append_printf(text, "%*s %6u", COUNT_WIDTH, count, site->line);
    if (site->text && *site->text)
        append_safe(g_string_append(text, "  "), site->text);
    print_built(g_string_append_c(text, '\n'));
}

void line_summary_print(const struct line_summary *summary)
{
    const struct view_context *context = summary->context;
    bool is_json = context->options->format == FORMAT_JSON, has_refusals = false;
    uint64_t calls = 0;

    FOR_EACH_POINTER (const struct event_site, site, context->stream->sites) {
        if (site->role != SITE_LISTED_LINE)
            continue;
        struct line_count line = summary->counts[site->number];
        calls = site->begins_listing ? line.calls : calls;
        line.count = site->is_opening ? calls : line.count;

        struct event times = {.duration = line.duration, .blocked = line.blocked};
        (is_json ? print_json_count : print_text_count)(summary, site, line,
                                                        line.has_times ? &times : NULL);
        has_refusals |= site->has_refusal;
    }
    if (!is_json)
        print_line("\"-\" has no code%s.",
                   has_refusals ? ", \"?\" cannot be probed, and \"+\" only in part" : "");
}
