/* What every layer shares: errors as values, and loops over GLib's arrays. */
#pragma once

#include "base/error.h"

#include <glib.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

/* Points `item` at each element of a GArray. The array must not grow during the loop. */
#define FOR_EACH(type, item, array)                                                                \
    for (typeof(type) *item = (void *)(array)->data;                                               \
         (array)->len && item < (typeof(type) *)(void *)(array)->data + (array)->len; item++)

/* Sets `item` to each element of a GPtrArray. */
#define FOR_EACH_POINTER(type, item, array)                                                        \
    for (typeof(type) *item, **item##_slot = (void *)(array)->pdata;                               \
         (array)->len && item##_slot < (typeof(type) **)(array)->pdata + (array)->len &&           \
         (item = *item##_slot, true);                                                              \
         item##_slot++)

#define ARRAY_OF(type) g_array_new(false, true, sizeof(type))
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
/* Hash tables hold addresses and other numbers directly, as every supported host is 64-bit. */
#define KEY(number) GSIZE_TO_POINTER(number)

static inline void close_descriptor(const int *fd)
{
    if (*fd >= 0)
        close(*fd);
}
#define AUTO_CLOSE __attribute__((cleanup(close_descriptor), unused))

/* This is the comparison function for sorting an array of strings. */
static inline int compare_strings(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static inline bool has_string(const GPtrArray *strings, const char *wanted)
{
    return g_ptr_array_find_with_equal_func((GPtrArray *)strings, wanted, g_str_equal, NULL);
}

static inline char *bytes_to_hex(const uint8_t *bytes, size_t length)
{
    GString *hex = g_string_new(NULL);
    for (size_t i = 0; i < length; i++)
        g_string_append_printf(hex, "%02x", bytes[i]);
    return g_string_free(hex, false);
}
