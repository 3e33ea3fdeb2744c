#include "object_text.h"

/* As in "write conn.limit at 0x4060: 10 -> 20". An access has changed nothing, so it has one value.
 */
static void append_access(GString *line, const struct event *hit)
{
    append_coloured(line, COLOUR_NAME, hit->site->name);
    append_safe(g_string_append_c(line, ' '), hit->site->text);
    append_datum(g_string_append(line, " at "), &hit->fields[WATCH_HIT_ADDRESS]);
    append_datum(g_string_append(line, ": "), &hit->fields[WATCH_HIT_OLD]);
    if (strcmp(hit->site->name, "write") == 0)
        append_datum(g_string_append(line, " -> "), &hit->fields[WATCH_HIT_NEW]);
}

/* As in "object 2: skb_clone, a copy of object 1". */
static void append_passage(GString *line, const struct event *hit)
{
    g_string_append_printf(line, "object %" PRIu64 ": ", hit->fields[FOLLOW_HIT_OBJECT].number);
    append_coloured(line, COLOUR_NAME, hit->site->function);
    if (hit->fields[FOLLOW_HIT_ORIGINAL].number)
        g_string_append_printf(line, " (a copy of object %" PRIu64 ")",
                               hit->fields[FOLLOW_HIT_ORIGINAL].number);
    if (hit->fields[FOLLOW_HIT_ENDED].number)
        g_string_append(line, " (the end)");
}

void append_object(GString *line, const struct event *hit, const struct event *rest)
{
    bool is_watched = hit->site->role == SITE_WATCH;

    (is_watched ? append_access : append_passage)(line, hit);
    if (rest->field_count)
        append_fields(g_string_append(line, is_watched ? " " : ": "), rest->fields,
                      rest->field_count, " ");
}

/* The old and the new value have keys of their own, and share the fields' `labels` and `cut`. */
static void json_put_access(json_object *object, const struct event *hit)
{
    json_put(object, "expression", json_text(hit->site->text));
    json_put(object, "address", json_datum(&hit->fields[WATCH_HIT_ADDRESS]));
    json_put(object, "old", json_datum(&hit->fields[WATCH_HIT_OLD]));
    json_put(object, "new", json_datum(&hit->fields[WATCH_HIT_NEW]));
    json_put_fields(object, "fields", hit->fields, hit->field_count);
    for (unsigned i = 0; i < WATCH_HIT_FIELDS; i++)
        json_object_object_del(json_object_object_get(object, "fields"), hit->fields[i].name);
}

void json_put_object(json_object *object, const struct event *hit, const struct event *rest)
{
    if (hit->site->role == SITE_WATCH)
        return json_put_access(object, hit);
    json_put(object, "function", json_text(hit->site->function));
    json_put(object, "object", json_datum(&hit->fields[FOLLOW_HIT_OBJECT]));
    json_put(object, "address", json_datum(&hit->fields[FOLLOW_HIT_ADDRESS]));
    if (hit->fields[FOLLOW_HIT_ORIGINAL].number)
        json_put(object, "copy_of", json_datum(&hit->fields[FOLLOW_HIT_ORIGINAL]));
    if (hit->fields[FOLLOW_HIT_ENDED].number)
        json_put(object, "ended", json_object_new_boolean(true));
    json_put_fields(object, "fields", rest->fields, rest->field_count);
}
