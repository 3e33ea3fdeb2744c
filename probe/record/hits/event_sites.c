#include "event_sites.h"

/* The site of hits that never leave probe/record. */
struct tagged_site {
    struct event_site site;
    const void *tag;
};

/* Returns NULL unless the field holds the value of an expression in the spec, unconverted. */
static const struct syntax *source_of(const struct spec *spec, const struct capture *capture)
{
    if (capture->argument < 0 || (unsigned)capture->argument >= spec->arguments->len)
        return NULL;
    const struct argument *argument = spec->arguments->pdata[capture->argument];
    bool keeps_value = argument->cast.kind == FORM_NONE || form_is_string(argument->cast);
    return keeps_value ? argument->syntax : NULL;
}

struct event_site describe_fields(const struct plan *plan, const struct probe_event *event,
                                  struct arena *arena)
{
    const GArray *captures = event_captures(event);
    struct field_source *sources = arena_allocate(arena, captures->len * sizeof(*sources));
    struct event_site site = {.function = event->function,
                              .sources = sources,
                              .labelled_field = plan->labelled_name,
                              .label = plan->label};

    FOR_EACH (struct capture, capture, captures) {
        const struct syntax *syntax = source_of(plan->spec, capture);
        if (syntax)
            sources[site.source_count++] = (struct field_source){
                .field = capture->name,
                .expression = arena_adopt(arena, syntax_print(syntax), g_free)};
    }
    return site;
}

const struct event_site *event_site_of_binding(const struct recorder *recorder,
                                               const struct binding *binding)
{
    const struct event_site *model = binding->subscription.site;
    struct tagged_site own = {.site = binding->place, .tag = binding->subscription.tag};

    own.site.name = binding->name;
    if (!model)
        return arena_copy(recorder->arena, &own, sizeof(own));
    own.site.role = model->role;
    /* A table has one row for the spans with the same keys, whichever ends they had. */
    if (model->role == SITE_SPAN) {
        own.site.name = SPAN_EVENT_NAME;
        own.site.opened_by = own.site.closed_by = binding->name;
    }
    own.site.key_field = model->key_field;
    own.site.size_field = model->size_field;
    own.site.extra_count = recorder->extras ? recorder->extras->len : 0;
    return event_stream_add_site(recorder->recording->stream, own.site);
}

const void *tag_of_hit(const struct event *hit)
{
    return ((const struct tagged_site *)hit->site)->tag;
}
