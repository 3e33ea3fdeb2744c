#include "options.h"

int main(int count, char **words)
{
    static const struct command *const commands[] = {&trace_command,       &leaks_command,
                                                     &calls_command,       &graph_command,
                                                     &stack_usage_command, &check_command};
    for (size_t i = 0; count > 1 && i < G_N_ELEMENTS(commands); i++) {
        if (strcmp(words[1], commands[i]->name) == 0)
            return output_close(commands[i]->run(commands[i], count - 1, words + 1));
    }
    return output_close(probe_command.run(&probe_command, count, words));
}
