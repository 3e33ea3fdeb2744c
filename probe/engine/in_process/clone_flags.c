#include "clone_flags.h"

#include <linux/sched.h>
#include <sys/syscall.h>

uint64_t thread_clone_flags(const struct stopped_thread *thread)
{
    struct system_call call = thread_system_call(thread);

#ifdef SYS_vfork
    if (call.number == SYS_vfork)
        return CLONE_VM | CLONE_VFORK;
#endif
    if (call.number == SYS_clone3)
        return thread_word_at(thread, *call.arguments + offsetof(struct clone_args, flags));
    return call.number == SYS_clone ? *call.arguments : 0;
}
