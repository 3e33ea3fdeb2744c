#include "reports.h"

#include "base/units.h"

#include <time.h>

uint64_t monotonic_nanoseconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * NANOSECONDS_PER_SECOND + now.tv_nsec;
}

/* The queue has the same address in both processes. */
void report_queue_add(struct report_queue *queue, enum report_kind kind, struct task_note note)
{
    struct report *report = &queue->reports[queue->head % MOST_REPORTS];

    if (queue->head - __atomic_load_n(&queue->tail, __ATOMIC_ACQUIRE) == MOST_REPORTS) {
        __atomic_fetch_add(&queue->lost, 1, __ATOMIC_RELAXED);
        return;
    }
    g_strlcpy(report->text, note.text ?: "", sizeof(report->text));
    report->kind = kind;
    report->note = note;
    report->note.text = report->text;
    report->note.time = monotonic_nanoseconds();
    __atomic_store_n(&queue->head, queue->head + 1, __ATOMIC_RELEASE);
}

const struct report *report_queue_peek(const struct report_queue *queue)
{
    return queue->tail == __atomic_load_n(&queue->head, __ATOMIC_ACQUIRE)
               ? NULL
               : &queue->reports[queue->tail % MOST_REPORTS];
}

void report_queue_drop(struct report_queue *queue)
{
    __atomic_store_n(&queue->tail, queue->tail + 1, __ATOMIC_RELEASE);
}
