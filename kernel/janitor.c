#include "kernel/janitor.h"

#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

void become_helper(const char *name)
{
    sigset_t all;

    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    setsid();
    /* With a different name, the helper survives "killall -9 cprobe". */
    prctl(PR_SET_NAME, name);
}

void become_janitor(void)
{
    become_helper(JANITOR_NAME);
}
