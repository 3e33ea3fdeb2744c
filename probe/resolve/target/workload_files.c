#include "workload_files.h"

#include "kernel/processes.h"
#include "launchers.h"
#include "resolve/recorded_processes.h"

#include <fcntl.h>
#include <grp.h>

enum { MOST_SCRIPT_LINE = 256, MOST_LAUNCHERS = 16 };

static void free_file(void *data)
{
    struct workload_file *file = data;
    g_free(file->name);
    g_free(file->path);
    g_free(file);
}

static struct workload_file *add_file(GPtrArray *files, const char *name, const char *path)
{
    struct stat status;
    ino_t inode = stat(path, &status) == 0 ? status.st_ino : 0;

    /* Processes in different containers may have different files with the same name. */
    FOR_EACH_POINTER (struct workload_file, file, files) {
        if (file->inode == inode && strcmp(file->name, name) == 0)
            return file;
    }
    struct workload_file file = {.name = g_strdup(name), .path = g_strdup(path), .inode = inode};
    g_ptr_array_add(files, g_memdup2(&file, sizeof(file)));
    return files->pdata[files->len - 1];
}

static void add_files_of_process(GPtrArray *files, int pid)
{
    g_autofree char *program = g_strdup_printf("/proc/%d/exe", live_thread_of(pid));
    g_autofree char *name = g_file_read_link(program, NULL);
    g_autoptr(GArray) mappings = process_code(pid);

    if (name)
        add_file(files, name, program)->is_program = true;
    FOR_EACH (struct mapped_code, code, mappings) {
        g_autofree char *link = process_file_link(pid, code->start, code->end);
        if (*code->path == '/')
            add_file(files, code->path, link);
    }
}

static char *find_command(const char *name)
{
    return strchr(name, '/') ? g_strdup(name) : g_find_program_in_path(name);
}

/* Returns the interpreter of a script, as in "#!/usr/bin/env python3", or NULL for other files. */
static char *interpreter_of(const char *path)
{
    char line[MOST_SCRIPT_LINE + 1] = {0};
    AUTO_CLOSE int fd =
        g_file_test(path, G_FILE_TEST_IS_REGULAR) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    g_auto(GStrv) words = NULL;

    if (read(fd, line, MOST_SCRIPT_LINE) < 0 || !g_str_has_prefix(line, "#!"))
        return NULL;
    line[strcspn(line, "\n")] = '\0';
    if (!g_shell_parse_argv(line + strlen("#!"), NULL, &words, NULL))
        return NULL;
    char **word = words;
    if (g_str_has_suffix(*word, "/env")) {
        do
            word++;
        while (*word && (**word == '-' || strchr(*word, '=')));
    }
    return *word ? find_command(*word) : NULL;
}

/* Returns the program's dynamic loader, or NULL if it is statically linked. */
static char *loader_of(const char *program)
{
    struct elf_file file;
    if (!elf_file_open(&file, program, NULL, NULL))
        return NULL;
    struct bytes name = elf_file_section_bytes(&file, ".interp");
    char *loader = name.size ? g_strndup((const char *)name.data, name.size) : NULL;
    elf_file_close(&file);
    return loader;
}

struct loader_options {
    const char *plugin; /* a library to preload; or NULL */
    char **environment; /* NULL for cprobe's own */
    struct stat *owner; /* a file whose owner runs the loader; NULL for cprobe's own user */
};

/* This runs in the forked child. A file that root owns is trusted. */
static void become_owner(void *file)
{
    const struct stat *status = file;
    if (!status || status->st_uid == 0 || status->st_uid == geteuid())
        return;
    if (setgroups(0, NULL) != 0 || setgid(status->st_gid) != 0 || setuid(status->st_uid) != 0)
        _exit(EXIT_FAILURE);
}

/* Asks the dynamic loader for the libraries, because only the loader knows all its search rules. */
static void add_libraries(GPtrArray *files, const char *program, struct loader_options options)
{
    g_autofree char *loader = loader_of(program);
    g_autofree char *real = realpath(program, NULL);
    char *plain[] = {loader, "--list", real, NULL},
         *with_plugin[] = {loader, "--list", "--preload", (char *)options.plugin, real, NULL};
    g_autofree char *list = NULL;

    if (loader && real)
        g_spawn_sync(NULL, options.plugin ? with_plugin : plain, options.environment,
                     G_SPAWN_STDERR_TO_DEV_NULL, become_owner, options.owner, &list, NULL, NULL,
                     NULL);
    /* Each line is "NAME => PATH (ADDRESS)" or "PATH (ADDRESS)". */
    for (char *rest = list, *line; (line = strsep(&rest, "\n"));) {
        char *arrow = strstr(line, " => "), *address = g_strrstr(line, " (0x");
        const char *path = arrow ? arrow + strlen(" => ") : line + strspn(line, "\t");
        if (!address || address < path)
            continue;
        *address = '\0';
        if (strchr(path, '/'))
            add_file(files, path, path);
    }
}

static void add_files_of_command(GPtrArray *files, const char *name, struct loader_options options)
{
    g_autofree char *command = find_command(name);
    g_autofree char *program = command ? interpreter_of(command) ?: g_strdup(command) : NULL;
    if (!program)
        return;
    add_file(files, program, program)->is_program = true;
    add_libraries(files, program, options);
}

const GPtrArray *workload_files(struct targets *targets)
{
    if (targets->workload_files)
        return targets->workload_files;
    GPtrArray *files = g_ptr_array_new_with_free_func(free_file);
    if (targets->options.recorded_pid) {
        FOR_EACH (int, pid, targets->options.recorded_pids)
            add_files_of_process(files, *pid);
    } else if (targets->options.recorded_command) {
        add_files_of_command(files, *targets->options.recorded_command, (struct loader_options){0});
    }
    targets->workload_files = arena_adopt(targets->arena, files, (GDestroyNotify)g_ptr_array_unref);
    return files;
}

GPtrArray *files_loaded_with(const char *path, const char *command)
{
    GPtrArray *files = g_ptr_array_new_with_free_func(free_file);
    g_autofree char *loader = loader_of(path), *real = realpath(path, NULL);
    struct stat status;

    if (!loader) {
        /* A library names no loader, so the command's loader is asked to preload it. */
        add_files_of_command(files, command, (struct loader_options){.plugin = real});
    } else if (stat(path, &status) == 0) {
        /*
         * A program chooses its loader, and the command may never run this one with cprobe's
         * privileges, as with `sudo -u`. So the loader gets only those of the program's owner.
         */
        add_files_of_command(files, path, (struct loader_options){.owner = &status});
    }
    return files;
}

const GPtrArray *files_of_launched_programs(struct targets *targets)
{
    if (targets->launched_files)
        return targets->launched_files;
    GPtrArray *files = g_ptr_array_new_with_free_func(free_file);
    g_auto(GStrv) environment = g_get_environ();
    g_auto(GStrv) command =
        targets->options.recorded_pid ? NULL : g_strdupv(targets->options.recorded_command);

    for (unsigned i = 0; command && i < MOST_LAUNCHERS; i++) {
        g_auto(GStrv) launcher = command;
        command = launched_command(launcher, &environment);
        if (command)
            add_files_of_command(files, *command,
                                 (struct loader_options){.environment = environment});
    }
    targets->launched_files = arena_adopt(targets->arena, files, (GDestroyNotify)g_ptr_array_unref);
    return files;
}

const GArray *targets_recorded_pids(const struct targets *targets)
{
    return targets->options.recorded_pids;
}

bool file_is_loader(const char *path)
{
    g_autofree char *name = g_path_get_basename(path);
    return g_str_has_prefix(name, "ld-") && !g_str_has_prefix(name, "ld-musl");
}
