#include "kernel/leases.h"

#include <errno.h>
#include <fcntl.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>

struct lease {
    const char *path;
    int fd; /* -1 once the lease is released */
};

struct leases {
    GArray *held; /* struct lease */
    void (*on_write)(void *state, const char *path);
    void *state;
    GThread *watcher;
    atomic_bool is_ending;
};

static sem_t wakeup;

static void on_sigio(int number)
{
    sem_post(&wakeup);
}

static void release_lease(void *data)
{
    struct lease *lease = data;
    /* A child may share the descriptor, so closing it would not release the lease. */
    if (lease->fd >= 0)
        fcntl(lease->fd, F_SETLEASE, F_UNLCK);
    close_descriptor(&lease->fd);
    lease->fd = -1;
}

struct leases *leases_new(void (*on_write)(void *state, const char *path), void *state)
{
    struct leases *leases = g_new(struct leases, 1);
    *leases = (struct leases){.held = ARRAY_OF(struct lease), .on_write = on_write, .state = state};
    g_array_set_clear_func(leases->held, release_lease);
    sem_init(&wakeup, false, 0);
    sigaction(SIGIO, &(struct sigaction){.sa_handler = on_sigio, .sa_flags = SA_RESTART}, NULL);
    return leases;
}

int leases_take(struct leases *leases, const char *path)
{
    FOR_EACH (struct lease, lease, leases->held) {
        if (strcmp(lease->path, path) == 0)
            return 0;
    }
    struct lease lease = {.path = path, .fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
    int cause = lease.fd >= 0 && fcntl(lease.fd, F_SETLEASE, F_RDLCK) == 0 ? 0 : errno;
    if (cause)
        release_lease(&lease);
    g_array_append_val(leases->held, lease);
    return cause;
}

static void *watch_for_writers(void *data)
{
    struct leases *leases = data;
    while (TEMP_FAILURE_RETRY(sem_wait(&wakeup)) == 0 && !leases->is_ending) {
        FOR_EACH (struct lease, lease, leases->held) {
            /* While a lease is being broken, F_GETLEASE returns the type that it must change to. */
            if (lease->fd < 0 || fcntl(lease->fd, F_GETLEASE) != F_UNLCK)
                continue;
            leases->on_write(leases->state, lease->path);
            release_lease(lease);
        }
    }
    return NULL;
}

void leases_watch(struct leases *leases)
{
    if (leases->held->len)
        leases->watcher = g_thread_new("cprobe", watch_for_writers, leases);
}

void leases_free(struct leases *leases)
{
    if (!leases)
        return;
    leases->is_ending = true;
    sem_post(&wakeup);
    if (leases->watcher)
        g_thread_join(leases->watcher);
    g_array_unref(leases->held);
    g_free(leases);
}
