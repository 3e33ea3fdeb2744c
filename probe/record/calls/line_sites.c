#include "line_sites.h"

static void add_site(struct event_stream *stream, GHashTable *sites, const void *key,
                     struct event_site site)
{
    site.name = site.function;
    g_hash_table_insert(sites, (void *)key, (void *)event_stream_add_site(stream, site));
}

static void add_listing(struct event_stream *stream, GHashTable *sites, const GPtrArray *listing)
{
    const struct listed_line *last = NULL;

    FOR_EACH_POINTER (const struct listed_line, line, listing) {
        bool follows_last = last && line == last + 1 && line->number == last->number + 1;
        add_site(stream, sites, line,
                 (struct event_site){.role = SITE_LISTED_LINE,
                                     .function = line->function,
                                     .file = line->file->name,
                                     .line = line->number,
                                     .text = line->text,
                                     .begins_listing = !follows_last,
                                     .has_code = line->has_code,
                                     .is_opening = line->is_opening,
                                     .has_refusal = line->has_refusal});
        last = line;
    }
}

static void add_copy(struct event_stream *stream, GHashTable *sites,
                     const struct followed_copy *copy)
{
    add_site(stream, sites, copy,
             (struct event_site){.role = SITE_FUNCTION,
                                 .function = copy->name,
                                 .listed = g_hash_table_lookup(sites, copy->listing),
                                 .is_inlined = copy->is_inlined,
                                 .is_resumed = copy->is_resumed});
}

static void add_line(struct event_stream *stream, GHashTable *sites, const struct line_probe *probe)
{
    bool is_own = !probe->depth && probe->copy;

    add_site(stream, sites, probe,
             (struct event_site){.role = SITE_LINE,
                                 .function = is_own ? probe->copy->name : probe->site.function,
                                 .file = probe->file->name,
                                 .line = probe->site.place.line,
                                 .text = probe->text,
                                 .inline_depth = probe->depth,
                                 .listed = g_hash_table_lookup(sites, probe->listed)});
}

GHashTable *add_sites_of_line_plan(struct event_stream *stream, const struct line_plan *plan)
{
    GHashTable *sites = g_hash_table_new(NULL, NULL);

    add_listing(stream, sites, plan->listing);
    FOR_EACH (const struct line_probe, probe, plan->probes) {
        if (probe->copy && !g_hash_table_contains(sites, probe->copy))
            add_copy(stream, sites, probe->copy);
        if (probe->kind == PROBE_OF_LINE)
            add_line(stream, sites, probe);
    }
    return sites;
}
