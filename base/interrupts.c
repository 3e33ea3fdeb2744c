#include "base/interrupts.h"

#include "base/units.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <time.h>

enum { STUCK_SECONDS = 4, READER_TIMEOUT_MILLISECONDS = 1000 };
/* timeout(1) signals the process and then its group. A repeat within this time is ignored. */
enum { DUPLICATE_MICROSECONDS = 100000 };

static const int stop_signals[] = {SIGINT, SIGTERM, SIGHUP};
static struct sigaction inherited[G_N_ELEMENTS(stop_signals)];

static atomic_bool is_deferred;
static atomic_int noted_signal, noted_fd = -1, output_fd = -1;
static _Atomic int64_t noted_time;

/* Unlike g_get_monotonic_time(), this is safe to call in a signal handler. */
static int64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * G_USEC_PER_SEC + time.tv_nsec / NANOSECONDS_PER_MICROSECOND;
}

/* The init process of a PID namespace survives its own signal, so it needs the _exit(). */
static G_NORETURN void die_by_signal(int number)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    signal(number, SIG_DFL);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
    raise(number);
    _exit(128 + number);
}

static bool is_stuck(int fd)
{
    struct pollfd writable = {.fd = fd, .events = POLLOUT};
    return fd >= 0 && poll(&writable, 1, READER_TIMEOUT_MILLISECONDS) == 0;
}

static void end_if_stuck(int number)
{
    int cause = errno;
    if (is_stuck(output_fd) || is_stuck(STDERR_FILENO))
        die_by_signal(noted_signal);
    alarm(1);
    errno = cause;
}

static void on_stop_signal(int number)
{
    int64_t first_time = 0;
    int cause = errno;

    if (!atomic_compare_exchange_strong(&noted_time, &first_time, now())) {
        if (now() - first_time > DUPLICATE_MICROSECONDS)
            die_by_signal(number);
        return;
    }
    if (!is_deferred)
        die_by_signal(number);
    noted_signal = number;
    eventfd_write(noted_fd, 1);
    /* Ctrl-C gets no timeout: the user can press it again, and may be reading in a pager. */
    if (number != SIGINT) {
        sigaction(SIGALRM, &(struct sigaction){.sa_handler = end_if_stuck, .sa_flags = SA_RESTART},
                  NULL);
        alarm(STUCK_SECONDS);
    }
    errno = cause;
}

/*
 * A script's background job inherits SIGINT as ignored, but the script may still use it to stop it.
 */
void interrupts_catch(void)
{
    struct sigaction action = {.sa_handler = on_stop_signal, .sa_flags = SA_RESTART};
    for (size_t i = 0; i < G_N_ELEMENTS(stop_signals); i++) {
        sigaction(stop_signals[i], NULL, &inherited[i]);
        if (stop_signals[i] != SIGHUP || inherited[i].sa_handler != SIG_IGN)
            sigaction(stop_signals[i], &action, NULL);
    }
}

void interrupts_uncatch(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(stop_signals); i++)
        sigaction(stop_signals[i], &inherited[i], NULL);
}

void interrupts_defer(int output)
{
    if (noted_fd < 0)
        noted_fd = eventfd(0, EFD_CLOEXEC);
    output_fd = output;
    is_deferred = true;
}

void interrupts_resume(void)
{
    is_deferred = false;
}

bool interrupts_are_fatal(void)
{
    return !is_deferred && !noted_signal;
}

void interrupts_deliver(void)
{
    if (noted_signal)
        die_by_signal(noted_signal);
}

int interrupt_signal(void)
{
    return noted_signal;
}

int64_t interrupt_age(void)
{
    return noted_signal ? now() - noted_time : 0;
}

int interrupt_descriptor(void)
{
    return noted_fd;
}
