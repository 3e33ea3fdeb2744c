#include "kernel/janitor.h"

#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

void become_janitor(void)
{
    sigset_t all;

    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    setsid();
    /* With a different name, the janitor survives "killall -9 cprobe". */
    prctl(PR_SET_NAME, JANITOR_NAME);
}
