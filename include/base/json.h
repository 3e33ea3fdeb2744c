/* JSON Lines that stay valid, and harmless on a terminal, whatever their strings hold. */
#pragma once

#include "base/base.h"

#include <json-c/json.h>

json_object *json_text(const char *text);
json_object *json_bytes(const char *text, size_t length);
json_object *json_address(uint64_t address);
/* `key` must outlive the object. */
void json_put(json_object *object, const char *key, json_object *value);
void append_json(GString *text, json_object *object);
void append_json_string(GString *text, const char *string, size_t length);
