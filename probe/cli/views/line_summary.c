#include "line_summary.h"

enum { COUNT_WIDTH = 10 };

struct line_count {
    uint64_t count;
    uint64_t ambiguous; /* the part of the count that may have been for other lines */
    uint64_t calls;     /* of the function whose listing begins at this line */
};

struct line_summary {
    const struct view_context *context;
    struct line_count *counts; /* by the number of a listed line's site */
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

    line->count += event->kind == EVENT_LINE;
    line->ambiguous += event->kind == EVENT_LINE && event->is_ambiguous;
    line->calls += event->kind == EVENT_CALL && !event->missed_entry && !event->site->is_resumed;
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

static void print_json_count(const struct view_context *context, const struct event_site *site,
                             struct line_count line)
{
    json_object *object = json_object_new_object();

    json_put_source_line(object, site);
    json_put(object, "count", has_count(site, line) ? json_object_new_uint64(line.count) : NULL);
    if (site->has_refusal)
        json_put(object, "unprobed", json_object_new_boolean(true));
    if (line.ambiguous) {
        json_put(object, "ambiguous", json_object_new_boolean(true));
        json_put(object, "certain_count", json_object_new_uint64(line.count - line.ambiguous));
    }
    json_mark_incomplete(object, context, NULL);
    print_json(object);
}

static void print_text_count(GString *text, const struct event_site *site, struct line_count line)
{
    g_autofree char *count = has_count(site, line)
                                 ? g_strdup_printf("%s%" PRIu64 "%s", line.ambiguous ? "~" : "",
                                                   line.count, site->has_refusal ? "+" : "")
                                 : g_strdup(site->has_refusal ? "?" : "-");

    if (site->begins_listing)
        print_line("<%s@%s:%u>", site->function, site->file, site->line);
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
        if (is_json)
            print_json_count(context, site, line);
        else
            print_text_count(context->line, site, line);
        has_refusals |= site->has_refusal;
    }
    if (!is_json)
        print_line("\"-\" has no code%s.",
                   has_refusals ? ", \"?\" cannot be probed, and \"+\" only in part" : "");
}
