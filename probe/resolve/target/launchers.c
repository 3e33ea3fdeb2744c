#include "launchers.h"

/*
 * cprobe runs the launched program's dynamic loader with its own privileges, to list the libraries.
 * So this list must not have commands that change the user or the root directory, or that confine
 * the program, as sudo and chroot do.
 */
static const char *const launchers[] = {"env",     "nice",    "ionice",  "chrt",   "taskset",
                                        "numactl", "nohup",   "setsid",  "stdbuf", "time",
                                        "timeout", "setarch", "prlimit", "choom",  NULL};
static const char *const shells[] = {"sh", "dash", "bash", "ash", "ksh", "zsh", NULL};

static bool is_one_of(const char *command, const char *const *names)
{
    g_autofree char *path = g_find_program_in_path(command);
    g_autofree char *real = path ? realpath(path, NULL) : NULL;
    return real && (g_strv_contains(names, strrchr(real, '/') + 1) ||
                    g_strv_contains(names, strrchr(path, '/') + 1));
}

static bool is_command(const char *word)
{
    g_autofree char *path = *word != '-' ? g_find_program_in_path(word) : NULL;
    return path;
}

/* Returns whether the word is NAME=VALUE. The loader's variables are copied to `environment`. */
static bool take_assignment(const char *word, char ***environment)
{
    size_t length = strcspn(word, "=/");
    g_autofree char *name = g_strndup(word, length);

    if (word[length] != '=')
        return false;
    if (strcmp(name, "LD_PRELOAD") == 0 || strcmp(name, "LD_LIBRARY_PATH") == 0)
        *environment = g_environ_setenv(*environment, name, word + length + 1, true);
    return true;
}

/* Only a script's first command is certain to run as it is written. */
static char **first_command_of(const char *script, char ***environment)
{
    g_autofree char *first = g_strndup(script, strcspn(script, ";&|<>\n"));
    g_auto(GStrv) words = NULL;

    if (!g_shell_parse_argv(first, NULL, &words, NULL))
        return NULL;
    char **word = words;
    while (*word && (take_assignment(*word, environment) || strcmp(*word, "exec") == 0))
        word++;
    return *word && is_command(*word) ? g_strdupv(word) : NULL;
}

char **launched_command(char *const *command, char ***environment)
{
    if (command[1] && strcmp(command[1], "-c") == 0 && command[2] && is_one_of(*command, shells))
        return first_command_of(command[2], environment);
    if (!is_one_of(*command, launchers))
        return NULL;
    for (char *const *word = command + 1; *word; word++) {
        if (!take_assignment(*word, environment) && is_command(*word))
            return g_strdupv((char **)word);
    }
    return NULL;
}
