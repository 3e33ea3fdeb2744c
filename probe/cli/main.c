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

/* `cprobe lines -x prog` has always added a probe on a function of that name, and still does. */
static bool names_function(char **words)
{
    static const char *const targets[] = {"-x", "-m", "--exec", "--module", NULL};
    static const char *const with_value[] = {"-k",       "-s",      "--vmlinux",    "--source",
                                             "-o",       "--symfs", "--max-probes", "--target-ns",
                                             "--output", NULL};
    bool has_target = false;

    if (strcmp(*words, lines_command.name) != 0 && strcmp(*words, why_command.name) != 0)
        return false;
    while (*++words) {
        if (**words != '-' || strcmp(*words, "--") == 0)
            return false;
        for (const char *const *option = targets; *option; option++)
            has_target |= g_str_has_prefix(*words, *option);
        if (words[1] && (g_strv_contains(targets, *words) || g_strv_contains(with_value, *words)))
            words++;
    }
    return has_target;
}

int main(int count, char **words)
{
    static const struct command *const commands[] = {
        &trace_command, &leaks_command, &calls_command,       &graph_command,
        &lines_command, &why_command,   &stack_usage_command, &check_command};

    interrupts_catch();
    shape_heap();
    for (size_t i = 0; count > 1 && i < G_N_ELEMENTS(commands); i++) {
        if (strcmp(words[1], commands[i]->name) == 0 && !names_function(words + 1))
            return output_close(commands[i]->run(commands[i], count - 1, words + 1));
    }
    return output_close(probe_command.run(&probe_command, count, words));
}
