#include "stub_hits.h"

#include "base/units.h"
#include "reports.h"

#include <fcntl.h>

G_STATIC_ASSERT(RECORD_UNKNOWN_CPU == UNKNOWN_CPU);

struct code_file {
    struct range range;
    uint64_t file_offset;
    const char *path; /* interned */
};

struct stub_decoder {
    GArray *sites;
    const struct hit_sink *const *sink;
    uint64_t hit_nanoseconds;
    struct datum *fields, *spare;
    GArray *code_files;     /* struct code_file, the latest last */
    GHashTable *code_words; /* the word at each address that has been read from those */

    /* These describe the current record. */
    const struct engine_site *site;
    struct bytes record;
    uint64_t registers[MOST_REGISTERS];
};

/* Reading the clock is about half of the stub's work. */
static uint64_t measure_hit(void)
{
    enum { ROUNDS = 4, READINGS = 64 };
    uint64_t least = UINT64_MAX;

    for (int round = 0; round < ROUNDS; round++) {
        uint64_t start = monotonic_nanoseconds(), end = start;
        for (int i = 0; i < READINGS; i++)
            end = monotonic_nanoseconds();
        least = MIN(least, end - start);
    }
    return MAX(2 * least / READINGS, 1);
}

struct stub_decoder *stub_decoder_new(GArray *sites)
{
    struct stub_decoder *decoder = g_new(struct stub_decoder, 1);
    unsigned fields = 1, spare = 1;

    FOR_EACH (struct engine_site, site, sites) {
        unsigned inner = 0;
        for (unsigned i = 0; i < site->layout.field_count; i++)
            inner += shape_inner_data(&site->layout.fields[i].shape);
        fields = MAX(fields, site->layout.field_count);
        spare = MAX(spare, inner);
    }
    *decoder = (struct stub_decoder){.sites = sites,

                                     .hit_nanoseconds = measure_hit(),
                                     .fields = g_new(struct datum, fields),
                                     .spare = g_new(struct datum, spare),
                                     .code_files = ARRAY_OF(struct code_file),
                                     .code_words = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    return decoder;
}

void stub_decoder_free(struct stub_decoder *decoder)
{
    g_free(decoder->fields);
    g_free(decoder->spare);
    g_array_unref(decoder->code_files);
    g_hash_table_unref(decoder->code_words);
    g_free(decoder);
}

uint64_t stub_decoder_hit_nanoseconds(const struct stub_decoder *decoder)
{
    return decoder->hit_nanoseconds;
}

void stub_decoder_note_code(struct stub_decoder *decoder, const struct task_note *mapping)
{
    enum { MOST_CODE_FILES = 4096 };
    struct code_file file = {
        .range = {.start = mapping->start, .end = mapping->start + mapping->length},
        .file_offset = mapping->file_offset,
        .path = g_intern_string(mapping->text)};

    if (decoder->code_files->len == MOST_CODE_FILES)
        g_array_remove_range(decoder->code_files, 0, MOST_CODE_FILES / 2);
    g_array_append_val(decoder->code_files, file);
    g_hash_table_remove_all(decoder->code_words);
}

static void read_code_word(const struct stub_decoder *decoder, uint64_t address, uint64_t *word)
{
    for (unsigned i = decoder->code_files->len; i-- > 0;) {
        const struct code_file *code = &g_array_index(decoder->code_files, struct code_file, i);
        if (address < code->range.start || address >= code->range.end)
            continue;
        AUTO_CLOSE int file = open(code->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
        if (pread(file, word, sizeof(*word),
                  (off_t)(address - code->range.start + code->file_offset)) < 0)
            *word = 0;
        return;
    }
}

static struct bytes read_code(const void *data, uint64_t address)
{
    const struct stub_decoder *decoder = data;
    uint64_t *word = g_hash_table_lookup(decoder->code_words, KEY(address));

    if (!word) {
        word = g_new0(uint64_t, 1);
        read_code_word(decoder, address, word);
        g_hash_table_insert(decoder->code_words, KEY(address), word);
    }
    return *word ? bytes_at(word, sizeof(*word)) : (struct bytes){0};
}

static uint64_t bias_of_record(const struct stub_decoder *decoder)
{
    return bytes_number(decoder->record, decoder->site->layout.bias_at, WORD_BYTES);
}

/* What a program cannot write is the same in its file. */
static struct bytes read_constant(const void *data, uint64_t address)
{
    const struct stub_decoder *decoder = data;
    struct binary *binary = decoder->site->site.target->image->binary;
    uint64_t link_address = address - bias_of_record(decoder);
    const struct section *section =
        decoder->site->layout.bias_at ? binary_section_at(binary, link_address) : NULL;
    struct bytes bytes = {0};

    if (section && g_str_has_prefix(section->name, ".rodata"))
        bytes.data = binary_bytes(binary, link_address, &bytes.size);
    return bytes;
}

static void add_stack(struct stub_decoder *decoder, struct sample *sample)
{
    const struct engine_site *site = decoder->site;
    const struct arch *arch = arch_of_host();
    const uint8_t *indexes = host_sample_indexes();
    unsigned fixed = site->layout.recipe.bytes;

    for (unsigned i = 0; i < arch->register_count; i++)
        decoder->registers[indexes[i]] =
            bytes_number(decoder->record, site->layout.registers_at + i * WORD_BYTES, WORD_BYTES);
    decoder->registers[indexes[arch->program_counter]] =
        bias_of_record(decoder) + site->site.address;
    sample->registers = decoder->registers;
    sample->stack = bytes_at(decoder->record.data + fixed, decoder->record.size - fixed);
}

static struct datum evaluate_field(struct stub_decoder *decoder, const struct sample *sample,
                                   unsigned index, struct datum **spare)
{
    const struct engine_site *site = decoder->site;
    bool reads_code = g_array_index(site->site.captures, struct capture, index).reads_code;
    uint64_t contexts[CONTEXT_COMM] = {[CONTEXT_PID] = sample->pid,
                                       [CONTEXT_TID] = sample->tid,
                                       [CONTEXT_CPU] = sample->cpu,
                                       [CONTEXT_TIME] = sample->time};
    struct machine_state state = {.memory = decoder->record.data,
                                  .memory_address = RECORD_ADDRESS,
                                  .memory_size = site->layout.recipe.bytes,
                                  .read_elsewhere = reads_code ? read_code : read_constant,
                                  .contexts = contexts,
                                  .event = decoder};

    return datum_of_shape(&site->layout.fields[index].shape, &state, spare);
}

static void read_fields(struct stub_decoder *decoder, const struct sample *sample)
{
    const struct raw_layout *layout = &decoder->site->layout;
    const struct capture *captures = (const void *)decoder->site->site.captures->data;
    struct datum *spare = decoder->spare;

    for (unsigned i = 0; i < layout->field_count; i++) {
        const struct raw_field *field = &layout->fields[i];
        struct form form = field->shape.form;

        if (!field->is_plain && (!captures[i].reads_code || decoder->code_files->len)) {
            decoder->fields[i] = evaluate_field(decoder, sample, i, &spare);
            continue;
        }
        decoder->fields[i] = field->model;
        if (!field->word_at)
            continue;
        uint64_t bits = bytes_number(decoder->record, field->word_at, form.size) + field->addend;
        decoder->fields[i].number = form.size == WORD_BYTES ? bits : form_extend(form, bits);
    }
}

static void take_loss(void *state, uint64_t shown)
{
    const struct hit_sink *sink = *((struct stub_decoder *)state)->sink;

    sink->broken(sink->state, STREAM_SAMPLES);
    if (shown)
        sink->lost(sink->state, STREAM_SAMPLES, shown);
}

static void take_record(void *state, const struct stub_record *record, size_t bytes, uint64_t wait)
{
    struct stub_decoder *decoder = state;
    uint32_t index = record->site;
    struct engine_site *site = index < decoder->sites->len
                                   ? &g_array_index(decoder->sites, struct engine_site, index)
                                   : NULL;

    if (!site || !site->is_patched || bytes < site->layout.recipe.bytes)
        return take_loss(decoder, 1);
    struct sample sample = {
        .time = record->time, .pid = record->pid, .tid = record->tid, .cpu = record->cpu};

    decoder->site = site;
    decoder->record = bytes_at(record, bytes);
    __atomic_store_n(&site->hits, site->hits + 1, __ATOMIC_RELAXED);
    if (site->layout.registers_at)
        add_stack(decoder, &sample);
    read_fields(decoder, &sample);
    (*decoder->sink)
        ->hit((*decoder->sink)->state,
              &(struct hit){.owner = site->watch.owner,
                            .sample = &sample,
                            .stub_nanoseconds = decoder->hit_nanoseconds + wait,
                            .fields = decoder->fields,
                            .field_count = site->layout.field_count});
}

struct record_sink stub_decoder_sink(struct stub_decoder *decoder,
                                     const struct hit_sink *const *sink)
{
    decoder->sink = sink;
    return (struct record_sink){.record = take_record, .lost = take_loss, .state = decoder};
}
