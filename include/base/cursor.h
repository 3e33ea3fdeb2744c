/*
 * A bounds-checked reader of little-endian bytes. Past the end it returns zeros and sets `failed`.
 */
#pragma once

#include "base/bytes.h"

struct cursor {
    const uint8_t *at, *end;
    bool failed;
};

static inline struct cursor cursor_at(struct bytes bytes, uint64_t offset)
{
    if (!bytes.data || offset > bytes.size)
        return (struct cursor){.failed = true};
    return (struct cursor){.at = bytes.data + offset, .end = bytes.data + bytes.size};
}

static inline size_t cursor_left(const struct cursor *cursor)
{
    return cursor->end - cursor->at;
}

static inline bool cursor_fail(struct cursor *cursor)
{
    cursor->at = cursor->end;
    cursor->failed = true;
    return false;
}

static inline bool cursor_skip(struct cursor *cursor, uint64_t size)
{
    if (G_UNLIKELY(size > cursor_left(cursor) || !cursor->at))
        return cursor_fail(cursor);
    cursor->at += size;
    return true;
}

/* `size` is at most 8. */
static inline uint64_t cursor_number(struct cursor *cursor, size_t size)
{
    uint64_t value = 0;
    if (cursor_skip(cursor, size))
        memcpy(&value, cursor->at - size, size);
    return value;
}

enum leb_sign { LEB_UNSIGNED, LEB_SIGNED };

static inline __attribute__((always_inline)) uint64_t cursor_leb(struct cursor *cursor,
                                                                 enum leb_sign sign)
{
    uint64_t value = 0;
    for (unsigned shift = 0; cursor->at < cursor->end && shift < 140;) {
        uint8_t byte = *cursor->at++;
        if (shift < 64)
            value |= (uint64_t)(byte & 0x7f) << shift;
        shift += 7;
        if (!(byte & 0x80))
            return sign == LEB_SIGNED && shift < 64 && (byte & 0x40) ? value | UINT64_MAX << shift
                                                                     : value;
    }
    return cursor_fail(cursor);
}

static inline uint64_t cursor_uleb(struct cursor *cursor)
{
    if (G_LIKELY(cursor->at < cursor->end && *cursor->at < 0x80))
        return *cursor->at++;
    return cursor_leb(cursor, LEB_UNSIGNED);
}

static inline const char *cursor_string(struct cursor *cursor)
{
    const uint8_t *start = cursor->at;
    const uint8_t *terminator = start ? memchr(start, 0, cursor_left(cursor)) : NULL;
    if (!terminator) {
        cursor_fail(cursor);
        return "";
    }
    cursor->at = terminator + 1;
    return (const char *)start;
}

/* Reads a DWARF unit's length, and limits the cursor to that unit. Returns its offset size. */
static inline unsigned cursor_enter_unit(struct cursor *cursor)
{
    uint64_t length = cursor_number(cursor, 4);
    unsigned offset_size = length == UINT32_MAX ? 8 : 4;
    if (offset_size == 8)
        length = cursor_number(cursor, 8);
    if (cursor->failed || length > cursor_left(cursor))
        cursor_fail(cursor);
    else
        cursor->end = cursor->at + length;
    return offset_size;
}

static inline const char *string_at(struct bytes table, uint64_t offset)
{
    return offset < table.size ? (const char *)table.data + offset : NULL;
}
