#include "options.h"

#include <malloc.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { KEPT_BYTES = 16 << 20, TABLE_BYTES = 12 << 20, HUGE_PAGE_BYTES = 2 << 20 };

/*
 * A kernel's tables take megabytes, for a few milliseconds. Faulting them in page by page, and
 * handing them back under the feet of the scanning threads, would be a good part of a query.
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
    static const struct command *const commands[] = {&trace_command,       &leaks_command,
                                                     &calls_command,       &graph_command,
                                                     &stack_usage_command, &check_command};

    shape_heap();
    for (size_t i = 0; count > 1 && i < G_N_ELEMENTS(commands); i++) {
        if (strcmp(words[1], commands[i]->name) == 0)
            return output_close(commands[i]->run(commands[i], count - 1, words + 1));
    }
    return output_close(probe_command.run(&probe_command, count, words));
}
