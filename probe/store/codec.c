#include "codec.h"

/* Both bound what a damaged row can make the reader allocate. No value of a run comes near them. */
enum { MOST_DEPTH = 256, MOST_ITEMS_IN_ROW = 1 << 20 };

uint64_t codec_number(struct codec *codec, uint64_t number, uint64_t most)
{
    if (codec_is_reading(codec)) {
        number = cursor_uleb(&codec->input);
        return number <= most ? number : cursor_fail(&codec->input);
    }
    uint64_t rest = number;
    for (; rest >= 0x80; rest >>= 7)
        g_string_append_c(codec->output, (char)(rest | 0x80));
    g_string_append_c(codec->output, (char)rest);
    return number;
}

int codec_int(struct codec *codec, int number)
{
    return (int)codec_number(codec, (unsigned)number, UINT_MAX);
}

double codec_real(struct codec *codec, double number)
{
    uint64_t bits;

    memcpy(&bits, &number, sizeof(bits));
    bits = codec_number(codec, bits, UINT64_MAX);
    memcpy(&number, &bits, sizeof(bits));
    return number;
}

int codec_choice(struct codec *codec, int value, const int *choices, size_t count)
{
    size_t index = 0;

    while (!codec_is_reading(codec) && choices[index] != value) {
        index++;
        g_assert(index < count);
    }
    return choices[codec_number(codec, index, count - 1)];
}

void codec_flags(struct codec *codec, bool *const *flags, size_t count)
{
    uint64_t bits = 0;

    for (size_t i = 0; i < count; i++)
        bits |= (uint64_t)*flags[i] << i;
    bits = codec_number(codec, bits, (UINT64_C(1) << count) - 1);
    for (size_t i = 0; i < count; i++)
        *flags[i] = bits >> i & 1;
}

struct bytes codec_bytes(struct codec *codec, struct bytes bytes)
{
    size_t size = codec_number(codec, bytes.size, INT_MAX);

    if (!codec_is_reading(codec)) {
        g_string_append_len(codec->output, (const char *)bytes.data, (ssize_t)size);
        return bytes;
    }
    const uint8_t *start = codec->input.at;
    return cursor_skip(&codec->input, size) ? bytes_at(start, size) : bytes_at("", 0);
}

const void *codec_reference(struct codec *codec, enum store_table table, const void *object)
{
    if (!codec_is_reading(codec)) {
        codec_number(codec, object ? codec->number_of(codec->state, table, object) : 0, INT64_MAX);
        return object;
    }
    uint64_t number = codec_number(codec, 0, INT64_MAX);

    object = number ? codec->object_at(codec->state, table, number) : NULL;
    CODEC_REQUIRE(codec, object || !number);
    return object;
}

static void write_items(struct codec *codec, const char *items, unsigned count, size_t item_size,
                        item_codec *transfer)
{
    void *copy = g_alloca(item_size);

    g_assert(items || !count);
    for (unsigned i = 0; i < count; i++)
        transfer(codec, memcpy(copy, items + i * item_size, item_size));
}

const void *codec_list(struct codec *codec, const void *items, unsigned *count, size_t item_size,
                       item_codec *transfer)
{
    *count = codec_number(codec, *count, MOST_ITEMS_IN_ROW);
    if (!codec_is_reading(codec)) {
        write_items(codec, items, *count, item_size, transfer);
        return items;
    }
    codec->items_read += *count;
    CODEC_REQUIRE(codec, *count <= cursor_left(&codec->input) && codec->depth < MOST_DEPTH &&
                             codec->items_read <= MOST_ITEMS_IN_ROW);
    if (codec->input.failed)
        *count = 0;
    if (!*count)
        return NULL;

    char *read = g_malloc0_n(*count, item_size);
    g_ptr_array_add(codec->scratch, read);
    codec->depth++;
    for (unsigned i = 0; i < *count; i++)
        transfer(codec, read + i * item_size);
    codec->depth--;
    return read;
}

GArray *codec_array(struct codec *codec, GArray *array, size_t item_size, item_codec *transfer)
{
    bool exists = array;
    unsigned count = array ? array->len : 0;

    CODEC_FLAGS(codec, &exists);
    if (!exists)
        return NULL;
    const void *items = codec_list(codec, array ? array->data : NULL, &count, item_size, transfer);
    if (!codec_is_reading(codec))
        return array;
    return g_array_append_vals(arena_array(codec->arena, item_size), items, count);
}

static void transfer_name(struct codec *codec, void *item)
{
    const char **name = item;

    *name = codec_name(codec, *name);
    CODEC_REQUIRE(codec, *name);
}

GPtrArray *codec_names(struct codec *codec, GPtrArray *names)
{
    unsigned count = names ? names->len : 0;
    void *const *items =
        codec_list(codec, names ? names->pdata : NULL, &count, sizeof(*items), transfer_name);

    if (!codec_is_reading(codec))
        return names;
    names = arena_pointer_array(codec->arena);
    for (unsigned i = 0; i < count; i++)
        g_ptr_array_add(names, items[i]);
    return names;
}
