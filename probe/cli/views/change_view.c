#include "change_view.h"

#include "../output/output.h"
#include "../output/show.h"

void append_event_fields(GString *line, const struct event *event)
{
    const struct field_change *change = event->changes, *end = change + event->change_count;

    for (unsigned i = 0; i < event->field_count; i++) {
        bool has_changed = change != end && change->field == i;
        if (i)
            g_string_append_c(line, ' ');
        append_fields(line, has_changed ? change->before : &event->fields[i], 1, "");
        if (has_changed) {
            append_datum(g_string_append(line, " -> "), change->after);
            change++;
        }
    }
}

void json_put_event_fields(json_object *object, const struct event *event)
{
    json_put_fields(object, "fields", event->fields, event->field_count);
    if (!event->change_count)
        return;
    json_object *changed = json_object_new_object();
    for (unsigned i = 0; i < event->change_count; i++) {
        json_object *pair = json_object_new_array();
        json_object_array_add(pair, json_datum(event->changes[i].before));
        json_object_array_add(pair, json_datum(event->changes[i].after));
        json_object_object_add(changed, event->changes[i].before->name, pair);
    }
    json_put(object, "changed", changed);
}
