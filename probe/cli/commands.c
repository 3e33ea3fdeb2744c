#include "commands.h"

#include "resolve/nearest.h"

const struct command *const named_commands[] = {&trace_command,       &span_command,
                                                &slow_command,        &watch_command,
                                                &follow_command,      &leaks_command,
                                                &calls_command,       &graph_command,
                                                &lines_command,       &why_command,
                                                &stack_usage_command, &report_command,
                                                &check_command,       NULL};

char *suggest_command(const char *word)
{
    g_autofree char *lower_case = g_ascii_strdown(word, -1);
    struct nearest nearest = nearest_to(lower_case);

    for (const struct command *const *command = named_commands; *command; command++) {
        if (strcmp((*command)->name, lower_case) == 0)
            nearest_rank(&nearest, (*command)->name, 0);
        nearest_consider(&nearest, (*command)->name);
    }
    return nearest_question(&nearest);
}
