#include "status_line.h"

#include <stdio.h>

#define ERASE_LINE "\r\033[K"

enum { QUIET_MICROSECONDS = 1000000, REDRAW_MICROSECONDS = 200000 };

/* A thread draws the steps, because one step can be a long parse or a single system call. */
static struct {
    GThread *thread;
    GMutex lock; /* protects the members below */
    GCond ended;
    struct step step;
    bool is_drawn, has_text, has_shown_step, is_over;
} status;

static void erase(void)
{
    if (status.is_drawn)
        fputs(ERASE_LINE, stderr);
    status.is_drawn = false;
}

static void draw_step(int64_t seconds)
{
    struct step step = status.step;
    if (step.total)
        fprintf(stderr, ERASE_LINE "%s: %zu of %zu (%" PRId64 " s)", step.phase, step.done,
                step.total, seconds);
    else
        fprintf(stderr, ERASE_LINE "%s... (%" PRId64 " s)", step.phase, seconds);
    status.is_drawn = status.has_shown_step = true;
}

static void *draw_steps(void *unused)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&status.lock);
    int64_t start = g_get_monotonic_time(), next = start + QUIET_MICROSECONDS;

    while (!status.is_over) {
        if (g_cond_wait_until(&status.ended, &status.lock, next))
            continue;
        int64_t now = g_get_monotonic_time();
        if (!status.has_text)
            draw_step((now - start) / G_USEC_PER_SEC);
        next = now + REDRAW_MICROSECONDS;
    }
    return NULL;
}

void status_line_show_step(struct step step)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&status.lock);
    status.step = step;
    if (status.thread)
        return;
    status.is_over = false;
    status.thread = g_thread_try_new("status", draw_steps, NULL, NULL);
}

void status_line_show_text(const char *text)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&status.lock);
    fprintf(stderr, ERASE_LINE "%s", text ?: "");
    status.is_drawn = status.has_text = text;
}

bool status_line_end(void)
{
    g_mutex_lock(&status.lock);
    status.is_over = true;
    g_cond_signal(&status.ended);
    g_mutex_unlock(&status.lock);
    if (status.thread)
        g_thread_join(g_steal_pointer(&status.thread));

    bool has_shown_step = status.has_shown_step;
    status.has_shown_step = false;
    erase();
    return has_shown_step;
}

void status_line_write_above(const char *message)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&status.lock);
    erase();
    fputs(message, stderr);
}
