#include "base/json.h"

json_object *json_text(const char *text)
{
    g_autofree char *valid = text ? g_utf8_make_valid(text, -1) : NULL;
    return valid ? json_object_new_string(valid) : NULL;
}

json_object *json_bytes(const char *text, size_t length)
{
    g_autoptr(GString) valid = g_string_sized_new(length);
    /* A zero byte is as good as any other here, and GLib would replace it. */
    for (size_t at = 0, part; at <= length; at += part + 1) {
        part = strnlen(text + at, length - at);
        g_autofree char *part_text = g_utf8_make_valid(text + at, (ssize_t)part);
        g_string_append_len(valid, part_text, (ssize_t)strlen(part_text) + 1);
    }
    return json_object_new_string_len(valid->str, (int)valid->len - 1);
}

json_object *json_address(uint64_t address)
{
    char text[24];
    g_snprintf(text, sizeof(text), "0x%" PRIx64, address);
    return json_object_new_string(text);
}

void json_put(json_object *object, const char *key, json_object *value)
{
    json_object_object_add_ex(object, key, value, JSON_C_OBJECT_ADD_CONSTANT_KEY);
}

void append_json(GString *text, json_object *object)
{
    const char *json = json_object_to_json_string_ext(object, JSON_C_TO_STRING_PLAIN |
                                                                  JSON_C_TO_STRING_NOSLASHESCAPE);
    /* JSON allows DEL and the C1 controls unescaped, and terminals act on them. */
    for (const char *at = json; *at; at++) {
        size_t plain = strcspn(at, "\x7f\xc2");
        g_string_append_len(text, at, (ssize_t)plain);
        at += plain;
        if (!*at)
            break;
        if (*at == '\xc2' && (uint8_t)at[1] >= 0xa0)
            g_string_append_c(text, *at);
        else
            g_string_append_printf(text, "\\u%04x", (uint8_t)(*at == '\xc2' ? *++at : *at));
    }
}

void append_json_string(GString *text, const char *string, size_t length)
{
    size_t plain = 0;

    while (plain < length && g_ascii_isprint(string[plain]) && !strchr("\"\\", string[plain]))
        plain++;
    if (plain == length) {
        g_string_append_len(g_string_append_c(text, '"'), string, (ssize_t)length);
        g_string_append_c(text, '"');
        return;
    }
    json_object *object = json_bytes(string, length);
    append_json(text, object);
    json_object_put(object);
}
