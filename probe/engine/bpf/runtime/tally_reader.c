#include "tally_reader.h"

#include "base/buckets.h"
#include "base/units.h"

enum { GRACE_MICROSECONDS = 2000 };

struct collector {
    const GPtrArray *probes;
    const struct hit_sink *sink;
    uint32_t period; /* The period that is still being counted. */
    size_t key_bytes;
};

static struct datum datum_of_key(const struct shape *shape, struct bytes key)
{
    uint64_t mark = bytes_number(key, 0, WORD_BYTES);
    struct datum datum = {0};

    if (mark && shape->kind == SHAPE_TEXT) {
        unsigned most = MIN(shape->extent.most_bytes, MOST_KEY_TEXT_BYTES);
        datum = (struct datum){.kind = DATUM_STRING,
                               .text = (const char *)key.data + WORD_BYTES,
                               .size = MIN(mark - 1, most),
                               .is_cut = mark - 1 > most};
    } else if (mark) {
        datum = datum_of_bits(shape->form, bytes_number(key, WORD_BYTES, WORD_BYTES));
        datum.meaning = shape->meaning;
    }
    datum.name = shape->name;
    return datum;
}

/*
 * `sum` has the low 64 bits of the true sum. Both bounds are lower bounds, and the true sum is less
 * than 2^64 above the greater one.
 */
static __int128 whole_sum(const struct tally_value *value, enum form_kind kind)
{
    __int128 high = kind == FORM_SIGNED ? (__int128)(int64_t)value->sum_high : value->sum_high;
    __int128 least = kind == FORM_SIGNED ? (__int128)(int64_t)value->least : value->least;
    __int128 bound = MAX(high * ((__int128)1 << TALLY_LOW_BITS), least * value->count);
    return bound + (uint64_t)(value->sum - (uint64_t)bound);
}

static bool take_tally(const void *whole_key, const void *whole_value, void *data)
{
    const struct collector *collector = data;
    const struct tally_key *key = whole_key;
    const struct tally_value *value = whole_value;
    const struct probe *probe = collector->probes->pdata[key->probe];
    const GPtrArray *shapes = probe->layout->shapes;
    unsigned count = probe->watch.key_count, offset = sizeof(*key);
    g_autofree struct datum *keys = g_new0(struct datum, count + 1);

    if (key->period == collector->period)
        return false;
    for (unsigned i = 0; i < count; i++) {
        const struct shape *shape = shapes->pdata[i];
        keys[i] = datum_of_key(
            shape, bytes_at((const uint8_t *)whole_key + offset, collector->key_bytes - offset));
        offset +=
            WORD_BYTES + (shape->kind == SHAPE_TEXT ? tally_text_bytes(shapes, count) : WORD_BYTES);
    }
    bool has_amount = key->bucket != NO_BUCKET;
    enum form_kind kind =
        has_amount ? ((const struct shape *)shapes->pdata[count])->form.kind : FORM_NONE;
    struct tally tally = {.owner = probe->watch.owner,
                          .keys = keys,
                          .key_count = count,
                          .count = value->count,
                          .has_amount = has_amount,
                          .is_signed = kind == FORM_SIGNED,
                          .sum = whole_sum(value, kind),
                          .least = value->least,
                          .most = value->most};
    if (tally.count)
        collector->sink->tally(collector->sink->state, &tally);
    return true;
}

bool tallies_need_collecting(const struct maps *maps, const struct host *host)
{
    return host->tally_key_bytes &&
           __atomic_load_n(&maps->control->tally_rows, __ATOMIC_RELAXED) > host->tally_rows / 2;
}

void tallies_collect(const struct maps *maps, const struct host *host, const GPtrArray *probes,
                     const struct hit_sink *sink)
{
    if (!host->tally_key_bytes)
        return;
    __atomic_store_n(&maps->control->tally_rows, 0, __ATOMIC_SEQ_CST);
    struct collector collector = {
        .probes = probes,
        .sink = sink,
        .period = __atomic_add_fetch(&maps->control->period, 1, __ATOMIC_SEQ_CST),
        .key_bytes = host->tally_key_bytes};
    /* A program that has already read the old period's number needs time to count its hit. */
    if (maps->control->is_on)
        g_usleep(GRACE_MICROSECONDS);
    bpf_map_sweep(maps->descriptors[MAP_TALLIES], host->tally_key_bytes, sizeof(struct tally_value),
                  take_tally, &collector);
    uint64_t untallied = __atomic_exchange_n(&maps->control->untallied, 0, __ATOMIC_SEQ_CST);
    if (untallied)
        sink->untallied(sink->state, untallied);
}
