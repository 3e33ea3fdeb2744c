#include "pprof.h"

#include "../output/output.h"
#include "base/table.h"
#include "stream/stack_table.h"

#include <libdeflate.h>

/* These are the numbers of the fields in pprof's profile.proto. */
enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE,
    PROFILE_MAPPING,
    PROFILE_LOCATION,
    PROFILE_FUNCTION,
    PROFILE_STRING,
    PROFILE_COMMENT = 13
};
enum { TYPE_NAME = 1, TYPE_UNIT };
enum { SAMPLE_LOCATION = 1, SAMPLE_VALUE };
enum {
    MAPPING_ID = 1,
    MAPPING_HAS_FUNCTIONS = 7,
    MAPPING_HAS_FILES,
    MAPPING_HAS_LINES,
    MAPPING_HAS_INLINED
};
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_LINE = 4 };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_FILE = 4 };

enum { WIRE_VARINT = 0, WIRE_BYTES = 2, WIRE_TYPE_BITS = 3 };
/* One mapping says that all locations have their names, so that no tool looks for a binary. */
enum { ONLY_MAPPING = 1, COMPRESSION_LEVEL = 6 };

/* A message's fields may come in any order, so each definition is appended at its first use. */
struct pprof {
    GString *profile;
    struct table *strings, *functions, *locations; /* A row's age is its index. */
    unsigned value_count;
};

static void append_varint(GString *message, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        g_string_append_c(message, (char)(number | 0x80));
    g_string_append_c(message, (char)number);
}

static void put_number(GString *message, unsigned field, uint64_t number)
{
    append_varint(message, field << WIRE_TYPE_BITS | WIRE_VARINT);
    append_varint(message, number);
}

static void put_bytes(GString *message, unsigned field, const GString *bytes)
{
    append_varint(message, field << WIRE_TYPE_BITS | WIRE_BYTES);
    append_varint(message, bytes->len);
    g_string_append_len(message, bytes->str, (ssize_t)bytes->len);
}

static struct row *row_of(struct table *table, const GString *key)
{
    struct row *row = table_row(table, bytes_at(key->str, key->len));
    row->count++;
    return row;
}

/* pprof prints names on a terminal, so they are escaped as in text. */
static uint64_t string_index(struct pprof *pprof, const char *text)
{
    g_autoptr(GString) safe = g_string_new(NULL);

    append_safe(safe, text);
    const struct row *row = row_of(pprof->strings, safe);
    if (row->count == 1)
        put_bytes(pprof->profile, PROFILE_STRING, safe);
    return row->age;
}

/* Returns the id of the function or location with this content, which lacks only the id. */
static uint64_t define(struct pprof *pprof, unsigned field, GString *content)
{
    bool is_function = field == PROFILE_FUNCTION;
    const struct row *row = row_of(is_function ? pprof->functions : pprof->locations, content);

    if (row->count == 1) {
        put_number(content, is_function ? FUNCTION_ID : LOCATION_ID, row->age + 1);
        put_bytes(pprof->profile, field, content);
    }
    g_string_truncate(content, 0);
    return row->age + 1;
}

struct pprof *pprof_new(struct arena *arena)
{
    struct pprof *pprof = arena_allocate(arena, sizeof(*pprof));
    g_autoptr(GString) mapping = g_string_new(NULL);

    pprof->profile = arena_text(arena);
    pprof->strings = ADOPT(arena, table_new(sizeof(struct row), NULL), table_free);
    pprof->functions = ADOPT(arena, table_new(sizeof(struct row), NULL), table_free);
    pprof->locations = ADOPT(arena, table_new(sizeof(struct row), NULL), table_free);
    string_index(pprof, "");
    put_number(mapping, MAPPING_ID, ONLY_MAPPING);
    put_number(mapping, MAPPING_HAS_FUNCTIONS, true);
    put_number(mapping, MAPPING_HAS_FILES, true);
    put_number(mapping, MAPPING_HAS_LINES, true);
    put_number(mapping, MAPPING_HAS_INLINED, true);
    put_bytes(pprof->profile, PROFILE_MAPPING, mapping);
    return pprof;
}

void pprof_add_sample_type(struct pprof *pprof, const char *type, const char *unit)
{
    g_autoptr(GString) message = g_string_new(NULL);

    put_number(message, TYPE_NAME, string_index(pprof, type));
    put_number(message, TYPE_UNIT, string_index(pprof, unit));
    put_bytes(pprof->profile, PROFILE_SAMPLE_TYPE, message);
    pprof->value_count++;
}

void pprof_add_comment(struct pprof *pprof, const char *text)
{
    uint64_t index = string_index(pprof, text);
    put_number(pprof->profile, PROFILE_COMMENT, index);
}

static void put_line(struct pprof *pprof, GString *location, const struct code_frame *code)
{
    g_autoptr(GString) function = g_string_new(NULL);
    g_autoptr(GString) line = g_string_new(NULL);

    put_number(function, FUNCTION_NAME, string_index(pprof, code->function ?: "[unknown]"));
    put_number(function, FUNCTION_FILE, string_index(pprof, code->file ?: ""));
    put_number(line, LINE_FUNCTION, define(pprof, PROFILE_FUNCTION, function));
    put_number(line, LINE_NUMBER, code->line);
    put_bytes(location, LOCATION_LINE, line);
}

static void put_location(struct pprof *pprof, GString *sample, GString *location)
{
    put_number(location, LOCATION_MAPPING, ONLY_MAPPING);
    put_number(sample, SAMPLE_LOCATION, define(pprof, PROFILE_LOCATION, location));
}

void pprof_add_sample(struct pprof *pprof, const char *root, const GArray *frames,
                      const int64_t *values)
{
    g_autoptr(GString) sample = g_string_new(NULL);
    g_autoptr(GString) location = g_string_new(NULL);

    /* One location has a function's line together with the lines that are inlined there. */
    for (unsigned i = 0; frames && i < frames->len; i++) {
        const struct code_frame *code = g_array_index(frames, struct frame, i).code;
        put_line(pprof, location, code);
        if (!code->is_inlined || i + 1 == frames->len)
            put_location(pprof, sample, location);
    }
    if (root || !sample->len) {
        put_line(pprof, location, &(struct code_frame){.function = root});
        put_location(pprof, sample, location);
    }
    for (unsigned i = 0; i < pprof->value_count; i++)
        put_number(sample, SAMPLE_VALUE, values[i]);
    put_bytes(pprof->profile, PROFILE_SAMPLE, sample);
}

void pprof_append_file(const struct pprof *pprof, GString *file)
{
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(COMPRESSION_LEVEL);
    size_t start = file->len,
           room = libdeflate_gzip_compress_bound(compressor, pprof->profile->len);

    g_string_set_size(file, start + room);
    g_string_truncate(file, start + libdeflate_gzip_compress(compressor, pprof->profile->str,
                                                             pprof->profile->len, file->str + start,
                                                             room));
    libdeflate_free_compressor(compressor);
}
