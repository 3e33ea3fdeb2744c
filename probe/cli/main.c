#include "options.h"

#include <malloc.h>

enum { KEPT_BYTES = 16 << 20 };

int main(int count, char **words)
{
    static const struct command *const commands[] = {&trace_command,       &leaks_command,
                                                     &calls_command,       &graph_command,
                                                     &stack_usage_command, &check_command};

    /* Large tables come and go; handing their pages back each time stalls the scanning threads. */
    mallopt(M_MMAP_THRESHOLD, KEPT_BYTES);
    mallopt(M_TRIM_THRESHOLD, KEPT_BYTES);
    mallopt(M_TOP_PAD, KEPT_BYTES);
    mallopt(M_ARENA_MAX, 1);
    for (size_t i = 0; count > 1 && i < G_N_ELEMENTS(commands); i++) {
        if (strcmp(words[1], commands[i]->name) == 0)
            return output_close(commands[i]->run(commands[i], count - 1, words + 1));
    }
    return output_close(probe_command.run(&probe_command, count, words));
}
