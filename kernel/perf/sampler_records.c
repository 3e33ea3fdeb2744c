/* Decodes perf records in place. perf_event_open(2) gives their layouts. */
#include "sampler_private.h"

enum { BUILD_ID_AT = 4 };

static int low_half(uint64_t word)
{
    return (int)(uint32_t)word;
}

static int high_half(uint64_t word)
{
    return (int)(word >> 32);
}

static void deliver_sample(const struct sampler *sampler, const struct ring *ring,
                           const uint64_t *words, const struct sample_sink *sink)
{
    struct sample sample = {.event = g_hash_table_lookup(sampler->events_by_id, KEY(words[0])),
                            .pid = low_half(words[1]),
                            .tid = high_half(words[1]),
                            .time = words[2],
                            .cpu = ring->cpu};
    if (!sample.event)
        return;
    bool has_stack = stack_is_wanted(sample.event->stack_mode);
    words += sample.event->is_tracepoint ? 4 : 3; /* the fourth word is the period */
    if (has_stack) {
        sample.chain_length = *words++;
        sample.chain = words;
        words += sample.chain_length;
    }
    sample.record =
        (struct bytes){.data = (const uint8_t *)words + sizeof(uint32_t), .size = low_half(*words)};
    words += (sizeof(uint32_t) + sample.record.size) / sizeof(*words);
    if (has_stack) {
        uint64_t abi = *words++;
        sample.registers = abi == PERF_SAMPLE_REGS_ABI_64 ? words : NULL;
        words += abi ? __builtin_popcountll(sampler->options.registers) : 0;
        uint64_t reserved = *words++;
        sample.stack = (struct bytes){.data = (const uint8_t *)words,
                                      .size = reserved ? words[reserved / sizeof(*words)] : 0};
    }
    sink->sample(sink->state, &sample);
}

static void note_child(const struct sampler *sampler, const struct task_note *note)
{
    if (!sampler->options.pid || note->pid != note->tid)
        return;
    if (note->change == TASK_STARTED)
        g_hash_table_add(sampler->children, GINT_TO_POINTER(note->pid));
    else
        g_hash_table_remove(sampler->children, GINT_TO_POINTER(note->pid));
}

static void deliver_note(const struct sampler *sampler, const struct ring *ring,
                         struct perf_event_header header, const uint64_t *words,
                         const struct sample_sink *sink)
{
    struct task_note note = {
        .time = ring->next_time, .pid = low_half(words[0]), .tid = high_half(words[0])};
    switch (header.type) {
    case PERF_RECORD_COMM:
        note.change = header.misc & PERF_RECORD_MISC_COMM_EXEC ? TASK_EXECUTED : TASK_RENAMED;
        note.text = (const char *)&words[1];
        break;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        note.change = header.type == PERF_RECORD_FORK ? TASK_STARTED : TASK_ENDED;
        note.parent_pid = high_half(words[0]);
        note.tid = low_half(words[1]);
        note.parent_tid = high_half(words[1]);
        note_child(sampler, &note);
        break;
    case PERF_RECORD_MMAP2:
        note.change = TASK_MAPPED;
        note.start = words[1];
        note.length = words[2];
        note.file_offset = words[3];
        if (header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID)
            note.build_id = (struct bytes){.data = (const uint8_t *)&words[4] + BUILD_ID_AT,
                                           .size = (uint8_t)words[4]};
        note.text = (const char *)&words[8];
        break;
    default:
        return;
    }
    sink->note(sink->state, &note);
}

void perf_deliver_record(const struct sampler *sampler, const struct ring *ring,
                         const struct perf_event_header *record, const struct sample_sink *sink)
{
    const uint64_t *words = (const void *)(record + 1);
    if (record->type == PERF_RECORD_SAMPLE && sink->sample)
        deliver_sample(sampler, ring, words, sink);
    else if (record->type != PERF_RECORD_SAMPLE && sink->note)
        deliver_note(sampler, ring, *record, words, sink);
}
