/* The program's entry point, which chooses and runs a command. */
#include "commands.h"

#include "base/open_files.h"

#include <malloc.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { KEPT_BYTES = 16 << 20, TABLE_BYTES = 12 << 20, HUGE_PAGE_BYTES = 2 << 20 };

/*
 * A query allocates megabytes for the kernel's tables, and lasts only milliseconds. Much of that
 * time would go to faulting the heap in page by page, and to unmapping it while the scanning
 * threads run.
 */
static void shape_heap(void)
{
    mallopt(M_MMAP_THRESHOLD, KEPT_BYTES);
    mallopt(M_TRIM_THRESHOLD, 4 * KEPT_BYTES);
    mallopt(M_TOP_PAD, KEPT_BYTES);
    mallopt(M_ARENA_MAX, 1);
    void *room = aligned_alloc(HUGE_PAGE_BYTES, TABLE_BYTES);
    if (room)
        madvise(room, TABLE_BYTES, MADV_HUGEPAGE);
    free(room);
}

int main(int count, char **words)
{
    interrupts_catch();
    open_files_raise_limit();
    shape_heap();
    for (const struct command *const *command = named_commands; count > 1 && *command; command++) {
        if (strcmp(words[1], (*command)->name) == 0)
            return output_close((*command)->run(*command, count - 1, words + 1));
    }
    return output_close(probe_command.run(&probe_command, count, words));
}
