/*
 * The encoding of a row's data.
 *
 * One function describes each kind of row for writing and for reading alike, so that the two cannot
 * drift apart. It passes each member to a function below, which either writes and returns it, or
 * ignores it and returns what it reads. Numbers are LEB128, so a file is the same on every machine.
 */
#pragma once

#include "base/arena.h"
#include "base/cursor.h"
#include "database.h"

struct codec {
    unsigned version; /* of the file's format */

    /* These two are for writing. The function returns the object's row, and adds that if needed. */
    GString *output;
    uint64_t (*number_of)(void *state, enum store_table table, const void *object);

    /* These are for reading. The function returns NULL if the row is missing or damaged. */
    struct cursor input; /* It has `failed` once anything is wrong. */
    const void *(*object_at)(void *state, enum store_table table, uint64_t number);
    struct arena *arena; /* for what lasts as long as the stream */
    GPtrArray *scratch;  /* for what lasts until the next event */
    unsigned depth;      /* of nested lists */
    size_t items_read;   /* in all the lists of this row */

    void *state;
};

static inline bool codec_is_reading(const struct codec *codec)
{
    return !codec->output;
}

/* What is read must meet the condition. */
#define CODEC_REQUIRE(codec, condition)                                                            \
    ((void)(codec_is_reading(codec) && !(condition) && cursor_fail(&(codec)->input)))

uint64_t codec_number(struct codec *codec, uint64_t number, uint64_t most);
int codec_int(struct codec *codec, int number);
double codec_real(struct codec *codec, double number);
/* An enum is stored as its index among the choices, so the order of the enum is free to change. */
int codec_choice(struct codec *codec, int value, const int *choices, size_t count);
/* Stores the flags as the bits of one number. */
void codec_flags(struct codec *codec, bool *const *flags, size_t count);
/* What is read points into the row. */
struct bytes codec_bytes(struct codec *codec, struct bytes bytes);
/* Stores a reference to another table's row. The object may be NULL. */
const void *codec_reference(struct codec *codec, enum store_table table, const void *object);

static inline const char *codec_name(struct codec *codec, const char *name)
{
    return codec_reference(codec, TABLE_NAMES, name);
}

/* It gets a zeroed item when reading, and a copy of the item when writing. */
typedef void item_codec(struct codec *codec, void *item);

/* Stores `*count` and then the items. What is read lasts until the next event. */
const void *codec_list(struct codec *codec, const void *items, unsigned *count, size_t item_size,
                       item_codec *transfer);
/* The same for an array, which may be NULL. What is read lasts as long as the stream. */
GArray *codec_array(struct codec *codec, GArray *array, size_t item_size, item_codec *transfer);
/* The same for an array of strings, none of which is NULL. */
GPtrArray *codec_names(struct codec *codec, GPtrArray *names);

#define CODEC_CHOICE(codec, value, ...)                                                            \
    codec_choice(codec, value, (const int[]){__VA_ARGS__},                                         \
                 G_N_ELEMENTS(((const int[]){__VA_ARGS__})))
#define CODEC_FLAGS(codec, ...)                                                                    \
    codec_flags(codec, (bool *const[]){__VA_ARGS__}, G_N_ELEMENTS(((bool *const[]){__VA_ARGS__})))
